"""RunTask: a set task, or the `output.as` and `export.as` of a task that the worker ran."""

from typing import Any

from runvars.v1 import evaluation_pb2
from runvars_sidecar.expressions.inputs import Kind, Source
from runvars_sidecar.model import json_check, json_tree, names, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import REPLY_BYTES, Limits, reply_too_large
from runvars_sidecar.model.operations import Where
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers.evaluated.requests import callers_inputs
from runvars_sidecar.service.handlers.evaluated.state import HIDDEN_NAMES, ViewEvaluator
from runvars_sidecar.service.handlers.transaction import Plan, transact
from runvars_sidecar.service.handlers.view import View
from runvars_sidecar.service.handlers.writes import prepared_set


async def run_task(runtime: Runtime, call: Call) -> None:
    """Evaluate `set`, then `output.as`, then `export.as`, and write all that they give as one revision.

    The memo is the task's result, `$output` and `$context`.
    """
    request: evaluation_pb2.RunTaskRequest = call.request
    limits, task = runtime.limits, request.WhichOneof("task")
    if not request.context.idempotency_key:
        message = "RunTask needs an idempotency key; give one that names this occurrence of the task."
        raise Refusal(Reason.INVALID_REQUEST, message)
    if task is None:
        raise Refusal(Reason.INVALID_REQUEST, "RunTask needs a task; give set_json or result_json.")
    callers = callers_inputs(request.context, limits)
    documents = {"set": request.set_json} if task == "set_json" else {}
    documents |= {"output.as": request.output_as_json} if request.output_as_json else {}
    documents |= {"export.as": request.export_as_json} if request.export_as_json else {}
    sources = {part: Source(Kind.JQ, text) for part, text in documents.items()}

    async def compute(view: View) -> Plan:
        evaluator = ViewEvaluator(runtime, call, view, stored=True)
        inputs = await evaluator.inputs(list(sources.values()), callers, () if "export.as" in sources else ["context"])

        async def value_of(part: str) -> str:
            try:
                return (await evaluator.values([sources[part]], inputs))[0]
            except Refusal as refusal:
                refusal.message = f"In {part}: {refusal.message}"
                raise

        if "set" in sources:
            result = await value_of("set")
            variables = _variables(result, limits)
        else:
            result, variables = values.checked(request.result_json.encode(), "The result", limits).decode(), {}
        call.steps = [("set", name, value) for name, value in variables.items()]
        inputs.jq_input = result
        inputs.variables = dict(sorted((inputs.variables | variables).items()))
        state = {"output": await value_of("output.as") if "output.as" in sources else result}
        inputs.jq_names |= state
        if "export.as" in sources:
            state["context"] = await value_of("export.as")

        where = Where.LOCAL if request.local else Where.NEAREST
        mutations = [prepared_set(name, value.encode(), where, limits) for name, value in variables.items()]
        for name, value in state.items():
            mutations.append(prepared_set(HIDDEN_NAMES[name], value.encode(), Where.LOCAL, limits))
        memo = [text.encode() for text in (result, state["output"], (inputs.jq_names | state)["context"])]
        _reply_fields(*memo)
        return Plan(mutations, memo)

    outcome, (result, output, context), token = await transact(runtime, call, compute)
    if outcome.replayed and task == "set_json" and result.startswith(b"{"):
        call.steps = [("set", name, bytes(value)) for name, value in json_tree.members_of(result).items()]
    response = evaluation_pb2.RunTaskResponse(
        **_reply_fields(result, output, context),
        replayed=outcome.replayed,
        revision=outcome.revision,
        state_token=token,
    )
    call.succeed(response, outcome.revision, outcome.replayed)


def _reply_fields(result: bytes, output: bytes, context: bytes) -> dict[str, Any]:
    """The reply's values. If they would not fit a message, one that repeats an earlier one is left out."""
    fields: dict[str, Any] = {"result_json": result, "output_json": output, "context_json": context}
    if len(result) + len(output) + len(context) <= REPLY_BYTES:
        return fields
    if output == result:
        del fields["output_json"]
    if context in (output, result):
        del fields["context_json"]
    if (size := sum(map(len, fields.values()))) > REPLY_BYTES:
        raise reply_too_large(size)
    return fields | {"context_is_result": context == result != output}


def _variables(result: str, limits: Limits) -> dict[str, str]:
    """The variables that a set task's result stands for."""
    if result[0] != "{":
        raise Refusal(Reason.INVALID_VALUE, f"set came out as {values.kind_of(result)}; it must give an object.")
    members = json_tree.members_of(json_check.compact(result.encode(), "The result", limits, unique_keys=True))
    if len(members) > limits.max_mutations:
        raise limits.exceeded("max_mutations", "The number of variables", len(members))
    for name in members:
        names.check_name(name, limits)
    return {name: str(value, "utf-8") for name, value in members.items()}
