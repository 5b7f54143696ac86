"""What can be asked of an engine, in the sidecar's own process or in a child."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import msgspec

from runvars_sidecar.expressions.inputs import Inputs, Row, Source
from runvars_sidecar.model import json_check, json_tree, names, values
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits

ONE_ROW = (Row(),)

Outcome = str | Refusal
"""Compact JSON, or why there is none."""


class Engine(Protocol):
    limits: Limits

    def outcomes(self, source: Source, inputs: Inputs, rows: Sequence[Row]) -> Iterable[Outcome]:
        """The source's outcome in each row."""


class Run(msgspec.Struct, array_like=True, tag=True):
    """Asks for each source's value in each row: all rows of the first source, then of the next."""

    sources: tuple[Source, ...]
    inputs: Inputs
    rows: Sequence[Row] = ONE_ROW

    def outcomes(self, engine: Engine) -> Iterator[Outcome]:
        for source in self.sources:
            yield from engine.outcomes(source, self.inputs, self.rows)


class Task(msgspec.Struct, array_like=True, tag=True):
    """Asks for the values of a task's `parts`, each of which sees those before it.

    They are some of "set", "output.as" and "export.as", in that order. With no "set", the result is the inputs' `.`.
    """

    sources: tuple[Source, ...]
    inputs: Inputs
    parts: tuple[str, ...]

    def outcomes(self, engine: Engine) -> Iterator[Outcome]:
        inputs, output = self.inputs, self.inputs.jq_input
        for part, source in zip(self.parts, self.sources, strict=True):
            if part == "export.as":
                inputs = msgspec.structs.replace(inputs, jq_names=inputs.jq_names | {"output": output})
            try:
                (output_or_refusal,) = engine.outcomes(source, inputs, ONE_ROW)
                if isinstance(output_or_refusal, Refusal):
                    raise output_or_refusal
            except Refusal as refusal:
                yield Refusal(refusal.reason, f"In {part}: {refusal.message}", refusal.metadata)
                return
            yield (output := output_or_refusal)
            if part == "set" and len(self.parts) > 1:
                variables = dict(sorted((inputs.variables | variables_of(output, engine.limits)).items()))
                inputs = msgspec.structs.replace(inputs, jq_input=output, variables=variables)


Job = Run | Task


def variables_of(result: str, limits: Limits) -> dict[str, str]:
    """The variables that a set task's result stands for."""
    if result[0] != "{":
        raise Refusal(Reason.INVALID_VALUE, f"set came out as {values.kind_of(result)}; it must give an object.")
    members = json_tree.members_of(json_check.compact(result.encode(), "The result", limits, unique_keys=True))
    if len(members) > limits.max_mutations:
        raise limits.exceeded("max_mutations", "The number of variables", len(members))
    for name in members:
        names.check_name(name, limits)
    return {name: str(value, "utf-8") for name, value in members.items()}
