"""Evaluates the programs of a document with libjq. Values go in and out as text, which keeps their digits."""

import importlib.resources
import json
import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jq

from runvars_sidecar.expressions import jq_syntax
from runvars_sidecar.expressions.cache import Cache
from runvars_sidecar.expressions.faults import Fault, not_stored, suggestion
from runvars_sidecar.expressions.inputs import Inputs, Needs, Row
from runvars_sidecar.expressions.layout import check_size
from runvars_sidecar.expressions.programs import Program
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.model.limits import KIB, MIB, Limits

_PRIME = 67108859
"""The same as in uuid.jq."""

_HEX = json.dumps([f"{byte:02x}" for byte in range(256)])
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789E", b"000000000e")
_LONG_FRACTION = re.compile(rb"\.0{16,}")
_LARGE_EXPONENT = re.compile(rb"e\+?000?[],}]")
_FLOAT = re.compile(r"[0-9][eE]\+?[0-9]|\b(?:pow|exp|exp2|exp10)\b")
_WIDE_INTEGER = re.compile(r"(?<![0-9.])[0-9]{16}")
_SCALES_UP = re.compile(r"[0-9][eE]\+?[0-9]|\* *[0-9]000000|000000 *\*")
_COMPILE_ERROR = re.compile(r"jq: error: (.*?) at <top-level>, line (\d+)(?:, column (\d+))?")
_UNDEFINED = re.compile(r"(\$?\w+)(?:/\d+)? is not defined")
_TOO_LARGE = ("Repeat string result too long", "Array index too large", "String too long")
_GENERATORS = ("uuid", "timestamp", "timestamp_iso8601")


class JqEngine:
    """Runs each program behind prelude.jq."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._cache: Cache[tuple[str, str, bool], Any] = Cache(256, 8 * MIB)
        self._head, self._tail = _one_line("prelude.jq").split("PROGRAM")
        self._guards, self._generator = _one_line("guards.jq"), _one_line("uuid.jq")

    def outcomes(
        self, program: Program, inputs: Inputs, rows: Sequence[Row], start_clock: Callable[[], None]
    ) -> Iterator[str | Refusal]:
        """The document's value in each row, or why it has none. Each program gets its own time in each row."""
        streams = [self._stream(hole.code, inputs, rows) for hole in program.layout.holes]
        for _ in rows:
            results, failure, size = [], None, 0
            for stream in streams:
                start_clock()
                outcome = next(stream)
                if isinstance(outcome, Refusal):
                    failure = failure or outcome
                else:
                    results.append(outcome)
                    check_size(size := size + len(outcome), self._limits)
            try:
                yield failure or program.layout.fill(results, self._limits)
            except Refusal as refusal:
                yield refusal

    def _stream(self, code: str, inputs: Inputs, rows: Sequence[Row]) -> Iterator[str | Refusal]:
        try:
            lines = self._start(code, inputs, rows)
        except Fault as fault:
            yield from [jq_syntax.refusal(fault, code)] * len(rows)
            return
        for left in reversed(range(len(rows))):
            line = next(lines, None)
            if not left:
                # Frees this program's copy of the inputs before the next program makes its own.
                lines = iter(())
            if line is None:
                raise not_stored("A UUID or the time")
            if line[1:] in _TOO_LARGE and line[0] == "!":
                raise self._limits.exceeded("max_evaluation_bytes", f"{line[1:]}: its memory")
            yield line[1:] if line[0] == "=" else jq_syntax.refusal(Fault(f"jq: {line[1:]}"), code)

    def _start(self, code: str, inputs: Inputs, rows: Sequence[Row]) -> Iterator[str]:
        known = {"data", *inputs.jq_names}
        names = jq_syntax.names_in(code) & known
        needs = jq_syntax.code_needs(code)
        shared = _only(inputs.jq_names, names) | {"data": _data(inputs.variables, needs)}
        now = json.dumps(inputs.now)
        generates = inputs.now is not None and "uuid" in code
        if generates:
            shared["#hex"] = _HEX
        entries = [
            f"[{row.data or inputs.jq_input},{values.object_of(_only(row.jq_names, names))},"
            f"{_data(row.variables, needs)},{now},{_uuid_key() if generates else 'null'}]"
            for row in rows
        ]
        text = f"[{values.object_of(shared)},[{','.join(entries)}]]"
        key = code, ",".join(f"${name}" for name in sorted({"data", *names})), _needs_guards(code, text)
        compiled = self._cache.get(key) or self._cache.put(key, self._compile(*key, known), 32 * KIB + 64 * len(code))
        lines: Iterator[str] = iter(compiled.input_text(text))
        return lines

    def _compile(self, code: str, bindings: str, guarded: bool, known: set[str]) -> Any:
        jq_syntax.check_brackets(code)
        if "\0" in code:
            raise Fault("A program cannot hold a NUL character; write \\u0000 in a string", code.index("\0"))
        # Compiling is most of a first run's time, so only the parts that may be needed go in.
        head = self._head.replace("GENERATOR", self._generator if "uuid" in code else "def _uuid(a; b): null;")
        head = head.replace("FLOATS", json.dumps(_asks_for_floats(code)))
        head = head.replace("GUARDS", self._guards if guarded else "").replace("BINDINGS", bindings)
        try:
            # A comment ends at a newline, or at the second if it ends in a backslash.
            return jq.compile(f"{head}{code}\n\n{self._tail}")
        except ValueError as error:
            raise _compile_fault(str(error), code, len(head), known) from None


