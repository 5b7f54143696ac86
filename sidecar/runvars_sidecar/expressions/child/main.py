"""A child's life: answer questions on the socket that is its standard input, until the sidecar closes it."""

import json
import os
import sys
from collections.abc import Iterator

import msgspec

from runvars_sidecar.expressions import messages
from runvars_sidecar.expressions.child.engine import ChildEngine
from runvars_sidecar.expressions.messages import Analyse, Answer, Done, Failed, Question
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits


def _answers(engine: ChildEngine, question: Question) -> Iterator[Answer]:
    """A refusal other than EXPRESSION_FAILED ends the job, and is its last answer."""
    try:
        if isinstance(question, Analyse):
            yield engine.needs(question.sources)
            return
        for outcome in question.outcomes(engine):
            if isinstance(outcome, Refusal) and outcome.reason is not Reason.EXPRESSION_FAILED:
                raise outcome
            yield outcome if isinstance(outcome, str) else _failed(outcome)
    except Refusal as refusal:
        yield _failed(refusal)


def _failed(refusal: Refusal) -> Failed:
    return Failed(refusal.reason, refusal.message, dict(refusal.metadata))


def main() -> None:
    """Serve with the limits and the lifeline's descriptor that the arguments give."""
    decode = msgspec.msgpack.Decoder(Question).decode
    with open(0, "rb", closefd=False) as incoming, open(0, "wb", closefd=False) as outgoing:
        engine = ChildEngine(Limits(**json.loads(sys.argv[1])), int(sys.argv[2]))
        done = Done(0, True)
        try:
            while True:
                outgoing.write(messages.framed(done))
                outgoing.flush()
                if not (header := incoming.read(messages.LENGTH.size)):
                    return
                engine.confinement.start_job()
                question = decode(incoming.read(*messages.LENGTH.unpack(header)))
                has_rows = len(getattr(question, "rows", ())) > 1
                for answer in _answers(engine, question):
                    outgoing.write(messages.framed(answer))
                    if has_rows:  # So that the sidecar knows in which row this process died.
                        outgoing.flush()
                del question
                done = engine.confinement.end_job()
        except MemoryError:
            os._exit(messages.OUT_OF_MEMORY)
