"""A value's shape: the author's JSON text, with holes for what is computed."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits

RESULT = "The result"
_ONLY_A_HOLE = ["", ""]


@dataclass(frozen=True, slots=True)
class Code:
    """An expression, a jq program or the inside of a `{% tag %}`, and where it starts in the source."""

    text: str
    start: int
    is_tag: bool = False


@dataclass(slots=True)
class Hole:
    """What is computed, from `start` to `end` in the source: one piece of code, or a statement's tags and text."""

    parts: tuple[str | Code, ...]
    start: int
    end: int
    in_string: bool = False

    @property
    def code(self) -> Code:
        """Its first piece of code."""
        assert isinstance(self.parts[0], Code)
        return self.parts[0]

    @property
    def is_statement(self) -> bool:
        return self.code.is_tag


@dataclass(frozen=True, slots=True)
class Layout:
    """JSON text in pieces, with a hole between each two. No value put in a hole can change the structure around it."""

    pieces: Sequence[str]
    holes: Sequence[Hole]
    computed_keys: bool = False

    def fill(self, results: Sequence[str], limits: Limits) -> str:
        """The value, given compact JSON for each hole."""
        if self.pieces == _ONLY_A_HOLE:
            return _checked(results[0], limits)
        parts = [
            _inside_a_string(each) if hole.in_string else each for hole, each in zip(self.holes, results, strict=True)
        ]
        value = _checked(self.joined(parts), limits)
        if self.computed_keys:
            check_keys(self.joined([p if hole.in_string else "0" for hole, p in zip(self.holes, parts, strict=True)]))
        return value

    def joined(self, parts: Sequence[str]) -> str:
        """The pieces with `parts` between them, as they are."""
        text = [""] * (2 * len(parts) + 1)
        text[::2], text[1::2] = self.pieces, parts
        return "".join(text)


def _checked(value: str, limits: Limits) -> str:
    """It is JSON by construction, so only its size and depth are in question."""
    if len(value) <= 2 * limits.max_json_depth and 4 * len(value) <= limits.max_value_bytes:
        return value
    return values.checked(value.encode(), RESULT, limits).decode()


def check_size(at_least: int, limits: Limits) -> None:
    """Refuse a result before it is built, once its parts alone are too large."""
    if at_least > limits.max_value_bytes:
        raise limits.exceeded("max_value_bytes", RESULT, at_least)


def check_keys(text: str) -> set[str]:
    """Every key in the JSON. One that an object has twice is refused."""
    found: set[str] = set()

    def visit(pairs: list[tuple[str, Any]]) -> None:
        keys = dict(pairs)
        if len(keys) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise Refusal(Reason.EXPRESSION_FAILED, f"The key {quoted(key)} comes out twice in the template's object.")
        found.update(keys)

    json.loads(text, object_pairs_hook=visit, parse_int=str, parse_float=str)
    return found


def _inside_a_string(value: str) -> str:
    return (value if value[0] == '"' else values.string(value))[1:-1]
