"""Evaluates templates and expressions with MiniJinja."""

import bisect
import functools
import itertools
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import minijinja
import minijinja._internal  # MiniJinja imports this on first use, when no file can be opened any more.

from runvars_sidecar.expressions.cache import Cache
from runvars_sidecar.expressions.child import jinja_library, jinja_values
from runvars_sidecar.expressions.child.jinja_rewrite import rewrite
from runvars_sidecar.expressions.faults import Fault, not_stored, suggestion
from runvars_sidecar.expressions.inputs import rfc3339
from runvars_sidecar.expressions.jinja_syntax import ROOTS, Path, Token
from runvars_sidecar.expressions.layout import check_size
from runvars_sidecar.expressions.lookup import Missing, Names
from runvars_sidecar.expressions.programs import Program
from runvars_sidecar.model.errors import Refusal, quoted
from runvars_sidecar.model.limits import MIB, Limits

_TOO_LARGE = ("is too large", "has too many elements")
_ABSENT = object()
_Callables = dict[str, Callable[..., Any]]


class _Compiled(NamedTuple):
    code: str
    ends: list[int]
    """Where each piece of the code ends, in bytes."""
    origins: list[int]
    """Where each piece came from."""


class JinjaEngine:
    """Runs rewritten expressions, in which only this package's functions touch data."""

    _names: Names

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._cache: Cache[str, _Compiled] = Cache(1024, 4 * MIB)
        self._parser = minijinja.Environment()
        self._parser.fuel = 0
        functions: _Callables = {**jinja_library.FUNCTIONS, "VAR": self._variable, "now": self._now, "uuid": self._uuid}
        self._functions = ["dict", "range", *functions]
        functions |= {"_root": self._root, "_no_else": _no_else}
        functions |= {"_concatenate": jinja_values.concatenate, "_in_order": jinja_values.in_order}
        lookups: _Callables = {"_need": jinja_values.need, "_get": jinja_values.get}
        filters: _Callables = {**jinja_library.FILTERS, "_slice": jinja_values.sliced, "_call": jinja_values.call}
        self._environment = minijinja.Environment(
            globals={name: _explained(name, function) for name, function in functions.items()},
            filters={name: _explained(name, function) for name, function in filters.items()} | lookups,
            tests={name: _explained(name, function) for name, function in jinja_library.TESTS.items()},
            undefined_behavior="strict",
            pycompat=False,
        )

    def outcome(self, program: Program, names: Names) -> str | Refusal:
        """The program's value as compact JSON, or why it has none."""
        self._names = names
        results, size = [], 0
        try:
            for hole, path in zip(program.layout.holes, program.paths, strict=True):
                try:
                    results.append(self._follow(path) if path else self._compute(hole.code))
                except Fault as fault:
                    if fault.offset is None:
                        fault.offset = len(hole.code) - len(hole.code.lstrip())
                    return fault.within(program.source.text, hole.start)
                check_size(size := size + len(results[-1]) - 2, self._limits)
            return program.layout.fill(results, self._limits)
        except Refusal as refusal:
            return refusal

    def _follow(self, path: Path) -> str:
        found = self._names.follow(path)
        if isinstance(found, Missing):
            raise found.fault()
        return found

    def _compute(self, code: str) -> str:
        try:
            compiled = self._cache.get(code) or self._compile(code)
            return jinja_values.as_json(self._run(compiled))
        except RecursionError:
            raise Fault("The expression is nested too deeply") from None
        except Fault as fault:
            if fault.cause.endswith(_TOO_LARGE):
                raise self._limits.exceeded("max_evaluation_bytes", f"{fault.cause}: its memory") from None
            raise

    def _run(self, compiled: _Compiled) -> Any:
        try:
            return self._environment.eval_expr(compiled.code)
        except minijinja.TemplateError as error:
            piece = bisect.bisect_right(compiled.ends, error.range[0]) if error.range else 0
            raise Fault(_sentence(jinja_library.cause_of(error)), compiled.origins[piece]) from None

    def _compile(self, code: str) -> _Compiled:
        try:
            # With no fuel, this parses the author's own text and runs none of it.
            self._parser.eval_expr(code)
        except minijinja.TemplateError as error:
            if error.kind in ("SyntaxError", "BadEscape", "Unknown"):
                offset = len(code.encode()[: error.range[0]].decode(errors="ignore")) if error.range else None
                raise Fault(f"Syntax error: {jinja_library.cause_of(error)}", offset) from None
        texts, origins = zip(*rewrite(code, self._check), strict=True)
        ends = list(itertools.accumulate(len(text.encode()) for text in texts))
        return self._cache.put(
            code, _Compiled("".join(texts), ends, list(origins)), 512 + 2 * ends[-1] + 80 * len(ends)
        )

    def _check(self, kind: str, name: Token) -> None:
        if kind == "test":
            known: list[str] = list(jinja_library.TESTS)
            exists = self._environment.eval_expr("name is test", name=name.text)
        else:
            known = self._functions if kind == "function" else jinja_library.FILTER_NAMES
            exists = name.text in known
        if not exists:
            raise Fault(f"There is no {kind} {quoted(name.text)}", name.start, suggestion(name.text, known))

    def _root(self, offset: int, name: str) -> object:
        if name in ROOTS:
            return self._names.root(name, offset)
        cause = f"{quoted(name)} is not defined; a name starts with vars, exec, data or row"
        return Missing(cause, offset, name, ROOTS)

    def _variable(self, name: Any, fallback: Any = _ABSENT) -> object:
        found = jinja_values.get(self._names.root("vars", None), None, name)
        return fallback if isinstance(found, Missing) and fallback is not _ABSENT else found

    def _now(self) -> str:
        if self._names.now is None:
            raise not_stored("now()")
        return rfc3339(self._names.now)

    def _uuid(self) -> str:
        if self._names.now is None:
            raise not_stored("uuid()")
        return str(uuid.uuid4())


def _no_else(offset: int) -> Missing:
    return Missing("The condition is false and this `if` has no `else`", offset)


def _explained(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with Python's complaints about its arguments told as the author's fault."""

    @functools.wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise Fault(f"{name.lstrip('_')} cannot take these arguments: {str(error).rpartition('() ')[2]}") from None

    return run


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
