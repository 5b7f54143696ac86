"""Writing and reading variables."""

from collections.abc import Awaitable, Iterable
from decimal import Decimal
from typing import Any, Unpack

from runvars import _replies
from runvars._calls.handle import Handle
from runvars._requests import (
    UNSET,
    Mutation,
    MutationOptions,
    Name,
    ReadOptions,
    WriteOptions,
    fill_operand,
    fill_target,
)
from runvars._results import ClosedScope, Result, Snapshot, Variable
from runvars._values import decode
from runvars.errors import HistoryTrimmedError, InvalidValueError, VariableNotFoundError
from runvars.v1.pipeline_pb2 import Call
from runvars.v1.read_pb2 import ReadRequest, ReadResponse

_READ_RESTARTS = 4


class VariableCalls(Handle):
    async def set(self, name: Name, value: object, **options: Unpack[MutationOptions]) -> Result:
        """Replace or create a variable. A value is stored as it is; only a Template or the like is evaluated."""
        return _replies.result((await self._mutate("set", name, value, options)).result)

    async def increment(
        self, name: Name, by: object = 1, *, decimals: bool = False, **options: Unpack[MutationOptions]
    ) -> Any:
        """Add a number exactly, starting from 0, and return the total.

        The total is a Decimal if `by` is one. Otherwise a fraction is the nearest float, or with `decimals` a Decimal.
        """
        total = (await self._mutate("increment", name, by, options)).result.value_json
        return Decimal(total) if isinstance(by, Decimal) else decode(total, decimals=decimals)

    async def append(self, name: Name, value: object, **options: Unpack[MutationOptions]) -> int:
        """Add one element to an array, which is created if absent, and return the array's length."""
        length: int = (await self._mutate("append", name, value, options)).result.length
        return length

    async def merge(self, name: Name, value: object, **options: Unpack[MutationOptions]) -> Result:
        """Write the given keys into an object, which is created if absent. The merge is shallow."""
        return _replies.result((await self._mutate("merge", name, value, options)).result)

    async def delete(self, name: Name, **options: Unpack[MutationOptions]) -> bool:
        """Remove a variable, and return whether there was one."""
        existed: bool = (await self._mutate("delete", name, UNSET, options)).result.existed
        return existed

    async def mutate(self, mutation: Mutation, **options: Unpack[WriteOptions]) -> Result:
        """Run one mutation of any kind, and return all that it did: its revision, whether it was a replay, and more."""
        kind = mutation.operation.lower()
        if kind == "delete" and mutation.value is not UNSET:
            raise InvalidValueError("A delete takes no value.")
        target: MutationOptions = {"local": mutation.local, "if_revision": mutation.if_revision}
        if misplaced := target.keys() & options.keys():
            raise TypeError(f"give {min(misplaced)!r} to the Mutation")
        return _replies.result((await self._mutate(kind, mutation.name, mutation.value, {**target, **options})).result)

    async def apply(self, mutations: Iterable[Mutation], **options: Unpack[WriteOptions]) -> list[Result]:
        """Run mutations in order as one revision, all or nothing. Operands see the state before the call."""
        call = Call()
        for mutation in mutations:
            step = call.apply.mutations.add(operation=f"OPERATION_{mutation.operation}")
            fill_target(step.variable, mutation.name, mutation.local, mutation.if_revision)
            if mutation.value is not UNSET:
                fill_operand(step.value, mutation.value)
        reply = await self._send(call, "apply", call.apply.context, options)
        return [_replies.result(result) for result in reply.results]

    async def close_scope(self, **options: Unpack[WriteOptions]) -> ClosedScope:
        """Delete the variables of this handle's scope and of those below it."""
        call = Call()
        reply = await self._send(call, "close_scope", call.close_scope.context, options)
        return ClosedScope(reply.revision, reply.replayed)

    def _mutate(self, kind: str, name: Name, value: object, options: MutationOptions) -> Awaitable[Any]:
        call = Call()
        request = getattr(call, kind)
        if type(name) is str and not options:
            request.variable.name = name
        else:
            fill_target(request.variable, name, options.pop("local", False), options.pop("if_revision", None))
        if value is not UNSET:
            fill_operand(request.by if kind == "increment" else request.value, value)
        return self._send(call, kind, request.context, options)

    async def get(
        self, name: str, default: object = UNSET, *, decimals: bool = False, **options: Unpack[ReadOptions]
    ) -> Any:
        """The value of the nearest variable of that name, or of a path in it such as `user.email`.

        Null is None. Absence is `default` or, if none is given, a VariableNotFoundError, which is a KeyError.
        A fraction is the nearest float, or with `decimals` a Decimal.
        """
        call = Call()
        call.read.names.append(name)
        page = await self._send(call, "read", call.read.context, options)
        if page.next_page_token:
            page = await self._whole(ReadRequest(names=[name]), options, page)
        if variables := page.variables:
            return decode(variables[0].value_json, decimals=decimals)
        if default is UNSET:
            raise VariableNotFoundError(name)
        return default

    async def read(
        self,
        *names: str,
        local_only: bool = False,
        include_descendants: bool = False,
        peek: bool = False,
        at_revision: int | None = None,
        offset: int = 0,
        limit: int = 0,
        **options: Unpack[ReadOptions],
    ) -> Snapshot:
        """One snapshot of these names or paths, or of every visible variable, however large.

        `local_only` does not look outward, and `include_descendants` adds the scopes below. `peek` neither renews
        the lifetime nor minds that the execution has ended. `offset` and `limit` slice one array; no limit is 0.
        """
        request = ReadRequest(
            names=names,
            local_only=local_only,
            include_descendants=include_descendants,
            peek=peek,
            at_revision=at_revision,
            offset=offset,
            limit=limit,
        )
        return await self._whole(request, options, await self._page(request, "", options))

    async def _page(self, request: ReadRequest, token: str, options: ReadOptions) -> ReadResponse:
        call = Call(read=request)
        call.read.page_token = token
        page: ReadResponse = await self._send(call, "read", call.read.context, options)
        return page

    async def _whole(self, request: ReadRequest, options: ReadOptions, first: ReadResponse) -> Snapshot:
        """The snapshot that starts with this page, or a newer one if writes have trimmed the history behind it."""
        for _ in range(0 if request.HasField("at_revision") else _READ_RESTARTS):
            try:
                return await self._follow(request, options, first)
            except HistoryTrimmedError:
                first = await self._page(request, "", options)
        return await self._follow(request, options, first)

    async def _follow(self, request: ReadRequest, options: ReadOptions, page: ReadResponse) -> Snapshot:
        snapshot = Snapshot([], [], page.revision, _replies.STATES.get(page.state))
        pieces: list[str] = []
        while True:
            snapshot.missing += page.missing
            for part in page.variables:
                pieces.append(part.value_json)
                if not part.continues:
                    snapshot.variables.append(Variable(part.name, "".join(pieces), tuple(part.scope), part.revision))
                    pieces.clear()
            if not page.next_page_token:
                return snapshot
            page = await self._page(request, page.next_page_token, options)
