"""Copying an execution, to another id or to a file."""

import contextlib
from collections.abc import Mapping
from typing import Self

from runvars._calls.handle import Handle
from runvars._exporting import ExportCall
from runvars._files import Destination, Progress, report, writer_of
from runvars._forking import ForkCall
from runvars._requests import checked_id, checked_labels
from runvars._results import ExportResult
from runvars._settings import Duration
from runvars.v1.copy_pb2 import ExportRequest, ForkRequest


class CopyCalls(Handle):
    async def fork(
        self,
        new_id: str,
        *,
        at_revision: int | None = None,
        before_node: str | None = None,
        labels: Mapping[str, str] | None = None,
        progress: Progress | None = None,
        timeout: Duration | None = None,
    ) -> Self:
        """Make a new execution as this one is now, was at a revision, or was just before a node's first event.

        It has this one's variables, input, history and receipts, so a keyed step that was done by then is replayed.
        It appears whole or not at all, and `labels` are set over this one's. A handle with a scope is refused.
        `progress` gets the bytes copied so far, and about how many there are. `timeout` is for the whole fork.
        Without one, the client's bounds only the time in which there is no progress.
        """
        if at_revision is not None and before_node is not None:
            raise TypeError("fork takes at_revision or before_node, not both")
        request = ForkRequest(
            new_execution=checked_id(new_id),
            at_revision=at_revision,
            before_node=before_node,
            labels=checked_labels(labels),
        )
        self._fill_context(request.context, {})
        with contextlib.closing(ForkCall(self._transport, request, timeout)) as call:
            while True:
                reply = await self._transport.run_blocking(call.next_reply)
                await report(progress, reply.copied_bytes, reply.expected_bytes, self._transport)
                if reply.HasField("execution"):
                    return type(self)(self._transport, self._transport.new_session(new_id, reply.state_token))

    async def export(
        self, destination: Destination, *, include_secrets: bool = False, progress: Progress | None = None
    ) -> ExportResult:
        """Write one snapshot of the whole execution to a binary file, for `import_execution`. The file is left open.

        Secrets' values are left out, as the result then says, unless `include_secrets` puts them there in the clear.
        `progress` gets the bytes written so far, and about how many there are. The client's timeout bounds each wait
        for the sidecar. After an error the file is not whole, and an import would refuse it.
        """
        write, written = writer_of(destination, self._transport), 0
        request, left_out = ExportRequest(execution=self.id, include_secrets=include_secrets), False
        with contextlib.closing(ExportCall(self._transport, request)) as call:
            while (part := await self._transport.run_blocking(call.next_part)) is not None:
                await write(data := part.data)
                written += len(data)
                left_out |= part.secrets_left_out
                await report(progress, written, part.expected_bytes, self._transport)
        return ExportResult(left_out)
