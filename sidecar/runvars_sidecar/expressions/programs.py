"""A source, split and analysed."""

from collections.abc import Sequence
from dataclasses import dataclass

from runvars_sidecar.expressions import jinja_syntax, jq_syntax, templates
from runvars_sidecar.expressions.cache import Cache
from runvars_sidecar.expressions.inputs import Kind, Needs, Source
from runvars_sidecar.expressions.jinja_syntax import Path
from runvars_sidecar.expressions.layout import Hole, Layout
from runvars_sidecar.model.limits import MIB, Limits


@dataclass(frozen=True, slots=True)
class Program:
    """What a source is made of, and what it reads."""

    source: Source
    layout: Layout
    needs: Needs
    paths: Sequence[Path | None]
    """For each hole, its path, if it is only that."""
    only_copies: bool
    """Whether it can be evaluated with neither MiniJinja nor jq."""


class Compiler:
    """Makes programs, and keeps the recent ones."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._cache: Cache[Source, Program] = Cache(4096, 8 * MIB)

    def compile(self, source: Source) -> Program:
        """The program. Raises Refusal if the source cannot be split; the code in its holes is checked when it runs."""
        if program := self._cache.get(source):
            return program
        program = _compile(source, self._limits)
        steps = sum(len(path.steps) for path in program.paths if path) + len(program.needs.variables)
        return self._cache.put(source, program, 1024 + 4 * len(source.text) + 400 * len(program.paths) + 160 * steps)


def _compile(source: Source, limits: Limits) -> Program:
    if source.kind is Kind.JQ:
        layout = jq_syntax.document_layout(source.text, limits)
        needs = Needs.union(jq_syntax.code_needs(hole.code) for hole in layout.holes)
        return Program(source, layout, needs, [None] * len(layout.holes), not layout.holes)
    if source.kind is Kind.EXPRESSION:
        layout = Layout(["", ""], [Hole(source.text, 0)])
    elif source.kind is Kind.TEMPLATE:
        layout = templates.value_layout(source.text, limits)
    else:
        layout = templates.text_layout(source.text)
    paths = [jinja_syntax.as_path(hole.code, hyphens=source.kind is not Kind.EXPRESSION) for hole in layout.holes]
    needs = Needs.union(
        jinja_syntax.path_needs(path) if path else jinja_syntax.code_needs(hole.code)
        for path, hole in zip(paths, layout.holes, strict=True)
    )
    return Program(source, layout, needs, paths, all(paths))
