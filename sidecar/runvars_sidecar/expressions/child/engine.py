"""A child's engine, which can evaluate any source and explains every failure."""

import importlib
import math
from collections.abc import Iterator, Sequence

from runvars_sidecar.expressions.child.confinement import Confinement
from runvars_sidecar.expressions.child.jq_engine import JqEngine
from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.inputs import Inputs, Kind, Needs, Row, Source
from runvars_sidecar.expressions.jinja import dates
from runvars_sidecar.expressions.jobs import Outcome
from runvars_sidecar.expressions.layout import check_size
from runvars_sidecar.expressions.lookup import Names
from runvars_sidecar.expressions.meter import Meter, NeedsChild
from runvars_sidecar.expressions.programs import Program, Programs
from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.model.limits import Limits

_ENDLESS = Meter(math.inf)
_IMPORTED_ON_FIRST_USE = ("encodings.unicode_escape", "encodings.utf_16", "html", "textwrap", "unicodedata")
"""What Jinja2 and Python would otherwise import when no file can be opened any more."""


class ChildEngine:
    """It reads the files that it may need, and then confines the process."""

    def __init__(self, limits: Limits, lifeline: int) -> None:
        self.limits = limits
        self._programs = Programs(limits)
        self._jq = JqEngine(limits)
        dates.read_all_zones()
        for module in _IMPORTED_ON_FIRST_USE:
            importlib.import_module(module)
        self.confinement = Confinement(limits, lifeline)
        self._start_clock = self.confinement.start_evaluation

    def needs(self, sources: Sequence[Source]) -> Needs:
        """What the sources need together. A malformed one needs nothing to fail."""
        programs = map(self._program, sources)
        return Needs.union(program.needs for program in programs if isinstance(program, Program))

    def outcomes(self, source: Source, inputs: Inputs, rows: Sequence[Row]) -> Iterator[Outcome]:
        program = self._program(source)
        if isinstance(program, Refusal):
            yield from [program] * len(rows)
            return
        names = Names(inputs, Row(), self.limits, _ENDLESS)
        # libjq takes all the rows at once, so that it parses what they share only once.
        streams = [
            None if filler else self._jq.outcomes(hole.code.text, inputs, rows)
            for hole, filler in zip(program.layout.holes, program.fillers, strict=True)
        ]
        for row in rows:
            names.enter(row)
            self._start_clock()
            try:
                yield self._document(program, names, streams) if source.kind is Kind.JQ else program.value(names)
            except Fault as fault:
                yield fault.within(source.text)
            except Refusal as refusal:
                yield refusal

    def _program(self, source: Source) -> Program | Refusal:
        self._start_clock()
        try:
            return self._programs.of(source, _ENDLESS)
        except Fault as fault:
            return fault.within(source.text)
        except Refusal as refusal:
            return refusal

    def _document(self, program: Program, names: Names, streams: Sequence[Iterator[Outcome] | None]) -> Outcome:
        """The value of JSON with jq programs in the present row. Every stream moves on by one, whatever fails."""
        results, failure, size = [], None, 0
        for hole, filler, stream in zip(program.layout.holes, program.fillers, streams, strict=True):
            try:
                if filler is None:
                    raise NeedsChild
                outcome: Outcome = filler(names)
            except NeedsChild:
                self._start_clock()
                outcome = next(stream or self._jq.outcomes(hole.code.text, names.inputs, [names.row]))
            if isinstance(outcome, Refusal):
                failure = failure or outcome
            else:
                results.append(outcome)
                check_size(size := size + len(outcome), self.limits)
        return failure or program.layout.fill(results, self.limits)
