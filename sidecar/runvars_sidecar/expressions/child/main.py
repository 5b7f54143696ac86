"""A child's life: answer jobs on the socket that is its standard input, until the sidecar closes it."""

import json
import os
import sys
from collections.abc import Iterator

import msgspec

from runvars_sidecar.expressions import messages
from runvars_sidecar.expressions.child.confinement import Confinement
from runvars_sidecar.expressions.child.jinja_engine import JinjaEngine
from runvars_sidecar.expressions.child.jq_engine import JqEngine
from runvars_sidecar.expressions.inputs import Kind
from runvars_sidecar.expressions.lookup import Names
from runvars_sidecar.expressions.messages import Analyse, Answer, Failed, Job, Run
from runvars_sidecar.expressions.programs import Compiler
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits


class _Worker:
    def __init__(self, limits: Limits, lifeline: int) -> None:
        self._compiler = Compiler(limits)
        self._jinja = JinjaEngine(limits)
        self._jq = JqEngine(limits)
        self.confinement = Confinement(limits, lifeline)

    def answers(self, job: Job) -> Iterator[Answer]:
        """A refusal other than EXPRESSION_FAILED ends the job, and is its last answer."""
        try:
            if isinstance(job, Analyse):
                yield self._compiler.compile(job.source).needs
            else:
                for outcome in self._outcomes(job):
                    if isinstance(outcome, Refusal) and outcome.reason is not Reason.EXPRESSION_FAILED:
                        raise outcome
                    yield outcome if isinstance(outcome, str) else _failed(outcome)
        except Refusal as refusal:
            yield _failed(refusal)

    def _outcomes(self, job: Run) -> Iterator[str | Refusal]:
        names, start_clock = Names(job.inputs), self.confinement.start_evaluation
        for source in job.sources:
            try:
                program = self._compiler.compile(source)
            except Refusal as refusal:
                yield from [refusal] * len(job.rows)
                continue
            if source.kind is Kind.JQ:
                yield from self._jq.outcomes(program, job.inputs, job.rows, start_clock)
                continue
            for row in job.rows:
                start_clock()
                names.enter(row)
                yield self._jinja.outcome(program, names)


def _failed(refusal: Refusal) -> Failed:
    return Failed(refusal.reason, refusal.message, dict(refusal.metadata))


def main() -> None:
    """Serve with the limits and the lifeline's descriptor that the arguments give."""
    decode = msgspec.msgpack.Decoder(Job).decode
    with open(0, "rb", closefd=False) as incoming, open(0, "wb", closefd=False) as outgoing:

        def send(answer: Answer) -> None:
            # At once, so that the sidecar knows in which row this process died.
            outgoing.write(messages.framed(answer))
            outgoing.flush()

        worker = _Worker(Limits(**json.loads(sys.argv[1])), int(sys.argv[2]))
        send(True)
        try:
            while header := incoming.read(messages.LENGTH.size):
                worker.confinement.start_job()
                for answer in worker.answers(decode(incoming.read(*messages.LENGTH.unpack(header)))):
                    send(answer)
                send(worker.confinement.end_job())
        except MemoryError:
            os._exit(messages.OUT_OF_MEMORY)
