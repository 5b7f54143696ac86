"""The simplest thing that behaves as an execution should."""

import decimal
import sys

from tests.harness.exact_json import Number, dump

ARITHMETIC = decimal.Context(prec=5000)


class ModelRefusal(Exception):
    pass


def total(a, b):
    result = ARITHMETIC.add(decimal.Decimal(a), decimal.Decimal(b))
    text = f"{result.copy_abs() if result == 0 else result:f}"
    if abs(float(text)) > sys.float_info.max or sum(map(str.isdigit, text)) > 700:
        raise ModelRefusal("NUMBER_OUT_OF_RANGE")
    return Number(text)


class Model:
    """`states[revision]` maps (scope, name) to (value, revision of its last change)."""

    def __init__(self):
        self.states = [{}]
        self.lifecycle_state = "RUNNING"

    @property
    def revision(self):
        return len(self.states) - 1

    @staticmethod
    def holder(state, scope, name, local):
        scopes = [scope] if local else [scope[:depth] for depth in range(len(scope), -1, -1)]
        return next((each for each in scopes if (each, name) in state), scopes[-1])

    def apply(self, scope, mutations):
        """Returns each mutation's (scope, existed, total, length)."""
        state, results = dict(self.states[-1]), []
        for operation, name, value, local, if_revision in mutations:
            key = self.holder(state, scope, name, local), name
            existed = key in state
            empty = {"increment": Number("0"), "append": [], "merge": {}}.get(operation)
            old, old_revision = state.pop(key, (empty, 0))
            if if_revision not in (None, old_revision):
                raise ModelRefusal("REVISION_MISMATCH")
            if empty is not None and type(old) is not type(empty):
                raise ModelRefusal("TYPE_MISMATCH")
            if operation == "increment":
                value = total(old, value)
            elif operation == "append":
                value = [*old, value]
            elif operation == "merge":
                value = old | value
            if operation != "delete":
                state[key] = value, self.revision + 1
            results.append(
                (key[0], existed, str(value) if operation == "increment" else "", operation == "append" and len(value))
            )
        self.states.append(state)
        return results

    def close(self, scope):
        self.states.append({key: held for key, held in self.states[-1].items() if key[0][: len(scope)] != scope})

    def record(self, event, if_state):
        """Returns whether the event was skipped."""
        if if_state and self.lifecycle_state not in if_state:
            return True
        self.states.append(self.states[-1])
        self.lifecycle_state = "RUNNING" if event == "RESUMED" else event
        return False

    def read(self, revision, scope, paths, local_only, descendants):
        """The variables as (scope, name, JSON, revision)."""
        state = self.states[revision]
        found = []
        for path in paths or sorted({name for _, name in state}):
            found += self._at(state, self.holder(state, scope, path.split(".")[0], local_only), path)
        for inner, name in sorted(state) if descendants else ():
            if len(inner) > len(scope) and inner[: len(scope)] == scope:
                for path in paths or [name]:
                    found += self._at(state, inner, path) if path.split(".")[0] == name else []
        return found

    @staticmethod
    def _at(state, scope, path):
        name, *steps = path.split(".")
        try:
            value, revision = state[scope, name]
            for step in steps:
                value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return []
        return [(scope, path, dump(value), revision)]
