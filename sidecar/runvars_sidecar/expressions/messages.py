"""What the sidecar and a child say to each other. Each message is MessagePack behind its length."""

import struct

import msgspec

from runvars_sidecar.expressions.inputs import Inputs, Needs, Row, Source
from runvars_sidecar.model.errors import Reason

LENGTH = struct.Struct("!I")

EVALUATIONS_PER_JOB = 10
"""However many rows and programs a job has, it gets the time of this many evaluations."""

OUT_OF_MEMORY = 71
"""A child's exit status when Python, rather than a library, hit the limit."""


class Analyse(msgspec.Struct, array_like=True, tag=True):
    """Asks what a source needs."""

    source: Source


class Run(msgspec.Struct, array_like=True, tag=True):
    """Asks for each source's value in each row: all rows of the first source, then of the next."""

    sources: list[Source]
    inputs: Inputs
    rows: list[Row]


class Failed(msgspec.Struct, array_like=True, tag=True):
    """A Refusal on its way."""

    reason: Reason
    message: str
    metadata: dict[str, str]


Job = Analyse | Run
Answer = str | Needs | Failed | bool
"""A job gets one answer for each thing it asks, and then whether the child is fit for another job."""


def framed(message: Job | Answer) -> bytes:
    """The message as it is sent."""
    body = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(body)) + body
