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
from runvars_sidecar.model import graph, names, secrecy, values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.names import Scope
from runvars_sidecar.model.operations import SET, Mutation, Where
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers import writes
from runvars_sidecar.service.handlers.evaluated.requests import callers_inputs, check_total, source_of
from runvars_sidecar.service.handlers.evaluated.state import ViewEvaluator
from runvars_sidecar.service.handlers.evaluated.transaction import Plan, Transaction
from runvars_sidecar.service.handlers.evaluated.view import View
from runvars_sidecar.store.commands import Evaluation
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.outcomes import Written
from runvars_sidecar.store.reads.targets import ReadTarget
from runvars_sidecar.telemetry.spans import Step

_LONGEST_ERROR = 600
_ENTRY_BYTES = 24
"""What a row costs in a reply, besides its text."""


class _Summary(msgspec.Struct, omit_defaults=True):
    """The first value of a Define's memo. The others are the values of the `rows` that got one.

    `revision` is there if this call did not make one.
    """

    rows: list[int] = []
    errors: list[tuple[int, str, str]] = []
    revision: int | None = None

    def plan(self, values: list[bytes], mutations: list[Mutation]) -> Plan:
        texts = values + [(key + message).encode() for _, key, message in self.errors]
        reply_bytes = sum(len(text) + _ENTRY_BYTES for text in texts)
        return Plan(
            mutations, [msgspec.json.encode(self), *values], reply_bytes, self.errors or None, self.revision is not None
        )


async def define(runtime: Runtime, call: Call) -> None:
    """Run a variable node. A failed evaluation is an entry in the reply, and part of the revision."""
    request: evaluation_pb2.DefineRequest = call.request
    limits, name, per_row = runtime.limits, request.name, request.mode == evaluation_pb2.MODE_PER_ROW
    _check(call, limits)
    rows = list(request.rows) if per_row else request.rows[:1] or [evaluation_pb2.Row()]
    row_keys = [row.key for row in rows]
    scopes = _row_scopes(call.scope, row_keys, limits) if per_row else []
    data = [values.compact(text, f"Row {i}", limits) if (text := row.json) else None for i, row in enumerate(rows)]
    callers = callers_inputs(request.context, limits)
    operand = source_of(request.value)
    try:
        source = operand if isinstance(operand, Source) else SET.checked(name, operand, limits).decode()
    except Refusal as refusal:
        if call.context.secret or not refusal.unquoted:
            raise
        _Definition(runtime, call, scopes).fail(refusal, Evaluation())
        return
    first_pass = keys.HIDDEN + "once" + msgspec.json.encode([call.node, name]).decode()

    async def compute(view: View) -> Plan:
        if not rows:
            await view.snapshot.open()
            return _Summary(revision=view.snapshot.revision).plan([], [])
        if not per_row and (replay := await _later_pass(view, name, first_pass)):
            return replay
        if isinstance(source, str):
            return plan_of([source] * len(rows), is_secret=False)
        evaluator = ViewEvaluator(runtime, call, view, stored=True)
        outcomes, taint = await evaluator.outcomes(source, callers, data, scopes)
        if not (taint.secrets or call.context.secret):
            await _hide_errors_of_secrets(view, name, source, outcomes, scopes)
        with taint.discreetly():
            return plan_of(outcomes, is_secret=bool(taint.secrets))

    def plan_of(outcomes: Sequence[str | Refusal], *, is_secret: bool) -> Plan:
        summary, mutations, where = _Summary(), [], Where.LOCAL if per_row else Where.RUN
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, Refusal):
                summary.errors.append((index, row_keys[index], outcome.message[:_LONGEST_ERROR]))
                continue
            summary.rows.append(index)
            mutations.append(writes.set_of_a_result(name, outcome, where, limits, row_keys[index] if per_row else ""))
        check_total(mutations, limits)
        if is_secret:
            writes.make_secret(mutations)
        remembered = [] if per_row else [msgspec.structs.replace(each, name=first_pass) for each in mutations]
        return summary.plan([each.value for each in mutations], mutations + remembered)

    await _Definition(runtime, call, scopes).commit_from_a_view(compute)


