"""Gets a batch of spans or data points to the collector, in requests that are small enough, with retries.

A request is under 1 MB before compression, which is the limit of some vendors. If the collector refuses one for its
size, the sidecar sends it again in halves, and keeps its requests smaller for ten minutes.
"""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from runvars_sidecar.telemetry.config import Destination
from runvars_sidecar.telemetry.export_failed import ExportFailed
from runvars_sidecar.telemetry.transports import transport_to

log = logging.getLogger(__name__)

Item = TypeVar("Item")

MOST_REQUEST_BYTES = 990_000  # Some vendors refuse a million, and framing or compression can add a little.
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 5.0
_LOWER_LIMIT_SECONDS = 600


class Delivery:
    """One thread sends, and any may close."""

    def __init__(self, destination: Destination) -> None:
        self.closed = threading.Event()
        self._transport = transport_to(destination)
        self._signal = destination.signal.lower()
        self._timeout = destination.timeout
        self._lower_limit = MOST_REQUEST_BYTES
        self._lower_limit_ends = 0.0

    @property
    def most_bytes(self) -> int:
        """How large a request may be. It is less for a while after the collector has refused one for its size."""
        return self._lower_limit if time.monotonic() < self._lower_limit_ends else MOST_REQUEST_BYTES

    def send(
        self, batch: Sequence[Item], encode: Callable[[Sequence[Item]], bytes]
    ) -> Iterator[tuple[int, bytes | None]]:
        """Send a batch in order, halving any part whose request is too large.

        Gives each part's number of items with the collector's response, or with None if the part was lost.
        """
        parts = [batch]  # The next is last.
        deadline, backoff = time.monotonic() + self._timeout, _FIRST_RETRY_SECONDS
        while parts and not self.closed.is_set():
            request = encode(part := parts.pop())
            if len(request) > self.most_bytes and len(part) > 1:
                parts += _halves(part)
                continue
            try:
                response = self._transport.send(request, max(deadline - time.monotonic(), 0.001))
            except ExportFailed as failed:
                halve = failed.too_large and len(part) > 1
                pause = max(failed.delay, backoff * random.uniform(0.8, 1.2)) if failed.transient else 0
                in_time = time.monotonic() + pause < deadline
                if in_time and failed.transient:
                    self.closed.wait(pause)
                    backoff = min(2 * backoff, _LONGEST_RETRY_SECONDS)
                    parts += _halves(part) if halve else [part]
                elif in_time and halve:
                    self._lower_limit = len(request) * 3 // 4
                    self._lower_limit_ends = time.monotonic() + _LOWER_LIMIT_SECONDS
                    parts += _halves(part)
                else:
                    self._log(failed)
                    yield len(part), None
                    if not in_time:
                        yield sum(map(len, parts)), None
                        return
            else:
                deadline, backoff = time.monotonic() + self._timeout, _FIRST_RETRY_SECONDS
                yield len(part), response

    def close(self) -> None:
        """Give up on what is being sent, and let go of the connection."""
        self.closed.set()
        self._transport.close()

    def _log(self, failed: ExportFailed) -> None:
        log.warning("the collector did not take an export", extra={"signal": self._signal, "fault": failed.fault})


def _halves(part: Sequence[Item]) -> list[Sequence[Item]]:
    """The second half and then the first, as a stack wants them."""
    middle = len(part) // 2
    return [part[middle:], part[:middle]]
