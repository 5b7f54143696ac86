"""One span for each step of a call. This runs for every mutation, so it makes bytes and no SDK objects.

An `Apply` has a span for each mutation, and a `Define` or `RunTask` one for each variable that it writes or row that
fails (`row_error`). History keeps their ids, even if they were not sampled. In all but their names, spans follow
version 1.45.0 of the semantic conventions for a gRPC server, with `rpc.system.name`, `rpc.method` and
`rpc.status_code`. If the status is `UNAVAILABLE`, `UNKNOWN`, `DATA_LOSS`, `INTERNAL` or, except on a wait,
`DEADLINE_EXCEEDED`, the span is an error and has it in `error.type`.

`runvars.execution.id`, `runvars.scope`, `runvars.node`, `runvars.idempotency_key` and `runvars.authenticated_as` say
who called. `runvars.operation`, `runvars.variable.name` and `runvars.revision` say what was done, and `runvars.outcome`
is `ok`, `replayed`, `skipped` or a refusal's reason. If your variables' names come from data, make metrics from spans
by `runvars.operation` and not by their names.

Names are cut at 512 characters, and a scope at 64 segments. A path could name a secret's keys, so it is left out if the
call has a secret or is refused, and from a read of the past, of descendants or of a very large value. With
`--trace-values`, `runvars.variable.value` has the first 1,024 characters of the JSON, or a mask for a secret.
"""

import os
import re
import struct
from binascii import unhexlify
from collections.abc import Callable, Iterator, Sequence

from runvars_sidecar.model.names import Scope
from runvars_sidecar.model.span_ids import nth_span_id
from runvars_sidecar.telemetry import span_fields
from runvars_sidecar.telemetry.config import Sampling
from runvars_sidecar.telemetry.wire import Pieces

Trace = tuple[str, bytes]
"""The trace id and the call's span id as 48 hexadecimal digits, or "". Then, if it is sampled, its encoded context."""

Step = tuple[str, str, str | bytes] | tuple[str, str, str | bytes, Scope]
"""An operation, a variable's name with any path after dots, a value as JSON, and perhaps a scope of its own."""

_UNTRACED: Trace = ("", b"")
_NO_STEPS = (("", "", ""),)
_parse_parent = re.compile(
    r"(?:00|(?!00|ff)(?P<later>[0-9a-f]{2}))-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?(later)(?:-|\Z)|\Z)"
).match
_pack_times = struct.Struct("<BQBQ").pack

# Tags of Span's fields. Its flags say that it is known whether the parent is remote, and whether it is.
_TRACE_ID, _SPAN_ID, _PARENT_ID = "0a10", "1208", "2208"
_ROOT_FLAGS, _CHILD_FLAGS = "850100010000", "850100030000"
_START, _END = 0x39, 0x41
_ROOT = _ROOT_FLAGS + _TRACE_ID
_CHILD = _CHILD_FLAGS + _PARENT_ID


def _random_ids(size: int) -> Iterator[str]:
    while True:
        yield from os.urandom(size * 512).hex(" ", size).split()


class Tracer:
    """Gives each sampled span to `export` as an encoded Span. Use it from one thread."""

    def __init__(self, export: Callable[[bytes], None] | None, sampling: Sampling, trace_values: bool) -> None:
        self._export = export
        self._trace_values = trace_values
        self._follow_parent = sampling.follow_parent and export is not None
        # As in the SDK, a trace is kept if its id's low 64 bits are below a bound. Here they are compared as text.
        bound = round(sampling.ratio * 2**64) if export else 0
        self._bound = f"{bound:016x}" if bound < 2**64 else "g"
        self._span_ids = _random_ids(8)
        self._root_ids = _random_ids(24)
        self._kinds = Pieces(span_fields.kind_of_call, largest=512)
        self._executions = Pieces(span_fields.execution)
        self._revisions = Pieces(span_fields.revision)
        self._nodes = Pieces(span_fields.node)
        self._identities = Pieces(span_fields.identity)
        self._scopes = Pieces(span_fields.scope)
        self._names = Pieces(span_fields.name_and_variable, largest=512)

    def start(self, traceparent: str, tracestate: str) -> Trace:
        """Choose a call's ids and whether it is sampled. A malformed header counts as none."""
        if traceparent and _parse_parent(traceparent):
            trace_id, span_id = traceparent[3:35], next(self._span_ids)
            sampled = traceparent[54] in "13579bdf" if self._follow_parent else trace_id[16:] < self._bound
            if not sampled:
                return trace_id + span_id, b""
            context = unhexlify(f"{_CHILD}{traceparent[36:52]}{_TRACE_ID}{trace_id}{_SPAN_ID}{span_id}")
            return trace_id + span_id, span_fields.trace_state(tracestate) + context if tracestate else context
        if self._export is None:
            return _UNTRACED
        ids = next(self._root_ids)
        return ids, unhexlify(f"{_ROOT}{ids[:32]}{_SPAN_ID}{ids[32:]}") if ids[16:32] < self._bound else b""

    def finish(
        self,
        trace: Trace,
        started_ns: int,
        ended_ns: int,
        rpc: str,
        execution: str,
        node: str,
        scope: Scope,
        outcome: str,
        revision: int,
        steps: Sequence[Step],
        idempotency_key: str = "",
        identity: str = "",
    ) -> None:
        """Record a span for each step, or one if there is none. The times are `time.time_ns()`'s."""
        context = trace[1]
        if not context or (export := self._export) is None:
            return
        shared = _pack_times(_START, started_ns, _END, ended_ns) + self._executions[execution]
        if revision:
            shared += self._revisions[revision]
        if node:
            shared += self._nodes[node]
        if idempotency_key:  # Too seldom alike to cache.
            shared += span_fields.idempotency_key(idempotency_key)
        if identity:
            shared += self._identities[identity]
        position, is_replay = 0, outcome == "replayed"
        for step in steps or _NO_STEPS:
            if position:  # A context ends with the span id.
                context = context[:-8] + nth_span_id(trace[0][32:], position)
            position += 1  # noqa: SIM113 (enumerate is slow to start, and most calls have one step)
            fields = (
                context,
                shared,
                self._kinds[rpc, step[0], outcome],
                self._scopes[step[3] if len(step) == 4 else scope],
                self._names[step[0] or rpc, step[1], is_replay],
                span_fields.value(step[2]) if self._trace_values else b"",
            )
            export(b"".join(fields))
