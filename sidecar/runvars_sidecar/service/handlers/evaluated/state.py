"""Fetches the parts of an execution that an evaluation needs, and no more.

`$context` and `$output` are stored like variables, under the hidden names below.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Sequence
from typing import TypeVar

import msgspec

from runvars_sidecar.expressions.faults import suggestion
from runvars_sidecar.expressions.inputs import JQ_STATE, Inputs, Needs, Row, Source, rfc3339
from runvars_sidecar.model import names, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.executions import State
from runvars_sidecar.model.names import Scope
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers.view import View
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.reads.targets import Found, ReadTarget

T = TypeVar("T")

HIDDEN_NAMES = {"input": keys.WORKFLOW_INPUT, "context": keys.HIDDEN + "context", "output": keys.HIDDEN + "output"}

_MOST_PARTS = 8
"""With more parts of one variable than this, the whole is fetched."""

_MOST_NAMES_IN_A_ROW = 32
"""With more names than this, each row's scope is listed."""


class ViewEvaluator:
    """Evaluates on one view. `stored` says that the results will be kept, which allows UUIDs and the clock."""

    def __init__(self, runtime: Runtime, call: Call, view: View, *, stored: bool) -> None:
        self._evaluator = runtime.evaluator
        self._longest_name = runtime.limits.max_name_bytes
        self._call, self._view, self._stored = call, view, stored

    async def inputs(self, sources: Sequence[Source], callers: Inputs, also: Sequence[str] = ()) -> Inputs:
        """The caller's inputs, with what the sources need of the execution, and `also` these of JQ_STATE."""
        needs = await self._in_time(self._evaluator.needs(self._call.execution, sources))
        return await self._inputs(Needs.union([needs, Needs(state=frozenset(also))]) if also else needs, callers)

    async def values(self, sources: Sequence[Source], inputs: Inputs) -> list[str]:
        """Each source's value. Raises the first Refusal."""
        try:
            return await self._in_time(self._evaluator.evaluate(self._call.execution, sources, inputs))
        except Refusal as refusal:
            await self._suggest([refusal], self._call.scope)
            raise

    async def outcomes(
        self, source: Source, callers: Inputs, data: Sequence[str | None], scopes: Sequence[Scope]
    ) -> list[str | Refusal]:
        """The source's value or failure for each row's data. With `scopes`, a row also sees what its own one holds."""
        needs = await self._in_time(self._evaluator.needs(self._call.execution, [source]))
        inputs = await self._inputs(needs, callers)
        rows = [Row(each) for each in data]
        if scopes:
            await self._fill_rows(needs, rows, scopes)
        evaluation = self._evaluator.evaluate_rows(self._call.execution, source, inputs, rows, per_row=bool(scopes))
        outcomes = await self._in_time(evaluation)
        if failed := {index: each for index, each in enumerate(outcomes) if isinstance(each, Refusal)}:
            await self._suggest(list(failed.values()), scopes[min(failed)] if scopes else self._call.scope)
        return outcomes

    async def _in_time(self, work: Awaitable[T]) -> T:
        """Work for a caller who has given up would keep others waiting for a child."""
        deadline = self._call.deadline
        try:
            async with asyncio.timeout_at(deadline if deadline < math.inf else None):
                return await work
        except TimeoutError:
            raise Refusal(Reason.DEADLINE_EXCEEDED, "The call's time ran out during its evaluation.") from None

    async def _inputs(self, needs: Needs, callers: Inputs) -> Inputs:
        scope = self._call.scope
        state = {name: ReadTarget(scope, HIDDEN_NAMES[name]) for name in JQ_STATE if name in needs.state}
        targets = self._variable_targets(needs)
        found = await self._view.read([*state.values(), *targets])
        jq_names = {name: ((each and each.value) or b"null").decode() for name, each in zip(state, found, strict=False)}
        if needs.all_variables:
            variables = _texts(await self._view.visible(scope))
        else:
            variables = await self._assembled(targets, found[len(state) :])
        return msgspec.structs.replace(
            callers,
            variables=variables,
            built_ins=await self._built_ins(needs),
            jq_names=callers.jq_names | jq_names,
            now=time.time() if self._stored else None,
        )

    async def _assembled(self, targets: Sequence[ReadTarget], found: Sequence[Found | None]) -> dict[str, str]:
        """The variables, where an object of the parts that were fetched stands in for the whole."""
        variables: dict[str, str] = {}
        parts: dict[str, dict[str, str]] = {}
        incomplete = set()
        for target, each in zip(targets, found, strict=True):
            if each is None:
                continue
            if each.value is None:
                incomplete.add(target.name)
            elif target.path:
                parts.setdefault(target.name, {})[target.path[0]] = each.value.decode()
            else:
                variables[target.name] = each.value.decode()
        variables |= {name: values.object_of(members) for name, members in parts.items()}
        if incomplete:
            # Whether an absent part is null or an error, and what to suggest, depends on the rest of the value.
            whole = [ReadTarget(self._call.scope, name) for name in incomplete]
            variables |= await self._assembled(whole, await self._view.read(whole))
        return variables

    def _names(self, needs: Needs) -> dict[str, set[str | None]]:
        """The needed parts by name. What cannot be a variable's name, such as a hidden one, is simply not found."""
        steps: dict[str, set[str | None]] = {}
        for name, step in needs.variables:
            if len(name) <= self._longest_name and names.is_name(name):
                steps.setdefault(name, set()).add(step)
        return steps

    def _variable_targets(self, needs: Needs) -> list[ReadTarget]:
        targets = []
        for name, steps in self._names(needs).items():
            if None in steps or len(steps) > _MOST_PARTS:
                targets.append(ReadTarget(self._call.scope, name))
            else:
                targets += [ReadTarget(self._call.scope, name, (step,)) for step in steps if step is not None]
        return targets

    async def _built_ins(self, needs: Needs) -> dict[str, str]:
        """One that is not known yet is left out, so that using it fails."""
        known = {"runId": self._call.execution}
        if "workflow" in needs.state or "batchTimestamp" in needs.state:
            known["workflow"], started_us = await self._view.builtins()
            if self._stored or self._view.snapshot.state != State.ABSENT:
                known["batchTimestamp"] = rfc3339(started_us / 1e6)
        return {name: values.string(text) for name, text in known.items() if text and name in needs.state}

    async def _fill_rows(self, needs: Needs, rows: Sequence[Row], scopes: Sequence[Scope]) -> None:
        wanted = {name: name for name in self._names(needs)}
        if needs.all_variables or len(wanted) > _MOST_NAMES_IN_A_ROW:
            wanted = {}
            for row, held in zip(rows, await self._view.held_by(scopes), strict=True):
                row.variables = _texts(held)
        wanted |= {HIDDEN_NAMES[name]: name for name in ("context", "output") if name in needs.state}
        found = iter(
            await self._view.read([ReadTarget(each, name, local_only=True) for each in scopes for name in wanted])
        )
        for row in rows:
            for stored_as, name in wanted.items():
                if (each := next(found)) and each.value:
                    (row.variables if stored_as == name else row.jq_names)[name] = each.value.decode()

    async def _suggest(self, refusals: Sequence[Refusal], scope: Scope) -> None:
        """Add a near match to those that miss the first missing variable. Evaluations see too few names for that."""
        missing = next((each.metadata["variable"] for each in refusals if "variable" in each.metadata), None)
        if missing is None:
            return
        known = [name for name in await self._view.some_names(scope) if name != missing]
        advice = await asyncio.to_thread(suggestion, missing, known)
        for refusal in refusals:
            if refusal.metadata.get("variable") == missing:
                refusal.message += advice


def _texts(variables: dict[str, Found]) -> dict[str, str]:
    return {name: found.value.decode() for name, found in variables.items() if found.value}
