"""RunTask: a set task, or the `output.as` and `export.as` of a task that the worker ran."""

import contextlib
from collections.abc import Sequence
from typing import Any

import msgspec

from runvars.v1 import evaluation_pb2
from runvars_sidecar.expressions.inputs import Kind, Needs, Source
from runvars_sidecar.expressions.jobs import Job, Task, variables_of
from runvars_sidecar.model import json_tree, secrecy, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import REPLY_BYTES, reply_too_large
from runvars_sidecar.model.operations import Where
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.handlers.evaluated import requests
from runvars_sidecar.service.handlers.evaluated.batched import BatchedWrite
from runvars_sidecar.service.handlers.evaluated.state import ViewEvaluator
from runvars_sidecar.service.handlers.evaluated.taint import Taint
from runvars_sidecar.service.handlers.evaluated.transaction import Plan
from runvars_sidecar.service.handlers.evaluated.wanted import HIDDEN_NAMES
from runvars_sidecar.service.handlers.writes import make_secret, set_of_a_result
from runvars_sidecar.store.commands import Evaluation
from runvars_sidecar.store.outcomes import Written


def run_task(runtime: Runtime, call: Call) -> Work | None:
    """Evaluate `set`, then `output.as`, then `export.as`, and write all that they give as one revision."""
    request: evaluation_pb2.RunTaskRequest = call.request
    if not call.context.idempotency_key:
        message = "RunTask needs an idempotency key; give one that names this occurrence of the task."
        raise Refusal(Reason.INVALID_REQUEST, message)
    if request.WhichOneof("task") is None:
        raise Refusal(Reason.INVALID_REQUEST, "RunTask needs a task; give set_json or result_json.")
    task = _Task(runtime, call)
    return task.start(runtime.evaluator.needs_at_once(task.sources))


class _Task(BatchedWrite):
    """The memo is the task's result, `$output` and `$context`."""

    def __init__(self, runtime: Runtime, call: Call) -> None:
        sources, whole_state = requests.task_parts(call.request)
        self._parts = tuple(sources)
        self._secret_parts: set[str] = set()
        self._secret_names: set[str] | None = None
        """Those of `set` that are computed from a secret, unless it is not written out as an object."""
        inputs = requests.callers_inputs(call.context, runtime.limits)
        super().__init__(runtime, call, tuple(sources.values()), inputs, whole_state)

    def start(self, needs: Needs | None) -> Work | None:
        if "set" not in self._parts:
            try:
                result = values.checked(self.call.request.result_json.encode(), "The result", self.runtime.limits)
            except Refusal as refusal:
                self.fail(refusal, Evaluation())
                return None
            self.inputs.jq_input = result.decode()
        return super().start(needs)

    def job(self) -> Job:
        return Task(self.sources, self.inputs, self._parts)

    def targets(self) -> list[tuple[str, bool]] | None:
        request = self.call.request
        try:
            names = list(json_tree.members_of(request.set_json)) if "set" in self._parts else []
        except (msgspec.MsgspecError, RecursionError):
            return None
        return [(name, request.local) for name in names] if len(names) <= self.runtime.limits.max_mutations else None

    async def take_in(self, evaluator: ViewEvaluator, taint: Taint) -> None:
        # Each part sees what those before it gave.
        first = min(index for index, source in enumerate(self.sources) if source in taint.secrets)
        self._secret_parts = set(self._parts[first:])
        if "set" in self._secret_parts:
            with contextlib.suppress(msgspec.MsgspecError):
                members = json_tree.members_of(self.call.request.set_json)
                sources = {name: Source(Kind.JQ, str(text, "utf-8")) for name, text in members.items()}
                tainted = (await evaluator.taint(tuple(sources.values()))).secrets
                self._secret_names = {name for name, source in sources.items() if source in tainted}

    def _is_secret(self, name: str) -> bool:
        """Whether a variable that `set` gave is. One program may have made its name too."""
        context, document = self.call.context, self.call.request.set_json
        reads_a_secret = "set" in self._secret_parts
        sees_a_secret = reads_a_secret or (context.secret and context.jq.task_input_json)
        if sees_a_secret and not document.lstrip().startswith("{") and name not in document:
            raise secrecy.name_from_a_secret()
        return reads_a_secret and (self._secret_names is None or name in self._secret_names)

    def plan(self, values: list[str]) -> Plan:
        limits, given = self.runtime.limits, dict(zip(self._parts, values, strict=True))
        result = given.get("set", self.inputs.jq_input)
        variables = variables_of(result, limits) if "set" in given else {}
        may_be_secret = self._secret_parts or self.call.context.secret
        secret_names = set(filter(self._is_secret, variables)) if may_be_secret else set()
        self.call.steps = [("set", name, value) for name, value in variables.items()]
        state = {"output": given.get("output.as", result)}
        if "export.as" in given:
            state["context"] = given["export.as"]
        where = Where.LOCAL if self.call.request.local else Where.NEAREST
        mutations = [set_of_a_result(name, value, where, limits) for name, value in variables.items()]
        for name, value in state.items():
            mutations.append(set_of_a_result(HIDDEN_NAMES[name], value, Where.LOCAL, limits))
        if self._secret_parts:
            secret_names |= {HIDDEN_NAMES["context"]}
            secret_names |= {HIDDEN_NAMES["output"]} if self._secret_parts != {"export.as"} else set()
            make_secret(each for each in mutations if each.name in secret_names)
        memo = [text.encode() for text in (result, state["output"], (self.inputs.jq_names | state)["context"])]
        _reply_fields(*memo)  # For its refusal.
        return Plan(mutations, memo)

    def answer(self, outcome: Written, memo: Sequence[bytes], token: str) -> None:
        if outcome.replayed and "set" in self._parts and memo[0].startswith(b"{"):
            self.call.steps = [("set", name, bytes(value)) for name, value in json_tree.members_of(memo[0]).items()]
        if outcome.secrecy:
            self.call.mask_steps()
        response = evaluation_pb2.RunTaskResponse(
            **_reply_fields(*memo),
            replayed=outcome.replayed,
            revision=outcome.revision,
            state_token=token,
            secret=bool(outcome.secrecy),
        )
        self.call.succeed(response, outcome.revision, outcome.replayed)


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
