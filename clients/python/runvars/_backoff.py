"""When to try again after a failure, and when it is too late to."""

import random

LAST_SECONDS = 0.3
"""The most that `last_seconds` gives."""


def backoff(failures: int) -> float:
    """The seconds to wait after so many failures in a row: from 10 ms to 1 s, with jitter."""
    return min(0.01 * 2.0 ** min(failures - 1, 6), 0.5) * (1 + random.random())


def last_seconds(timeout: float) -> float:
    """The end of a timeout in which refused work is not tried again.

    An attempt that got no answer in time would end in doubt, where now there is a sure answer.
    """
    return min(timeout / 3, LAST_SECONDS)
