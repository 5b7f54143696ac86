"""Durations as people type them."""

import re
from datetime import timedelta

from runvars_sidecar.model.errors import quoted

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|[dhms]) ?"
LONGEST = timedelta(days=3650)


def parse_duration(text: str) -> timedelta:
    """Read `24h`, `1h30m`, `1.5s` or `0`. Raises ValueError, naming the cause."""
    typed = text.strip().lower()
    if typed != "0" and not re.fullmatch(f"(?:{_PART})+", typed):
        raise ValueError(f"{quoted(text)} is not a duration; write a number and a unit, such as 90s, 15m, 24h or 7d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, typed))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{quoted(text)} is longer than {LONGEST.days} days")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """The text that parse_duration reads as this duration, to the millisecond."""
    left, parts = round(duration.total_seconds() * 1000), []
    for unit, seconds in _SECONDS.items():
        count, left = divmod(left, round(seconds * 1000))
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0"
