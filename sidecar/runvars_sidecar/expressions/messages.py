"""What the sidecar and a child say to each other. Each message is MessagePack behind its length."""

import struct

import msgspec

from runvars_sidecar.expressions.inputs import Needs, Source
from runvars_sidecar.expressions.jobs import Job
from runvars_sidecar.model.errors import Reason

LENGTH = struct.Struct("!I")

EVALUATIONS_PER_JOB = 10
"""However many rows and programs a job has, it gets the time of this many evaluations."""

OUT_OF_MEMORY = 71
"""A child's exit status when Python, rather than a library, hit the limit."""

_encode = msgspec.msgpack.Encoder().encode


class Analyse(msgspec.Struct, array_like=True, tag=True):
    """Asks what some sources need."""

    sources: tuple[Source, ...]


class Failed(msgspec.Struct, array_like=True, tag=True):
    """A Refusal on its way."""

    reason: Reason
    message: str
    metadata: dict[str, str]


class Done(msgspec.Struct, array_like=True, tag=True):
    """Follows a question's last answer, with the processor time that it took. A child also says it once it is ready."""

    seconds: float
    is_fit: bool
    """Whether the child can take more."""


Question = Analyse | Job
Answer = str | Needs | Failed
"""A question gets one answer for each thing that it asks."""


def framed(message: Question | Answer | Done) -> bytes:
    """The message as it is sent."""
    body = _encode(message)
    return LENGTH.pack(len(body)) + body
