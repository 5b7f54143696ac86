"""States, ages, sizes and changed values, as the inspecting commands put them."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from runvars_sidecar.cli.inspecting.differences import Path
from runvars_sidecar.cli.inspecting.screen import Piece, Screen, Styled, width_of
from runvars_sidecar.cli.output import MASK, labels_text, part_text, path_text, scope_text
from runvars_sidecar.model.durations import format_duration

_STATE_STYLES = {"RUNNING": "green", "PAUSED": "yellow", "FAILED": "red", "CANCELLED": "magenta", "EXPIRED": "dim"}
HOW_TO_KEEP = "To look at a run after it completes, give --keep-history to `start`, `complete` or `serve`."
ABSENT = Styled("(absent)", "dim")
SECRET = Styled(MASK, "magenta")
UNREADABLE = Styled("(can't be decrypted)", "red")
ARROW = Styled(" → ", "dim")


def state(name: str | None) -> Styled:
    """A state or a lifecycle event, in its colour."""
    return Styled(name or "", _STATE_STYLES.get(name or "", "blue"))


def labels(found: Mapping[str, str]) -> Styled:
    """Labels, in their colour."""
    return Styled(labels_text(found), "magenta")


def roughly(duration: timedelta) -> str:
    """A duration in its two largest units."""
    seconds = max(round(duration.total_seconds()), 0)
    step = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return format_duration(timedelta(seconds=seconds // step * step)) if seconds else "0s"


def ago(time: datetime | None) -> str:
    """How long ago something happened, or nothing if that is not known."""
    return f"{roughly(datetime.now(UTC) - time)} ago" if time else ""


def size(count: int) -> str:
    """A number of bytes, to one decimal place."""
    return next(
        (f"{count / unit:.1f} {name}" for unit, name in ((2**20, "MiB"), (2**10, "KiB")) if count >= unit), f"{count} B"
    )


def left_out(screen: Screen, count: int, things: str) -> Styled:
    """What stands for the rest of an abridged list."""
    return Styled(f"… and {count:,} more {things} ({screen.how_to_see_more})", "dim")


def variable(scope: tuple[str, ...], name: str, path: Path = ()) -> list[Piece]:
    """A variable or a part of one, after its scope."""
    return [Styled(f"{scope_text(scope)} " if scope else "", "blue"), Styled(part_text(name), "bold"), path_text(path)]


def before_and_after(screen: Screen, before: Styled, after: Styled, room: int) -> list[Piece]:
    """`before → after`. If they do not fit, the longer gives up more."""
    room -= len(ARROW.text)
    old = screen.fitted(before.text, max(room // 2, room - width_of(after.text[:room])))
    return [Styled(old, before.style), ARROW, Styled(screen.fitted(after.text, room - width_of(old)), after.style)]


def value_or_absent(value_json: str | None, style: str) -> Styled:
    """A value in a style, or the word for there being none."""
    return Styled(value_json, style) if value_json else ABSENT
