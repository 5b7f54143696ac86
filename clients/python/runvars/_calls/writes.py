"""Writing variables."""

from collections.abc import Awaitable, Iterable
from decimal import Decimal
from typing import Any, Unpack

from runvars import _replies
from runvars._calls.handle import Handle
from runvars._decoding import decode, decoder_for
from runvars._mutations import Mutation, MutationOptions, Name, TargetOptions, elements, fill_target
from runvars._options import WriteOptions
from runvars._requests import fill_operand
from runvars._results import ClosedScope, Operation, Result
from runvars._values import UNSET
from runvars.errors import InvalidValueError
from runvars.v1.pipeline_pb2 import Call

_ONLY_IN_APPLY = {Operation.EXTEND, Operation.TAKE, Operation.TRIM}


class WriteCalls(Handle):
    async def set(self, name: Name, value: object, **options: Unpack[MutationOptions]) -> Result:
        """Replace or create a variable, or the part of one at a path such as `user.address.city`.

        A value is stored as it is; only a Template or the like is evaluated.
        """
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

    async def extend(self, name: Name, values: object, **options: Unpack[MutationOptions]) -> int:
        """Add each of the values to an array, which is created if absent, and return the array's length."""
        return (await self._apply_one(Operation.EXTEND, name, elements(values), options)).length

    async def take(
        self,
        name: Name,
        count: object = 1,
        *,
        decimals: bool = False,
        type: Any = None,
        **options: Unpack[MutationOptions],
    ) -> list[Any]:
        """Remove and return up to `count` elements from an array's front, or its back if negative. It never waits.

        `type` is that of one element. If one does not fit they are still removed, and the DecodeError has their text.
        """
        read = decoder_for(list[type], decimals) if type else None  # A type that can't work is told before the take.
        text = (await self._apply_one(Operation.TAKE, name, count, options)).value_json or "[]"
        taken: list[Any] = read(text) if read else decode(text, decimals=decimals)
        return taken

    async def trim(self, name: Name, keep: object, **options: Unpack[MutationOptions]) -> int:
        """Remove all but an array's last `keep` elements, and return the array's length."""
        return (await self._apply_one(Operation.TRIM, name, keep, options)).length

    async def merge(self, name: Name, value: object, **options: Unpack[MutationOptions]) -> Result:
        """Write the given keys into an object, which is created if absent. The merge is shallow."""
        return _replies.result((await self._mutate("merge", name, value, options)).result)

    async def delete(self, name: Name, **options: Unpack[MutationOptions]) -> bool:
        """Remove a variable, or a key or an element in one, and return whether there was one."""
        existed: bool = (await self._mutate("delete", name, UNSET, options)).result.existed
        return existed

    async def mutate(self, mutation: Mutation, **options: Unpack[WriteOptions]) -> Result:
        """Run one mutation of any kind, and return all that it did: its revision, whether it was a replay, and more."""
        if misplaced := TargetOptions.__optional_keys__ & options.keys():
            raise TypeError(f"give {min(misplaced)!r} to the Mutation")
        if mutation.operation in _ONLY_IN_APPLY:
            return (await self.apply([mutation], **options))[0]
        kind = mutation.operation.lower()
        if kind == "delete" and mutation.value is not UNSET:
            raise InvalidValueError("A delete takes no value.")
        target: MutationOptions = {"local": mutation.local, "if_revision": mutation.if_revision, "path": mutation.path}
        return _replies.result((await self._mutate(kind, mutation.name, mutation.value, {**target, **options})).result)

    async def apply(self, mutations: Iterable[Mutation], **options: Unpack[WriteOptions]) -> list[Result]:
        """Run mutations in order as one revision, all or nothing. Operands see the state before the call."""
        call = Call()
        for mutation in mutations:
            step = call.apply.mutations.add(operation=f"OPERATION_{mutation.operation}")
            fill_target(step.variable, mutation.name, mutation.local, mutation.if_revision, mutation.path)
            if mutation.value is not UNSET:
                fill_operand(step.value, mutation.value)
        reply = await self._send(call, "apply", call.apply.context, options)
        return [_replies.result(result) for result in reply.results]

    async def close_scope(self, **options: Unpack[WriteOptions]) -> ClosedScope:
        """Delete the variables of this handle's scope and of those below it."""
        call = Call()
        reply = await self._send(call, "close_scope", call.close_scope.context, options)
        return ClosedScope(reply.revision, reply.replayed)

    def _apply_one(self, operation: Operation, name: Name, value: object, options: Any) -> Awaitable[Result]:
        target = {option: options.pop(option) for option in TargetOptions.__optional_keys__ & options.keys()}
        return self.mutate(Mutation(operation, name, value, **target), **options)

    def _mutate(self, kind: str, name: Name, value: object, options: MutationOptions) -> Awaitable[Any]:
        call = Call()
        request = getattr(call, kind)
        if type(name) is str and not options:
            request.variable.name = name
        else:
            local, if_revision = options.pop("local", False), options.pop("if_revision", None)
            fill_target(request.variable, name, local, if_revision, options.pop("path", ()))
        if value is not UNSET:
            fill_operand(request.by if kind == "increment" else request.value, value)
        return self._send(call, kind, request.context, options)