def _one_line(name: str) -> str:
    """A file's code on one line, so that a program's lines keep their numbers behind it."""
    lines = importlib.resources.files(__package__).joinpath(name).read_text("utf-8").splitlines()
    return " ".join(line.strip() for line in lines if not line.lstrip().startswith("#"))


def _only(texts: Mapping[str, str], names: set[str]) -> dict[str, str]:
    return {name: texts[name] for name in names if name in texts}


def _data(variables: Mapping[str, str], needs: Needs) -> str:
    return values.object_of(
        variables if needs.all_variables else _only(variables, {name for name, _ in needs.variables})
    )


def _uuid_key() -> str:
    return json.dumps([[secrets.randbelow(_PRIME) for _ in range(4)] for _ in range(6)])


def _asks_for_floats(code: str) -> bool:
    """The guards cannot tell, as they see neither `pow` nor arithmetic on constants, which jq does as it compiles."""
    return bool(_FLOAT.search(code)) and not _WIDE_INTEGER.search(code)


def _needs_guards(code: str, text: str) -> bool:
    """Whether the program may get a right answer only behind guards.jq, which slows its arithmetic."""
    if _SCALES_UP.search(code):
        return True
    shapes = (text + code).encode().translate(_DIGITS_AS_ZEROS)
    # A double's long fraction is common, and harmless.
    return b"0" * 16 in _LONG_FRACTION.sub(b".0", shapes) or bool(_LARGE_EXPONENT.search(shapes))


def _compile_fault(message: str, code: str, head_bytes: int, known: set[str]) -> Fault:
    found = _COMPILE_ERROR.match(message)
    if found is None:
        return Fault(message.partition("\n")[0].replace("jq: error: ", "jq: "))
    cause, line, column = found[1], int(found[2]) - 1, int(found[3] or 1) - 1
    column = column if line else max(column - head_bytes, 0)
    lines = code.split("\n")
    if line >= len(lines):
        return Fault("jq: the program ends too early", len(code))
    offset = sum(len(each) + 1 for each in lines[:line]) + len(lines[line].encode()[:column].decode(errors="ignore"))
    advice = ""
    if undefined := _UNDEFINED.fullmatch(cause):
        near = [f"${name}" for name in known] if cause[0] == "$" else [*_GENERATORS, *_builtins()]
        advice = suggestion(undefined[1], (name for name in near if name != undefined[1]))
    return Fault(f"jq: {cause}", offset, advice)


def _builtins() -> list[str]:
    return [name.partition("/")[0] for name in jq.compile("builtins").input_text("null").first()]
