"""`asyncio.timeout` for a block that runs thousands of times a second, where a timer for each run would show."""

import asyncio
from types import TracebackType


class Watchdog:
    """Raises TimeoutError from a `with` block in the task that takes longer than `seconds`."""

    def __init__(self, task: asyncio.Task[None], seconds: float) -> None:
        self._task = task
        self._seconds = seconds
        self._loop = task.get_loop()
        self._deadline: float | None = None
        self._armed = self._fired = False

    def __enter__(self) -> None:
        self._deadline = self._loop.time() + self._seconds
        if not self._armed:
            self._look()

    def elapsed(self) -> float:
        """How long the block has been running, or 0 outside it."""
        return 0 if self._deadline is None else self._loop.time() + self._seconds - self._deadline

    def _look(self) -> None:
        self._armed = False
        if self._deadline is None:
            return
        if self._loop.time() < self._deadline:
            self._armed = True
            self._loop.call_at(self._deadline + 0.001, self._look)
        else:
            self._fired = True
            self._task.cancel()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        fired, self._fired, self._deadline = self._fired, False, None
        if fired and not self._task.uncancel() and kind is asyncio.CancelledError:
            raise TimeoutError from error
