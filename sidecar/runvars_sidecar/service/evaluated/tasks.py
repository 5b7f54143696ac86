"""RunTask: a set task, or the `output.as` and `export.as` of a task that the worker ran."""

import msgspec

from runvars.v1 import evaluation_pb2
from runvars_sidecar.expressions.inputs import Kind, Source
from runvars_sidecar.model import names, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.evaluated.requests import callers_inputs
from runvars_sidecar.service.evaluated.state import HIDDEN_NAMES, Reader
from runvars_sidecar.service.transaction import Plan, View, transact
from runvars_sidecar.store import commands
from runvars_sidecar.store.commands import SET


class _Memo(msgspec.Struct, omit_defaults=True):
    """A task's reply, stored as a JSON object of JSON texts. The output is left out if it is the result."""

    result: str
    context: str
    output: str = ""


async def run_task(runtime: Runtime, call: Call) -> None:
    """Evaluate `set`, then `output.as`, then `export.as`, and write all that they give as one revision."""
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
        reader = Reader(runtime, call, view, stored=True)
        inputs = await reader.inputs(list(sources.values()), callers, () if "export.as" in sources else ["context"])

        async def value_of(part: str) -> str:
            try:
                return (await reader.values([sources[part]], inputs))[0]
            except Refusal as refusal:
                refusal.message = f"In {part}: {refusal.message}"
                raise

        result = (
            await value_of("set") if "set" in sources else values.checked(request.result_json, "The result", limits)
        )
        variables = _variables(result, limits) if "set" in sources else {}
        call.steps = [("set", name, value) for name, value in variables.items()]
        inputs.jq_input = result
        inputs.variables = dict(sorted((inputs.variables | variables).items()))
        state = {"output": await value_of("output.as") if "output.as" in sources else result}
        inputs.jq_names |= state
        if "export.as" in sources:
            state["context"] = await value_of("export.as")

        writes = [(name, value, request.local) for name, value in variables.items()]
        writes += [(HIDDEN_NAMES[name], value, True) for name, value in state.items()]
        output, context = state["output"], (inputs.jq_names | state)["context"]
        return Plan(
            [commands.mutation(SET, call.scope, *write, None) for write in writes],
            msgspec.json.encode(_Memo(result, context, "" if output == result else output)).decode(),
            reply_bytes=sum(len(text.encode()) for text in (result, output, context)),
        )

    (_, revision, _, stored_memo, replayed), token = await transact(runtime, call, compute)
    memo = msgspec.json.decode(stored_memo, type=_Memo)
    if replayed and task == "set_json" and memo.result[0] == "{":
        call.steps = [("set", name, str(value, "utf-8")) for name, value in values.raw_members(memo.result).items()]
    response = evaluation_pb2.RunTaskResponse(
        result_json=memo.result,
        output_json=memo.output or memo.result,
        context_json=memo.context,
        replayed=replayed,
        revision=revision,
        state_token=token,
    )
    call.succeed(response, revision, replayed)


def _variables(result: str, limits: Limits) -> dict[str, str]:
    """The variables that a set task's result stands for."""
    if result[0] != "{":
        raise Refusal(Reason.INVALID_VALUE, f"set came out as {values.kind_of(result)}; it must give an object.")
    members = values.raw_members(result)
    if len(members) > limits.max_mutations:
        raise limits.exceeded("max_mutations", "The number of variables", len(members))
    for name in members:
        names.check_name(name, limits)
    return {name: str(value, "utf-8") for name, value in members.items()}
