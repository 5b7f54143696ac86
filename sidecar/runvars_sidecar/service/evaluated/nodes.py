"""Variable nodes: Define and CheckGraph.

A node that has defined its variable once keeps that value in the run's scope, under a hidden name made of the node
and the variable's name. It outlives an overwrite or a delete of the variable, so a later pass never evaluates again.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence

import msgspec

from runvars.v1 import evaluation_pb2
from runvars_sidecar.expressions.inputs import Source
from runvars_sidecar.model import graph, names, values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.names import Scope
from runvars_sidecar.service.call import Call, Runtime, Step
from runvars_sidecar.service.evaluated.requests import callers_inputs, check_total, source_of
from runvars_sidecar.service.evaluated.state import Reader
from runvars_sidecar.service.transaction import Plan, View, transact
from runvars_sidecar.service.writes import checked_value
from runvars_sidecar.store import commands, keys
from runvars_sidecar.store.commands import SET, Mutation, Outcome
from runvars_sidecar.store.wants import Want

_LONGEST_ERROR = 600
_ENTRY_BYTES = 24
"""What a row costs in a reply, besides its text."""


class _Memo(msgspec.Struct, omit_defaults=True):
    """A Define's result, stored as a JSON object. `revision` is there if this call did not make one."""

    values: list[tuple[int, str]] = []
    errors: list[tuple[int, str, str]] = []
    revision: int | None = None

    def plan(self, mutations: list[Mutation]) -> Plan:
        texts = [value for _, value in self.values] + [key + message for _, key, message in self.errors]
        reply_bytes = sum(len(text.encode()) + _ENTRY_BYTES for text in texts)
        return Plan(mutations, msgspec.json.encode(self).decode(), self.errors, self.revision is not None, reply_bytes)


async def define(runtime: Runtime, call: Call) -> None:
    """Run a variable node. A failed evaluation is an entry in the reply, and part of the revision."""
    request: evaluation_pb2.DefineRequest = call.request
    limits, name, per_row = runtime.limits, request.name, request.mode == evaluation_pb2.MODE_PER_ROW
    _check(call, limits)
    rows = list(request.rows) if per_row else request.rows[:1] or [evaluation_pb2.Row()]
    scopes = _row_scopes(call.scope, rows, limits) if per_row else []
    data = [values.compact(row.json, f"Row {i}", limits) if row.json else None for i, row in enumerate(rows)]
    callers = callers_inputs(request.context, limits)
    operand = source_of(request.value)
    source = operand if isinstance(operand, Source) else checked_value(SET, name, operand, limits)
    first_pass = keys.HIDDEN + "once" + msgspec.json.encode([call.node, name]).decode()

    async def compute(view: View) -> Plan:
        if not rows:
            await view.snapshot.open()
            return _Memo(revision=view.snapshot.revision).plan([])
        if not per_row and (earlier := (await view.read([Want((), first_pass)]))[0]) and earlier.value:
            return _Memo([(0, earlier.value)], revision=earlier.revision).plan([])
        outcomes: Sequence[str | Refusal]
        if isinstance(source, str):
            outcomes = [source] * len(rows)
        else:
            outcomes = await Reader(runtime, call, view, stored=True).outcomes(source, callers, data, scopes)
        memo = _Memo()
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, str):
                memo.values.append((index, outcome))
            else:
                memo.errors.append((index, rows[index].key, outcome.message[:_LONGEST_ERROR]))
        check_total((value for _, value in memo.values), limits)
        if per_row:
            writes = [(scopes[index], name, value) for index, value in memo.values]
        else:
            writes = [((), each, value) for _, value in memo.values for each in (name, first_pass)]
        return memo.plan([commands.mutation(SET, *write, True, None) for write in writes])

    outcome, token = await transact(runtime, call, compute)
    _answer(call, outcome, token, scopes)


def _check(call: Call, limits: Limits) -> None:
    request = call.request
    if not call.node:
        raise Refusal(Reason.INVALID_REQUEST, "Define needs a node; give the variable node's id.")
    if request.mode not in evaluation_pb2.Mode.values():
        raise Refusal(Reason.INVALID_REQUEST, f"There is no mode {request.mode}; upgrade the sidecar.")
    names.check_name(request.name, limits)
    if len(request.rows) > limits.max_rows:
        raise limits.exceeded("max_rows", "The number of rows", len(request.rows))
    for row in request.rows:
        names.check_length(row.key, "row key", limits)


def _row_scopes(scope: Scope, rows: Sequence[evaluation_pb2.Row], limits: Limits) -> list[Scope]:
    for key, count in Counter(row.key for row in rows).items():
        if not key or count > 1:
            fault = f"Two rows have the key {quoted(key)}" if key else "A row has no key"
            raise Refusal(Reason.INVALID_REQUEST, f"{fault}; per row, each needs its own, which names its scope.")
    scopes = [(*scope, row.key) for row in rows]
    if scopes:
        names.check_scope(scopes[0], limits)
    return scopes


def _answer(call: Call, outcome: Outcome, token: str, scopes: Sequence[Scope]) -> None:
    _, revision, results, stored_memo, replayed = outcome
    memo = msgspec.json.decode(stored_memo, type=_Memo)
    per_row = call.request.mode == evaluation_pb2.MODE_PER_ROW
    response = evaluation_pb2.DefineResponse(
        replayed=replayed and bool(memo.values or memo.errors),
        overwrote_node=next((node for _, node, _ in results if node and node != call.node), ""),
        revision=revision if memo.revision is None else memo.revision,
        state_token=token,
    )
    for index, value in memo.values:
        if per_row:
            response.rows.add(index=index, value_json=value)
        else:
            response.value_json = value
    for index, key, message in memo.errors:
        response.errors.add(index=index, key=key, message=message)
    name = call.request.name
    steps: list[Step] = [("set", name, value, scopes[index] if per_row else ()) for index, value in memo.values]
    steps += [("row_error", name, "", scopes[index] if per_row else call.scope) for index, _, _ in memo.errors]
    call.steps = steps
    call.succeed(response, response.revision, response.replayed)


async def check_graph(runtime: Runtime, call: Call) -> None:
    """Judge a pipeline's graph, in a thread, since a large one would hold up the event loop."""
    nodes = ((node.id, node.defines) for node in call.request.nodes)
    edges = ((edge.source, edge.target) for edge in call.request.edges)
    verdict = await asyncio.to_thread(graph.check_graph, nodes, edges)
    response = evaluation_pb2.CheckGraphResponse(
        must_run_serially=bool(verdict.shared), duplicate_names=verdict.duplicate_names
    )
    for node, sources in verdict.shared.items():
        response.shared.add(node=node, sources=sources)
    call.succeed(response)
