"""Evaluates programs with libjq. Values go in and out as text, which keeps their digits.

`$data` is the variables that the caller's scope sees, and `$data.name` fetches only that one. `$input`, `$context` and
`$output` are null until they are set. The last two are written in the caller's scope and read from the nearest. jq's
own `env` and `$ENV` are empty. `uuid` is a new random UUID at each use. `timestamp`, `timestamp_iso8601` and `now` are
the task's time, in whole Unix seconds, as text, and with a fraction.

A program with no result gives EXPRESSION_FAILED, and so do `input`, `halt`, `import`, `include`, NaN and infinity. jq
computes with doubles, so arithmetic on an integer of 2^53 or more, or that gives one, fails instead of rounding.
Scaling a time works, as in `timestamp * 1000000000`. A number with an exponent is a float, and may round.

`fromdate` reads RFC 3339 to the microsecond, and `mktime` and `todate` drop the fraction. `strptime` applies the zone
that it reads and gives UTC. Its `%z` reads `Z`, `+02`, `+0200` or `+02:00`. Its `%Z` reads `UTC`, `GMT` or an offset,
and fails on other names unless there is also a `%z`. A date such as February 30 fails in `fromdate` and in a format
with a zone, and otherwise runs over into the next month, as in stock jq.
"""

import importlib.resources
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jq

from runvars_sidecar.expressions import habits, jq_syntax
from runvars_sidecar.expressions.cache import Cache
from runvars_sidecar.expressions.child.jq_uuids import UuidSupply
from runvars_sidecar.expressions.faults import Fault, not_stored, suggestion
from runvars_sidecar.expressions.inputs import Inputs, Row
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.model.limits import KIB, MIB, Limits

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789E", b"000000000e")
_SIXTEEN_DIGITS = b"0" * 16
_LONG_FRACTION = re.compile(rb"\.0{16,}")
_LARGE_EXPONENT = re.compile(rb"e\+?000?[],}]")
_FLOAT = re.compile(r"[0-9][eE]\+?[0-9]|\b(?:pow|exp|exp2|exp10)\b")
_WIDE_INTEGER = re.compile(r"(?<![0-9.])[0-9]{16}")
_SCALES_UP = re.compile(r"[0-9][eE]\+?[0-9]|\* *[0-9]000000|000000 *\*")
_COMPILE_ERROR = re.compile(r"jq: error: (.*?) at <top-level>, line (\d+)(?:, column (\d+))?")
_UNDEFINED = re.compile(r"(\$?\w+)(?:/\d+)? is not defined")
_TOO_LARGE = ("Repeat string result too long", "Array index too large", "String too long")
_GENERATORS = ("uuid", "timestamp", "timestamp_iso8601")


@dataclass(frozen=True, slots=True)
class _Plan:
    """What a program's text tells about every run of it."""

    names: tuple[str, ...]
    """The `$names` that it mentions, but for `$data`."""
    variables: tuple[str, ...] | None
    """The variables that it reads, or None if it may read any."""
    uuids: int
    """How often it mentions uuid."""
    guarded: bool
    """Whether it needs guards.jq whatever its input."""

    @classmethod
    def of(cls, code: str) -> "_Plan":
        needs = jq_syntax.code_needs(code)
        return cls(
            tuple(sorted(jq_syntax.names_in(code) - {"data"})),
            None if needs.all_variables else tuple({name for name, _ in needs.variables}),
            code.count("uuid"),
            bool(_SCALES_UP.search(code)) or _has_wide_number(code),
        )


