"""How a failed evaluation is told to the author of its source."""

import difflib
import functools
import itertools
from collections.abc import Iterable

from runvars_sidecar.model.errors import Reason, Refusal, quoted

MOST_CANDIDATES = 1000
"""How many names a suggestion is chosen from."""

_LONGEST_COMPARED = 48
_LONGEST_CAUSE = 400


class Fault(Exception):
    """A failure at `offset` in a source. `variable` names a variable whose absence caused it."""

    variable: str | None = None

    def __init__(
        self, cause: str, offset: int | None = None, advice: str = "", reason: Reason = Reason.EXPRESSION_FAILED
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.offset = offset
        self.advice = advice
        self.reason = reason

    def advise(self, following: str) -> None:
        """Work out advice that is too slow to give unasked. `following` is the source from the fault's place on."""

    def within(self, text: str, start: int = 0, context: str = "") -> Refusal:
        """The refusal that points at the place, for code that begins at `start` in `text`."""
        at = min(start + (self.offset or 0), len(text))
        self.advise(text[at : at + 1000])
        line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
        place = f"line {line}, column {column}" if "\n" in text else f"column {column}"
        excerpt = quoted(text[at : at + 61], 60) if at < len(text) else "the end"
        cause = self.cause if self.cause.isprintable() else repr(self.cause)[1:-1]
        if len(cause) > _LONGEST_CAUSE:
            cause = cause[:_LONGEST_CAUSE] + "…"
        metadata = {"line": str(line), "column": str(column)}
        if self.variable is not None:
            metadata["variable"] = self.variable[:_LONGEST_CAUSE]
        return Refusal(self.reason, f"{cause} ({context}{place}: {excerpt}).{self.advice}", metadata)


def suggestion(name: str, known: Iterable[object]) -> str:
    """A sentence, with a space in front, that offers the known name most like `name`. Empty if none is near."""
    if len(name) > _LONGEST_COMPARED:
        return ""
    candidates = itertools.islice(known, MOST_CANDIDATES)
    return _nearest(
        name, tuple(each for each in candidates if isinstance(each, str) and abs(len(each) - len(name)) < 8)
    )


@functools.lru_cache(maxsize=4)  # The rows of a batch tend to fail alike.
def _nearest(name: str, candidates: tuple[str, ...]) -> str:
    folded = {each.lower(): each for each in candidates}
    matches = difflib.get_close_matches(name.lower(), folded, n=1)
    return f" Did you mean {quoted(folded[matches[0]])}?" if matches else ""


def not_stored(what: str) -> Refusal:
    """The refusal for a generated value where nothing would keep it for a replay."""
    return Refusal(
        Reason.NON_DETERMINISTIC,
        f"{what} would give another value on a replay; store it in a variable first, then read that.",
    )
