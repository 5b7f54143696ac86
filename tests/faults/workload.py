"""Mixed work from several clients on one execution after another, with every call recorded."""

import asyncio
import collections
import contextlib
import itertools
import random
import time
from dataclasses import dataclass, field

import grpc
from google.protobuf.message_factory import GetMessageClass

import runvars
from runvars import Expression, Jq, Mutation, Text
from tests.harness.stub import SERVICE, Refused

CALLS_PER_CALLER = 60
CALLERS_PER_HANDLE = 3
IN_A_BATCH = 3
KINDS = {
    "increment": 25,
    "append": 15,
    "set": 12,
    "compare_and_set": 6,
    "merge": 12,
    "delete": 3,
    "apply": 12,
    "read_and_write": 3,
    "count": 6,
    "count_in_a_child": 2,
    "increment_at_path": 6,
    "set_at_path": 6,
    "delete_at_path": 2,
    "extend": 6,
    "take": 6,
    "take_last": 2,
    "trim": 1,
    "read": 8,
}
ENDINGS = ["LIFECYCLE_COMPLETED"] * 3 + ["LIFECYCLE_PAUSED"]
LARGE_EVERY = 7
FILLER = random.Random(0).randbytes(4000).hex()
NOT_APPLIED = {"STORE_FULL", "STORE_UNAVAILABLE", "OVERLOADED"}


@dataclass
class Record:
    """What happened to one execution. `calls` are in the checker's form."""

    execution: str
    began: int = field(default_factory=time.monotonic_ns)
    ended: int = 0
    calls: list = field(default_factory=list)
    errors: collections.Counter = field(default_factory=collections.Counter)
    not_applied: list = field(default_factory=list)
    events: list = field(default_factory=list)


