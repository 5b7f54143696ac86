"""Changing a value with the caller's own function: read, call, and write unless another write came between."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Any, Unpack

from runvars._backoff import backoff, last_seconds
from runvars._calls.reads import ReadCalls
from runvars._calls.writes import WriteCalls
from runvars._edit import Edit
from runvars._options import ReadOptions
from runvars._requests import Path, checked_name
from runvars._values import UNSET, RawJson
from runvars.errors import (
    DeadlineExceededError,
    InvalidRequestError,
    PermissionDeniedError,
    RevisionMismatchError,
    VariableNotFoundError,
)

_TIMED_OUT = "The update's time ran out, and it changed nothing."
_BACKOFF_SHARE = 0.1  # A conflict passes sooner than an outage does, and other updates are waiting for their turn.


@dataclass(slots=True)
class _FunctionCall:
    """An update's function at work. A task that it starts inherits this, and may outlive it."""

    variable: Hashable
    is_running: bool = True


_function_calls: ContextVar[tuple[_FunctionCall, ...]] = ContextVar("runvars_updates", default=())


class UpdateCalls(ReadCalls, WriteCalls):
    async def update(
        self,
        name: str,
        function: Callable[[Any], object],
        default: object = UNSET,
        *,
        path: Path = (),
        local: bool = False,
        decimals: bool = False,
        type: Any = None,
        reason: str = "",
        secret: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Any:
        """Replace a value with what `function` makes of it, and return that. AsyncClient's function may be async.

        The function gets the value as `get` would give it, and what it does not touch is kept to the digit.
        If another write comes between, it is called again, until `timeout` ends that with RevisionMismatchError.
        """
        _check_arguments(name, options)
        deadline = self._transport.deadline(options.get("timeout"))
        last_attempt = deadline - last_seconds(deadline - monotonic())
        variable = (self.id, self._scope if local else (), name.partition(".")[0])
        conflict: RevisionMismatchError | None = None
        conflicts = 0

        def in_time_left() -> ReadOptions:
            if (left := deadline - monotonic()) <= 0:
                raise conflict or DeadlineExceededError(_TIMED_OUT)
            return {**options, "timeout": left}

        async with self._turn(variable, last_attempt):
            while True:
                try:
                    snapshot = await self.read(name, path=path, local_only=local, **in_time_left())
                except DeadlineExceededError as late:
                    raise conflict or late from None
                found = snapshot.variables[0] if snapshot.variables else None
                if found is None and default is UNSET:
                    raise VariableNotFoundError(name)
                if found and found.masked:  # The function must never take the mask for the value.
                    raise PermissionDeniedError(
                        f"{name!r} is secret and the token is read-only, so it can't be updated."
                    )
                edit = Edit(found.value_json if found else None, default, decimals, type)
                changed = await self._call_function(function, edit.value, variable)
                text = RawJson(edit.text_of(changed))
                revision = found.revision if found else max(snapshot.missing_revisions, default=0)
                try:
                    await self.set(
                        name,
                        text,
                        path=path,
                        local=local,
                        if_revision=revision,
                        reason=reason,
                        secret=secret,
                        **in_time_left(),
                    )
                    return changed
                except RevisionMismatchError as refusal:
                    conflict, conflicts = refusal, conflicts + 1
                pause = backoff(conflicts) * _BACKOFF_SHARE
                if monotonic() + pause >= last_attempt:
                    raise conflict
                await self._transport.sleep(pause)

    @contextlib.asynccontextmanager
    async def _turn(self, variable: Hashable, deadline: float) -> AsyncIterator[None]:
        """Wait for this client's earlier updates of the variable, and hold back its later ones."""
        enclosing = [call.variable for call in _function_calls.get() if call.is_running]
        if variable in enclosing:
            raise InvalidRequestError("An update's function updates the same variable, so they would always conflict.")
        # Each depth of nesting has its own lines. An update then waits only for deeper ones, so none deadlock.
        with self._transport.turns.place_in_line((variable, len(enclosing))) as turn:
            if not turn.done():
                await self._transport.wait_for(turn, deadline - monotonic())
            if not turn.done():
                raise DeadlineExceededError(f"{_TIMED_OUT} Earlier updates of the variable were still at work.")
            yield

    async def _call_function(self, function: Callable[[Any], object], value: object, variable: Hashable) -> object:
        call = _FunctionCall(variable)
        outside = _function_calls.set((*_function_calls.get(), call))
        try:
            changed = function(value)
            return await self._transport.result_of(changed) if inspect.isawaitable(changed) else changed
        finally:
            call.is_running = False
            _function_calls.reset(outside)


def _check_arguments(name: object, options: Any) -> None:
    checked_name(name)
    if options.pop("idempotency_key", None):
        raise InvalidRequestError(
            "`update` takes no idempotency key, since a repeat would compute another value. "
            "Give the key to an increment, a merge or a set of an Expression."
        )
    if unknown := options.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"this call has no option {min(unknown)!r}")
