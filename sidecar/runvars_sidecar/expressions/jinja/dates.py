"""The `date` filter.

`date(format, tz="UTC")` takes Unix seconds or RFC 3339, and a `strftime` format. With no format it gives RFC 3339. Text
with no offset is a time in `tz`.
"""

import functools
import io
import re
from datetime import UTC, datetime, timedelta, tzinfo
from importlib import resources
from typing import Any
from zoneinfo import ZoneInfo

from runvars_sidecar.expressions.faults import Fault, suggestion
from runvars_sidecar.expressions.jinja import numbers
from runvars_sidecar.expressions.jinja.values import as_text, kind_of
from runvars_sidecar.model.errors import quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STARTS_AS_A_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T ])")
_DIRECTIVE = re.compile("%:z|%-?.?", re.DOTALL)
_LETTERS = "aAbBcCdDefFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%"
"""The directives that mean the same on every platform."""


def date(value: Any, format: str | None = None, tz: str = "UTC") -> str:
    """A time in Unix seconds or RFC 3339, as it reads in the zone. Text with no offset is a time in that zone."""
    zone = _zone(as_text(tz))
    try:
        time = _time_of(value, zone).astimezone(zone)
    except OverflowError:
        advice = "" if isinstance(value, str) else " If these are milliseconds, divide them by 1000."
        raise Fault(f"{quoted(as_text(value))} is not a time from the year 1 to 9999", advice=advice) from None
    if format is None:
        return time.isoformat(timespec="seconds").replace("+00:00", "Z")
    if "%" not in as_text(format):
        advice = " Write one such as '%Y-%m-%d', and a zone as tz='Europe/Oslo'."
        raise Fault(f"{quoted(as_text(format))} is not a strftime format", advice=advice)
    return _DIRECTIVE.sub(lambda directive: _field(time, directive[0]), as_text(format))


def _time_of(value: Any, zone: tzinfo) -> datetime:
    if type(value) in (int, numbers.Number):
        return _EPOCH + timedelta(microseconds=int(numbers.floor_divide(value, numbers.Number("1e-6"))))
    if not isinstance(value, str):
        raise Fault(f"date needs Unix seconds or RFC 3339 text, and this is {kind_of(value)}")
    try:
        time = datetime.fromisoformat(text) if _STARTS_AS_A_DATE.match(text := value.strip().upper()) else None
    except ValueError:
        time = None
    if time is None:
        advice = (
            " If these are Unix seconds, convert them first with | int." if re.fullmatch("[0-9]{9,10}", value) else ""
        )
        raise Fault(f"{quoted(value)} is not a time in RFC 3339, such as 2027-01-02T08:18:06Z", advice=advice)
    return time if time.tzinfo else time.replace(tzinfo=zone)


def _field(time: datetime, directive: str) -> str:
    if directive == "%s":  # The C library would take the time for one in the machine's own zone.
        return str((time - _EPOCH) // timedelta(seconds=1))
    if directive == "%:z":
        return ":".join(re.findall("[-+]?[0-9]{2}", time.strftime("%z")))
    if len(directive) < 2 or directive[-1] not in _LETTERS:
        raise Fault(f"date has no directive {quoted(directive)}", advice=" For a percent sign, write %%.")
    return time.strftime(directive)


@functools.cache
def _zone_names() -> tuple[str, ...]:
    return tuple(resources.files("tzdata").joinpath("zones").read_text("ascii").split())


@functools.cache
def _zone_file(name: str) -> bytes:
    """From the tzdata package rather than the machine, so that all sidecars of a release agree."""
    return resources.files("tzdata").joinpath("zoneinfo/" + name).read_bytes()


@functools.lru_cache(maxsize=64)
def _zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if name not in _zone_names():
        advice = suggestion(name, _zone_names()) or " Give a name such as Europe/Oslo."
        raise Fault(f"There is no time zone {quoted(name)}", advice=advice)
    return ZoneInfo.from_file(io.BytesIO(_zone_file(name)), name)


def read_all_zones() -> None:
    """For a process that will not be able to open files later."""
    for name in _zone_names():
        _zone_file(name)