class Workload:
    """Each execution is shared by every client, and by a stock stub that never retries.

    Once `is_going` is false, an execution makes no more calls than it needs to be checked and ended.
    """

    def __init__(self, addresses, rng):
        self.is_going = True
        self.live_executions = set()
        self._rng = rng
        self.clients = [runvars.AsyncClient(address, timeout=150) for address in addresses]
        self._channel = grpc.aio.insecure_channel(addresses[0], [("grpc.max_reconnect_backoff_ms", 200)])
        self._numbers = itertools.count()

    async def close(self):
        await asyncio.gather(self._channel.close(), *(client.close() for client in self.clients))

    async def run_one(self):
        record = Record(f"faults-{next(self._numbers)}")
        handles = [client.execution(record.execution) for client in self.clients]
        ids = itertools.count(1)
        self.live_executions.add(record.execution)
        watch = await self._rng.choice(self.clients).execution(record.execution).watch(after_revision=0)
        watching = asyncio.create_task(self._watch(watch, record))
        callers = [self._call_often(record, handle, ids) for handle in handles * CALLERS_PER_HANDLE]
        stock_token, *_ = await asyncio.gather(self._call_stock(record, ids), *callers)
        # Each handle reads once more, so a state that any of them saw and Redis then lost is noticed.
        for handle in (*handles, self.clients[0].execution(record.execution, stock_token)):
            await self._call(record, handle, "read", next(ids), 0)
        # Some are left paused, so that all that they hold can be audited.
        end = {
            "lifecycle": self._rng.choice(ENDINGS),
            "keep_history": {"seconds": 60},
            "labels": {"run": record.execution},
        }
        while not watching.done():
            # A client would refuse to end a run that it knows to be lost, though the watch may have seen no loss.
            with contextlib.suppress(grpc.RpcError):
                await self._stock("RecordLifecycle", {"execution": record.execution, "idempotency_key": "end"}, **end)
            await asyncio.wait([watching], timeout=5)
        watching.result()
        self.live_executions.remove(record.execution)
        record.ended = time.monotonic_ns()
        return record

    @staticmethod
    async def _watch(watch, record):
        try:
            async with watch as events:
                async for event in events:
                    record.events.append((event.revision, event.node or "end"))
                    if event.lifecycle:
                        break
        except runvars.RunvarsError as error:
            record.errors[str(error.reason)] += 1

    async def _call_often(self, record, handle, ids):
        register_changed = 0
        for kind in self._rng.choices(list(KINDS), list(KINDS.values()), k=CALLS_PER_CALLER):
            # Evaluated writes that are sent together are committed as a batch, each computed from the one before.
            together = range(IN_A_BATCH if kind.startswith("count") else 1)
            call, *_ = await asyncio.gather(
                *[self._call(record, handle, kind, next(ids), register_changed) for _ in together]
            )
            if record.errors["STATE_LOST"] or not self.is_going:
                return
            if kind == "read" and "Saw" in call:
                register_changed = call["Saw"]["RegisterChanged"]
            elif kind in ("set", "compare_and_set"):
                register_changed = call.get("Revision", register_changed)

    async def _call(self, record, handle, kind, id_, if_revision):
        call = {"Kind": kind, "ID": id_, "IfRevision": if_revision, "Start": time.monotonic_ns(), "Outcome": "ok"}
        try:
            if kind == "read":
                call["Saw"] = _state_in(await handle.read())
            else:
                mutations = _mutations(kind, id_, if_revision)
                step = handle.node(str(id_))
                if len(mutations) == 1:
                    result = await step.mutate(*mutations)
                else:
                    result = (await step.apply(mutations, data=FILLER, idempotency_key="key" * (id_ % 2)))[-1]
                call |= {"Revision": result.revision, "Number": result.length or result.value or 0}
                if kind.startswith("take"):
                    call |= {"Number": result.length or 0, "Taken": _ids(result.value)}
        except runvars.RunvarsError as error:
            await self._record_error(record, call, str(error.reason))
        else:
            record.calls.append(call | {"End": time.monotonic_ns()})
        return call

    def _stock(self, rpc, context, **fields):
        method = SERVICE.methods_by_name[rpc]
        request, response = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
        call = self._channel.unary_unary(f"/{SERVICE.full_name}/{rpc}", request.SerializeToString, response.FromString)
        return call(request(context=context, **fields), wait_for_ready=True, timeout=60)

    async def _call_stock(self, record, ids):
        token = ""
        for _ in range(CALLS_PER_CALLER // 3):
            call = {"Kind": "increment", "ID": next(ids), "Start": time.monotonic_ns(), "Outcome": "ok"}
            context = {"execution": record.execution, "node": str(call["ID"]), "state_token": token}
            try:
                reply = await self._stock("Increment", context, variable={"name": "n"})
            except grpc.RpcError as error:
                reason = Refused(error).reason
                # gRPC's own statuses say nothing of whether the call arrived.
                is_grpc_status = reason in grpc.StatusCode.__members__
                await self._record_error(record, call, "OUTCOME_UNKNOWN" if is_grpc_status else reason)
                continue
            token, result = reply.state_token, reply.result
            record.calls.append(
                call | {"Revision": result.revision, "Number": int(result.value_json), "End": time.monotonic_ns()}
            )
        return token

    @staticmethod
    async def _record_error(record, call, reason):
        record.errors[reason] += 1
        if reason in NOT_APPLIED:
            record.not_applied.append(call["ID"])
        elif reason in ("REVISION_MISMATCH", "OUTCOME_UNKNOWN"):
            outcome = "mismatch" if reason == "REVISION_MISMATCH" else "unknown"
            record.calls.append(call | {"Outcome": outcome, "End": time.monotonic_ns()})
        if reason != "REVISION_MISMATCH":
            await asyncio.sleep(0.05)


def _value(id_):
    """Some ids are written with a large filler, which a read checks."""
    return id_ if id_ % LARGE_EVERY else [id_, FILLER[id_ % 100 :]]


def _id_of(value):
    id_ = value[0] if isinstance(value, list) else value
    assert not id_ or value == _value(id_)
    return id_


def _ids(values):
    return "".join(f"{_id_of(value)}," for value in values)


def _mutations(kind, id_, if_revision):
    match kind:
        case "increment":
            return [Mutation.increment("n")]
        case "read_and_write":
            # Each such text shares most of its pieces with the last.
            large = Mutation.set("rendered", Text('{{ data }}{{ VAR("n", 0) }}{{ data }}'))
            return [large, Mutation.set("n", Expression('VAR("n", 0) + 1'))]
        case "count":
            return [Mutation.set("n", Expression('VAR("n", 0) + 1'))]
        case "count_in_a_child":
            return [Mutation.set("n", Jq("${ [$data.n, 1] | add }"))]
        case "append":
            return [Mutation.append("list", _value(id_))]
        case "apply":
            return [Mutation.increment("n"), Mutation.append("list", _value(id_))]
        case "merge":
            return [Mutation.merge("object", {str(id_ % 3): _value(id_)})]
        case "delete":
            return [Mutation.delete("register")]
        case "increment_at_path":
            return [Mutation.increment("nested.stats.n")]
        case "set_at_path":
            return [Mutation.set(f"nested.slots.{id_ % 3}", _value(id_))]
        case "delete_at_path":
            return [Mutation.delete(f"nested.slots.{id_ % 3}")]
        case "extend":
            return [Mutation.extend("nested.queue", [_value(id_)] * 3)]
        case "take" | "take_last":
            return [Mutation.take("nested.queue", 2 if kind == "take" else -1)]
        case "trim":
            return [Mutation.trim("nested.queue", 4)]
    return [Mutation.set("register", _value(id_), if_revision=if_revision if kind == "compare_and_set" else None)]


def _state_in(snapshot):
    values = snapshot.to_dict()
    nested = values.get("nested", {})
    assert not values.get("rendered") or values["rendered"].removeprefix(FILLER).removesuffix(FILLER).isdigit()
    return {
        "Revision": snapshot.revision,
        "Counter": values.get("n", 0),
        "List": _ids(values.get("list", [])),
        "Length": len(values.get("list", [])),
        "Register": _id_of(values.get("register", 0)),
        "RegisterChanged": next((each.revision for each in snapshot.variables if each.name == "register"), 0),
        "Object": [_id_of(values.get("object", {}).get(str(key), 0)) for key in range(3)],
        "NestedCounter": nested.get("stats", {}).get("n", 0),
        "Slots": [_id_of(nested.get("slots", {}).get(str(key), 0)) for key in range(3)],
        "Queue": _ids(nested.get("queue", [])),
    }
