"""Reading variables."""

from typing import Any, Unpack

from runvars import _replies
from runvars._calls.handle import Handle
from runvars._decoding import decode, decode_mask
from runvars._options import ReadOptions
from runvars._requests import Path, checked_name, steps
from runvars._results import Snapshot, Variable
from runvars._values import UNSET
from runvars.errors import HistoryTrimmedError, VariableNotFoundError
from runvars.v1.pipeline_pb2 import Call
from runvars.v1.read_pb2 import ReadRequest, ReadResponse

_READ_RESTARTS = 4


class ReadCalls(Handle):
    async def get(
        self,
        name: str,
        default: object = UNSET,
        *,
        type: Any = None,
        decimals: bool = False,
        path: Path = (),
        local_only: bool = False,
        peek: bool = False,
        at_revision: int | None = None,
        offset: int = 0,
        limit: int = 0,
        **options: Unpack[ReadOptions],
    ) -> Any:
        """The value of the nearest variable of that name, or of a path in it such as `user.email`.

        Null is None. Absence is `default` or, if none is given, a VariableNotFoundError, which is a KeyError.
        A fraction is the nearest float, or with `decimals` a Decimal. With a `type`, such as `list[Order]`, the
        value is of that type or else DecodeError is raised. The other options are those of `read`.
        """
        found: Snapshot | ReadResponse
        if path != () or local_only or peek or at_revision is not None or offset or limit:
            found = await self.read(
                name,
                path=path,
                local_only=local_only,
                include_descendants=False,
                peek=peek,
                at_revision=at_revision,
                offset=offset,
                limit=limit,
                max_variables=0,
                after_child=None,
                **options,
            )
        else:  # The usual call is quicker without the copies that `read` makes.
            call = Call()
            call.read.names.append(checked_name(name))
            found = page = await self._send(call, "read", call.read.context, options)
            if page.next_page_token:
                found = await self._whole(ReadRequest(names=[name]), options, page)
        if variables := found.variables:
            if (variable := variables[0]).masked:
                return decode_mask(name, variable.value_json, type)
            return decode(variable.value_json, decimals=decimals, type=type)
        if default is UNSET:
            raise VariableNotFoundError(name)
        return default

    async def read(
        self,
        *names: str,
        path: Path = (),
        local_only: bool = False,
        include_descendants: bool = False,
        peek: bool = False,
        at_revision: int | None = None,
        offset: int = 0,
        limit: int = 0,
        max_variables: int = 0,
        after_child: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Snapshot:
        """One snapshot of these names or paths, or of every visible variable, however large.

        `path` adds exact steps to each name, for keys that hold dots. `local_only` does not look outward, and
        `include_descendants` adds the scopes below. `peek` neither renews the lifetime nor minds that the execution
        has ended. `offset`, from the end if negative, and `limit` slice one array; no limit is 0.

        To walk a large tree in parts, `max_variables` ends the read early, which `truncated` then says, and
        `after_child` gives only the descendants in the child scopes that sort after that one, or with "" in all.

        With `peek`, `at_revision` or a read-only token, a secret is `masked` and its value is the string "[secret]".
        """
        request = ReadRequest(
            names=map(checked_name, names),
            path=steps(path),
            local_only=local_only,
            include_descendants=include_descendants,
            peek=peek,
            at_revision=at_revision,
            offset=offset,
            limit=limit,
            max_variables=max_variables,
            after_child=after_child,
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
            snapshot.missing_revisions += page.missing_revisions
            for part in page.variables:
                pieces.append(part.value_json)
                if not part.continues:
                    text = "".join(pieces)
                    snapshot.variables.append(Variable(part.name, text, tuple(part.scope), part.revision, part.masked))
                    pieces.clear()
            if not page.next_page_token:
                snapshot.truncated = page.truncated
                return snapshot
            page = await self._page(request, page.next_page_token, options)
