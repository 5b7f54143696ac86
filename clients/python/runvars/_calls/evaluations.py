"""Templates, waits, variable nodes and set tasks."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from runvars import _replies
from runvars._calls.handle import Handle
from runvars._encoding import encode_text
from runvars._options import EvaluationOptions, WriteOptions
from runvars._requests import checked_name, fill_operand
from runvars._results import Definition, Evaluation, Row, TaskResult
from runvars._rows import row_batches, row_keys
from runvars._values import UNSET, Expression, Text
from runvars._wait import WaitCall
from runvars.v1 import evaluation_pb2
from runvars.v1.pipeline_pb2 import Call


class EvaluationCalls(Handle):
    async def evaluate(self, value: object, *, peek: bool = False, **options: Unpack[EvaluationOptions]) -> Evaluation:
        """Compute a Template, Text, Expression or Jq on one snapshot. Nothing is stored.

        `peek` neither renews the lifetime nor minds that the execution has ended, and refuses to read a secret.
        """
        call = Call()
        call.evaluate.peek = peek
        fill_operand(call.evaluate.value, value)
        reply = await self._send(call, "evaluate", call.evaluate.context, options)
        return Evaluation(reply.value_json, reply.revision)

    async def render(self, text: str, **options: Unpack[EvaluationOptions]) -> str:
        """The text with its `{{ placeholders }}` filled in."""
        rendered: str = (await self.evaluate(Text(text), peek=False, **options)).value
        return rendered

    async def wait_until(self, expression: str | Expression, **options: Unpack[EvaluationOptions]) -> Evaluation:
        """Wait until an expression such as `vars.arrived >= 3` is true, and return its value at that revision.

        It misses no revision, outlasts broken connections and holds up no other call. `timeout` is for the whole
        wait, and by default there is none. If the run ends first, it raises ExecutionCompletedError or the like.
        """
        source = expression.source if isinstance(expression, Expression) else expression
        if not isinstance(source, str):
            raise TypeError(f"a wait's expression is a str or an Expression, not {type(source).__name__}")
        request = evaluation_pb2.WaitUntilRequest(expression=source)
        timeout, _ = self._fill_context(request.context, options)
        with contextlib.closing(WaitCall(self._transport, request, timeout)) as wait:
            return await self._transport.run_blocking(wait.until_met)

    async def define(
        self, name: str, value: object, rows: Iterable[Row] = (), **options: Unpack[WriteOptions]
    ) -> Definition[Row]:
        """Run this handle's node as a variable node that evaluates once, against the first row, for the whole run.

        A failed evaluation raises nothing: it is in `errors`, and no row passes.
        """
        arrived = list(rows)
        first = [evaluation_pb2.Row(json=encode_text(row)) for row in arrived[:1]]
        reply = await self._define(name, value, evaluation_pb2.MODE_ONCE, first, options)
        errors = _replies.row_errors(reply.errors)
        passed = [] if errors else arrived
        return Definition(
            passed, reply.value_json or None, [], errors, reply.replayed, reply.overwrote_node, reply.revision
        )

    async def define_per_row(
        self,
        name: str,
        value: object,
        rows: Iterable[Row],
        *,
        key: str | Callable[[Row], str | int],
        **options: Unpack[WriteOptions],
    ) -> Definition[Row]:
        """Run this handle's node as a variable node that evaluates for each row, in the scope that `key` names.

        `key` is the name of a field of each row, or a function of the row.

        A row that fails is in `errors` and does not stop the others. A long list goes in several calls that commit
        separately, so give an idempotency key if the step may run again.
        """
        arrived = list(rows)
        whole: Definition[Row] = Definition([], None, [], [], True, "", 0)
        callers_key = options.get("idempotency_key")
        for first, batch in row_batches(row_keys(arrived, key), arrived):
            options["idempotency_key"] = callers_key and f"{callers_key}/{first}"
            reply = await self._define(name, value, evaluation_pb2.MODE_PER_ROW, batch, options)
            whole.rows += [arrived[first + row.index] for row in reply.rows]
            whole.values_json += [row.value_json for row in reply.rows]
            whole.errors += _replies.row_errors(reply.errors, first)
            whole.replayed &= reply.replayed
            whole.overwrote_node = whole.overwrote_node or reply.overwrote_node
            whole.revision = max(whole.revision, reply.revision)
        return whole

    async def _define(
        self, name: str, value: object, mode: evaluation_pb2.Mode, rows: list[evaluation_pb2.Row], options: WriteOptions
    ) -> Any:
        call = Call(define=evaluation_pb2.DefineRequest(name=checked_name(name), mode=mode, rows=rows))
        fill_operand(call.define.value, value)
        return await self._send(call, "define", call.define.context, options)

    async def run_task(
        self,
        *,
        set: object = UNSET,
        result: object = UNSET,
        output_as: object = UNSET,
        export_as: object = UNSET,
        local: bool = False,
        **options: Unpack[WriteOptions],
    ) -> TaskResult:
        """Run a `set` task, or take the `result` of a task that the worker ran, and then `output.as` and `export.as`.

        In all but `result`, a string that is wholly `${ ... }` is jq. `idempotency_key` is required.
        """
        if (set is UNSET) == (result is UNSET):
            raise TypeError("run_task takes either set or result")
        call = Call()
        request = call.run_task
        request.local = local
        for field, part in (("set", set), ("result", result), ("output_as", output_as), ("export_as", export_as)):
            if part is not UNSET:
                setattr(request, f"{field}_json", encode_text(part))
        reply = await self._send(call, "run_task", request.context, options)
        # A large reply leaves out what it would repeat.
        output_json = reply.output_json or reply.result_json
        context_json = reply.context_json or (reply.result_json if reply.context_is_result else output_json)
        return TaskResult(reply.result_json, output_json, context_json, reply.revision, reply.replayed, reply.secret)
