"""One execution over plain gRPC, with values as exact JSON text."""

import itertools
import json

import pytest

from tests.harness.stub import Refused

_keys = itertools.count()


class Caller:
    """Keywords that a method does not name go into the call's context."""

    def __init__(self, stub, execution):
        self.stub, self.execution = stub, execution

    def call(self, rpc, context=None, **fields):
        return self.stub.call(rpc, context={"execution": self.execution, **(context or {})}, **fields)

    def set(self, name, value, local=False, **context):
        """`value` is JSON text or an operand."""
        operand = {"json": value} if isinstance(value, str) else value
        return self.call("Set", context, variable={"name": name, "local": local}, value=operand).result

    def variables(self, **context):
        return {each.name: each.value_json for each in self.call("Read", context).variables}

    def evaluate(self, kind, source, **context):
        return self.call("Evaluate", context, value={kind: source}).value_json

    def jq(self, program, **context):
        return self.evaluate("jq_json", json.dumps(f"${{ {program} }}"), **context)

    def define(self, name, expression, rows=(), node="node", **context):
        """Once, or per row if `rows` is a dict by key."""
        per_row = isinstance(rows, dict)
        pairs = rows.items() if per_row else [("", row) for row in rows]
        return self.call(
            "Define",
            {"node": node, **context},
            name=name,
            value={"expression": expression} if isinstance(expression, str) else expression,
            mode="MODE_PER_ROW" if per_row else "MODE_ONCE",
            rows=[{"key": key, "json": json.dumps(row)} for key, row in pairs],
        )

    def task(self, local=False, context=None, **parts):
        """`parts` are set, result, output_as and export_as, as Python values."""
        fields = {f"{part}_json": json.dumps(value) for part, value in parts.items()}
        return self.call("RunTask", {"idempotency_key": f"k{next(_keys)}", **(context or {})}, local=local, **fields)

    def start(self, **fields):
        return self.call("RecordLifecycle", lifecycle="LIFECYCLE_STARTED", **fields)

    def events(self):
        return list(self.stub.GetHistory(execution=self.execution).events)


def refusal(call, *args, **keywords):
    """The refusal that the call must get."""
    with pytest.raises(Refused) as caught:
        call(*args, **keywords)
    return caught.value
