"""Logs on stderr, one record a line. Write `log.info("serving", extra={"listen": address})`: extras become fields."""

import json
import logging
import re
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime

_BURST = 10
_WINDOW_SECONDS = 60
_MOST_MESSAGES = 1024
_MOST_CHARACTERS = 2000
_NOT_EXTRAS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_BARE = re.compile(r"[A-Za-z0-9_.,:/@+-]+")


def configure_logs(level: str, format: str) -> None:
    """Send this process's logs, warnings and uncaught exceptions to stderr. Libraries log only warnings and errors."""
    handler = logging.StreamHandler(sys.stderr)
    as_text = format == "text" or (format == "auto" and sys.stderr.isatty())
    handler.setFormatter(_Text() if as_text else _Json())
    handler.addFilter(lambda record: not _is_about_a_caller_who_left(record))
    handler.addFilter(_RateLimit())
    least = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[handler], level=max(least, logging.WARNING), force=True)
    for package in ("runvars", "runvars_sidecar"):
        logging.getLogger(package).setLevel(least)
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _frames: _log_uncaught(error)
    threading.excepthook = lambda uncaught: _log_uncaught(uncaught.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    logging.getLogger(__name__).error("uncaught exception", exc_info=error)


def _is_about_a_caller_who_left(record: logging.LogRecord) -> bool:
    """gRPC logs an error if a caller goes just as its call's status is being sent, though nothing is wrong."""
    error = record.exc_info[1] if record.exc_info else None
    return record.name.startswith("grpc.") and type(error).__name__ == "ExecuteBatchError"


@dataclass(slots=True)
class _Window:
    opened: float
    seen: int = 0


class _RateLimit(logging.Filter):
    """Passes a burst of each message in a window. The first of the next window says how many were left out."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[str, int, str], _Window] = {}
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        key, now = (record.pathname, record.lineno, str(record.msg)[:40]), time.monotonic()
        with self._lock:
            window = self._windows.get(key)
            if window is None or now - window.opened >= _WINDOW_SECONDS:
                if window and window.seen > _BURST:
                    record.suppressed = window.seen - _BURST
                if len(self._windows) >= _MOST_MESSAGES:
                    self._windows.clear()
                window = self._windows[key] = _Window(now)
            window.seen += 1
            return window.seen <= _BURST


def _fields(record: logging.LogRecord) -> dict[str, object]:
    message = record.getMessage()
    if record.name == "asyncio":
        # It goes on to quote a callback's arguments or a task's exception.
        message = re.split(r"[\n(<]", message, maxsplit=1)[0].rstrip()
    fields: dict[str, object] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "level": record.levelname.lower(),
        "message": message[:_MOST_CHARACTERS],
        "logger": record.name,
    }
    for key, value in vars(record).items():
        if key not in _NOT_EXTRAS:
            fields.setdefault(key, value[:_MOST_CHARACTERS] if isinstance(value, str) else value)
    return fields


def _traceback(record: logging.LogRecord) -> str:
    """The frames and types of an exception and its causes. Their messages may hold users' values."""
    error = record.exc_info[1] if record.exc_info else None
    chain: list[BaseException] = []
    while error is not None and not any(error is later for later in chain):
        chain.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\nwhich led to\n".join(map(_frames, reversed(chain)))


def _frames(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    own = f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}"
    return "\nwhich holds\n".join([own, *map(_frames, members)])


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        if frames := _traceback(record):
            fields["exception"] = frames
        return json.dumps(fields, default=str)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        del fields["logger"]
        words = [str(fields.pop("time")), str(fields.pop("level")).upper(), str(fields.pop("message"))]
        for key, value in fields.items():
            text = str(value)
            words.append(f"{key}={text if _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=False)}")
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(words))
        return f"{line}\n{frames}" if (frames := _traceback(record)) else line