class JqEngine:
    """Runs each program behind prelude.jq."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._plans: Cache[str, _Plan] = Cache(4096, 2 * MIB)
        self._compiled: Cache[tuple[str, tuple[str, ...], bool], Any] = Cache(256, 8 * MIB)
        self._parts = {name: _one_line(f"{name}.jq") for name in ("prelude", "rows", "guards", "times", "uuid")}

    def outcomes(self, code: str, inputs: Inputs, rows: Sequence[Row]) -> Iterator[str | Refusal]:
        """One program's value in each row, or why it has none."""
        plan = self._plans.get(code) or self._plans.put(code, _Plan.of(code), 256 + 4 * len(code))
        supply = UuidSupply.for_rows(len(rows), plan.uuids) if plan.uuids else None
        walks = False
        # The rows that are left run again if one needs more UUIDs, or gives a wide number that was not checked.
        while rows:
            try:
                lines, walks = self._start(code, plan, inputs, rows, supply, walks)
            except Fault as fault:
                yield from [jq_syntax.refusal(fault, code)] * len(rows)
                return
            try:
                counter, done = next(lines) if supply else 0, 0
                for line in lines:
                    if not isinstance(line, str):
                        assert supply
                        supply = supply.after_running_out(counter, line, finished_a_row=done > 0)
                        break
                    if not walks and line[0] == "=" and _has_wide_number(line + "]"):
                        walks = True
                        break
                    done += 1
                    if done == len(rows):
                        break
                    yield self._outcome(line, code)
                else:
                    raise not_stored("A UUID or the time")
            finally:
                # Frees this run's copy of the inputs before the next makes its own. Left in a traceback, it could
                # become cyclic garbage, and the binding crashes when that is collected.
                del lines
            if not (rows := rows[done:]):
                yield self._outcome(line, code)

    def _outcome(self, line: str, code: str) -> str | Refusal:
        if line[0] == "=":
            return line[1:]
        if line[1:] in _TOO_LARGE:
            raise self._limits.exceeded("max_evaluation_bytes", f"{line[1:]}: its memory")
        return jq_syntax.refusal(Fault(f"jq: {line[1:]}"), code)

    def _start(
        self, code: str, plan: _Plan, inputs: Inputs, rows: Sequence[Row], supply: UuidSupply | None, walks: bool
    ) -> tuple[Iterator[Any], bool]:
        """The outputs of rows.jq, or of uuid.jq if there is a supply, and whether the results' numbers are checked."""
        names = tuple([name for name in plan.names if name in inputs.jq_names]) if plan.names else ()
        entries = [
            f"[{row.data or inputs.jq_input},{_object(row.jq_names, names)},{_object(row.variables, plan.variables)}]"
            for row in rows
        ]
        text = f"[[{','.join(entries)}],{_object(inputs.jq_names, names)},{_object(inputs.variables, plan.variables)}"
        guarded = plan.guarded or _has_wide_number(text)
        key, walks = (code, names, guarded), walks or guarded
        compiled = self._compiled.get(key)
        if compiled is None:
            compiled = self._compile(*key, plan, {"data", *inputs.jq_names})
            self._compiled.put(key, compiled, 32 * KIB + 64 * len(code))
        if inputs.now is None:
            end = "null,1,[]]"
        else:
            end = f"{inputs.now!r},{supply.json()}] null" if supply else f"{inputs.now!r}]"
        return iter(compiled.input_text(f"{text},{'true' if walks else 'false'},{end}")), walks

    def _compile(self, code: str, names: tuple[str, ...], guarded: bool, plan: _Plan, known: set[str]) -> Any:
        jq_syntax.check_brackets(code)
        if "\0" in code:
            raise Fault("A program cannot hold a NUL character; write \\u0000 in a string", code.index("\0"))
        # Compiling is most of a first run's time, so only the parts that may be needed go in.
        parts = self._parts
        prelude = parts["prelude"].replace("FLOATS", json.dumps(_asks_for_floats(code)))
        prelude = prelude.replace("TIMES", parts["times"] if "strptime" in code or "fromdate" in code else "")
        body = parts["uuid"].replace("ROWS", parts["rows"]) if plan.uuids else parts["rows"]
        head, tail = f"{prelude} {body}".replace("GUARDS", parts["guards"] if guarded else "").split("PROGRAM")
        bindings = "" if plan.variables == () else "($_variables + .[2]) as $data | "
        if names:
            bindings += f"($_names + .[1]) as {{{','.join(f'${name}' for name in names)}}} | "
        head = head.replace("BINDINGS", bindings)
        try:
            # A comment ends at a newline, or at the second if it ends in a backslash.
            return jq.compile(f"{head}{code}\n\n{tail}")
        except ValueError as error:
            raise _compile_fault(str(error), code, len(head), known) from None


def _one_line(name: str) -> str:
    """A file's code on one line, so that a program's lines keep their numbers behind it."""
    lines = importlib.resources.files(__package__).joinpath(name).read_text("utf-8").splitlines()
    return " ".join(line.strip() for line in lines if not line.lstrip().startswith("#"))


def _object(texts: Mapping[str, str], names: tuple[str, ...] | None) -> str:
    """The JSON object of those names that are present, or of all for None."""
    if not texts or names == ():
        return "{}"
    return values.object_of(texts if names is None else {name: texts[name] for name in names if name in texts})


def _asks_for_floats(code: str) -> bool:
    """The guards cannot tell, as they see neither `pow` nor arithmetic on constants, which jq does as it compiles."""
    return bool(_FLOAT.search(code)) and not _WIDE_INTEGER.search(code)


def _has_wide_number(text: str) -> bool:
    """Whether the text may have a number of 2^53 or more. Only then are the slow checks against rounding needed."""
    shapes = text.encode().translate(_DIGITS_AS_ZEROS)
    # A double's long fraction is common, and harmless.
    if _SIXTEEN_DIGITS in shapes and _SIXTEEN_DIGITS in _LONG_FRACTION.sub(b".0", shapes):
        return True
    return bool(_LARGE_EXPONENT.search(shapes))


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
    advice = habits.in_jq(code, offset)
    if not advice and (undefined := _UNDEFINED.fullmatch(cause)):
        near = [f"${name}" for name in known] if cause[0] == "$" else [*_GENERATORS, *_builtins()]
        advice = suggestion(undefined[1], (name for name in near if name != undefined[1]))
    return Fault(f"jq: {cause}", offset, advice)


def _builtins() -> list[str]:
    return [name.partition("/")[0] for name in jq.compile("builtins").input_text("null").first()]