async def _later_pass(view: View, name: str, first_pass: str) -> Plan | None:
    """What a once-only node does if it has run before.

    If an import withheld its value, it takes the secret that has since been set in its place. Evaluating again could
    give another value than the run has used, such as a new UUID.
    """
    remembered = ReadTarget((), first_pass)
    try:
        (earlier,) = await view.read([remembered])
    except Refusal as refusal:
        if refusal.reason is not Reason.SECRET_WITHHELD:
            raise
    else:
        return _Summary([0], revision=earlier.revision).plan([earlier.value], []) if earlier and earlier.value else None
    await view.secrecy_of([remembered])  # For its guard.
    (given,) = await view.read([ReadTarget((), name)])
    if not (given and given.value and given.secrecy):
        lack = f"The value that this node gave {quoted(name)} is secret, and this run was imported without it."
        raise Refusal(Reason.SECRET_WITHHELD, f"{lack} Set that variable as a secret, or export with the secrets.")
    mutations = [Mutation(SET, first_pass, given.value, Where.RUN)]
    writes.make_secret(mutations)
    return _Summary([0]).plan([given.value], mutations)


async def _hide_errors_of_secrets(
    view: View, name: str, source: Source, outcomes: list[str | Refusal], scopes: Sequence[Scope]
) -> None:
    """History keeps a row's error, which may quote what the row would have written to a variable that is secret."""
    failed = {index: each for index, each in enumerate(outcomes) if isinstance(each, Refusal)}
    targets = [ReadTarget(scopes[index] if scopes else (), name, local_only=True) for index in failed]
    for (index, refusal), is_secret in zip(failed.items(), await view.secrecy_of(targets), strict=True):
        if is_secret:
            outcomes[index] = secrecy.without_details(refusal, (), [source.text])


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


def _row_scopes(scope: Scope, row_keys: Sequence[str], limits: Limits) -> list[Scope]:
    if not all(row_keys) or len(set(row_keys)) < len(row_keys):
        key = next(key for key, count in Counter(row_keys).items() if not key or count > 1)
        fault = f"Two rows have the key {quoted(key)}" if key else "A row has no key"
        raise Refusal(Reason.INVALID_REQUEST, f"{fault}; per row, each needs its own, which names its scope.")
    scopes = [(*scope, key) for key in row_keys]
    if scopes:
        names.check_scope(scopes[0], limits)
    return scopes


class _Definition(Transaction):
    def __init__(self, runtime: Runtime, call: Call, scopes: Sequence[Scope]) -> None:
        super().__init__(runtime, call)
        self._scopes = scopes

    def answer(self, outcome: Written, memo: Sequence[bytes], token: str) -> None:
        call, scopes, (first, *values) = self.call, self._scopes, memo
        summary = msgspec.json.decode(first, type=_Summary)
        name, per_row = call.request.name, call.request.mode == evaluation_pb2.MODE_PER_ROW
        earlier_nodes = (each.earlier_node for each in outcome.results if isinstance(each.earlier_node, str))
        response = evaluation_pb2.DefineResponse(
            replayed=outcome.replayed and bool(values or summary.errors),
            overwrote_node=next((node for node in earlier_nodes if node and node != call.node), ""),
            revision=outcome.revision if summary.revision is None else summary.revision,
            state_token=token,
        )
        steps: list[Step] = []
        for index, value in zip(summary.rows, values, strict=True):
            steps.append(("set", name, value, scopes[index] if per_row else ()))
            if per_row:
                response.rows.add(index=index, value_json=value)
            else:
                response.value_json = value.decode()
        for index, key, message in summary.errors:
            steps.append(("row_error", name, "", scopes[index] if per_row else call.scope))
            response.errors.add(index=index, key=key, message=message)
        call.steps = steps
        if outcome.secrecy:
            call.mask_steps()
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
