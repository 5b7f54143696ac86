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


class Layout:
    """JSON text in pieces, with a hole between each two. No value put in a hole can change the structure around it."""

    __slots__ = ("_in_strings", "_pattern", "computed_keys", "holes")

    def __init__(self, pieces: Sequence[str], holes: Sequence[Hole], computed_keys: bool = False) -> None:
        self.holes, self.computed_keys = holes, computed_keys
        self._pattern = "%s".join([piece.replace("%", "%%") for piece in pieces])
        self._in_strings = [index for index, hole in enumerate(holes) if hole.in_string]

    def fill(self, results: Sequence[str], limits: Limits) -> str:
        """The value, given compact JSON for each hole."""
        parts = list(results)
        for index in self._in_strings:
            part = parts[index]
            parts[index] = (part if part[0] == '"' else values.string(part))[1:-1]
        value = self.joined(parts)
        # It is JSON by construction, so only its size and depth are in question.
        if len(value) > 2 * limits.max_json_depth or 4 * len(value) > limits.max_value_bytes:
            value = values.checked(value.encode(), RESULT, limits).decode()
        if self.computed_keys:
            check_keys(self.joined([p if hole.in_string else "0" for hole, p in zip(self.holes, parts, strict=True)]))
        return value

    def joined(self, parts: Sequence[str]) -> str:
        """The pieces with `parts` between them, as they are."""
        return self._pattern % tuple(parts)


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
