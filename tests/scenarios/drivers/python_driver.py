"""The scenario driver for Client, or with --asyncio for AsyncClient.

Steps are coroutines for both. Those of the blocking client never suspend, so `load`'s threads need no loop.
"""

import asyncio
import contextlib
import dataclasses
import functools
import inspect
import json
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

from opentelemetry import context, propagate
from python_load import finish, load

import runvars
from runvars import Expression, Jq, Lifecycle, Mutation, Operation, RawJson, Template, Text
from runvars._encoding import encode_text

ASYNCIO = "--asyncio" in sys.argv
OPERANDS = {
    "json": RawJson,
    "native": json.loads,
    "template": Template,
    "text": Text,
    "expression": Expression,
    "jq": lambda text: Jq(RawJson(text)),
}
MUTATIONS = ("set", "increment", "append", "merge", "delete")
METHODS = dict.fromkeys(MUTATIONS, "mutate") | {"import": "import_execution"}
ARRAY_CALLS = ("extend", "take", "trim")
READ_OPTIONS = "path local_only peek at_revision offset limit"
OPTIONS = "timeout_ms idempotency_key first_wins must_exist reason secret data_json task_input_json env bindings_json"
NUMBER_TYPES = {int: "integer", float: "float", Decimal: "exact"}
ABSENT = object()


class UsersError(Exception):
    pass


async def settled(result):
    """What either client's call gives."""
    if inspect.isasyncgen(result):
        return [item async for item in result]
    if inspect.isgenerator(result):
        return list(result)
    return await result if inspect.isawaitable(result) else result


def arguments(step, fields=""):
    """The step's options and these further fields, as the client's keyword arguments."""
    found = {}
    for field in f"{OPTIONS} {fields}".split() & step.keys():
        value = step[field]
        if field.endswith("_ms"):
            value = value / 1000
        elif field.endswith("_json"):
            value = RawJson(value) if isinstance(value, str) else {k: RawJson(v) for k, v in value.items()}
        found[field.removesuffix("_ms").removesuffix("_json")] = value
    return found


def operand(step):
    """The step's operand as a list, which is empty if it has none."""
    if "count" in step:
        return [step["count"]]
    return [OPERANDS[kind](source) for kind, source in step.get("value", {}).items()]


def default(step):
    """The step's default as a list, which is empty if it has none."""
    return [json.loads(step["default_json"])] if "default_json" in step else []


def mutation(step):
    name = Text(step["name_template"]) if "name_template" in step else step.get("name", "")
    return Mutation(Operation(step["op"].upper()), name, *operand(step), **target(step))


def target(step):
    return {field: step[field] for field in ("path", "local", "if_revision") if field in step}


def plain(value):
    """A result as the protocol writes it. The client's field names are the protocol's."""
    if not dataclasses.is_dataclass(value):
        return str(value)
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if "expires_in" in fields:
        fields["expires_in_ms"] = fields["expires_in"] // timedelta(milliseconds=1)
    return fields


def native(value):
    return {"native": encode_text(value), "type": NUMBER_TYPES.get(type(value))}


class Progress:
    """A progress callback that counts its calls."""

    calls = 0

    def __call__(self, done_bytes, expected_bytes):
        self.calls += 1


class Driver:
    def __init__(self):
        self.client = self.address = self.watching = self.watching_all = self.waiting = None
        self.executions = {}

    async def answer(self, step):
        token = context.attach(propagate.extract(step))
        try:
            return await self.perform(step)
        except runvars.RunvarsError as error:
            return {"error": {"reason": error.reason, "message": error.message, "metadata": error.metadata}}
        except Exception as error:
            return {"error": {"reason": "CLIENT", "message": repr(error)}}
        finally:
            context.detach(token)

    async def perform(self, step):
        return await settled(await getattr(self, METHODS.get(step["op"], step["op"]))(step))

    def handle(self, step):
        execution = step.get("execution", "")
        if execution not in self.executions or "state_token" in step:
            self.executions[execution] = self.client.execution(execution, step.get("state_token", ""))
        return self.executions[execution].scope(*step.get("scope", ())).node(step.get("node", ""))

    def prepare(self, step):
        """A function that makes the step's call. The usual ones are parsed once, so that `load` times the client."""
        handle, options = self.handle(step), arguments(step)
        if step["op"] in MUTATIONS + ARRAY_CALLS:
            change, method = mutation(step), getattr(handle, step["op"])
            return functools.partial(method, change.name, *operand(step), **options, **target(step))
        if step["op"] == "get":
            return functools.partial(handle.get, step["name"], None, **arguments(step, READ_OPTIONS))
        return lambda: self.perform(step)

    async def connect(self, step):
        if self.client:
            await settled(self.client.close())
        self.address, self.executions = step.get("address"), {}
        options = arguments(step, "address caller token_file tls tls_ca_file client_cert_file client_key_file")
        self.client = (runvars.AsyncClient if ASYNCIO else runvars.Client)(**options)

    async def close(self, step):
        return self.client.close()

    async def state_token(self, step):
        return {"state_token": self.handle(step).state_token}

    async def mutate(self, step):
        return self.handle(step).mutate(mutation(step), **arguments(step))

    async def apply(self, step):
        return {"results": await settled(self.handle(step).apply(map(mutation, step["mutations"]), **arguments(step)))}

    async def extend(self, step):
        return {"length": await settled(self.prepare(step)())}

    trim = extend

    async def take(self, step):
        return {"taken_json": encode_text(await settled(self.prepare(step)()))}

    async def get(self, step):
        options = arguments(step, f"decimals {READ_OPTIONS}")
        value = await settled(self.handle(step).get(step["name"], *default(step) or [ABSENT], **options))
        return {} if value is ABSENT else {"found": True} | native(value)

    async def update(self, step):
        def add_one(value):
            if step.get("fail"):
                raise UsersError
            return value | {field: value[field] + 1} if (field := step.get("field")) else value + 1

        options = arguments(step, "path local")
        return native(await settled(self.handle(step).update(step["name"], add_one, *default(step), **options)))

    async def total(self, step):
        options = arguments(step, "decimals")
        return native(await settled(self.handle(step).increment(step["name"], *operand(step), **options)))

    async def read(self, step):
        options = arguments(step, f"include_descendants after_child max_variables {READ_OPTIONS}")
        return self.handle(step).read(*step.get("names", ()), **options)

    async def close_scope(self, step):
        return self.handle(step).close_scope(**arguments(step))

    async def lifecycle(self, step):
        options = arguments(step, "ttl_ms keep_history_ms workflow input_json labels must_be_new if_state")
        return self.handle(step).record(Lifecycle(step["lifecycle"]), **options)

    async def get_execution(self, step):
        return self.handle(step).describe(**arguments(step, "with_input"))

    async def delete_execution(self, step):
        return {"existed": await settled(self.handle(step).delete_execution(**arguments(step)))}

    async def list_executions(self, step):
        return {"executions": await settled(self.client.executions(**arguments(step, "state workflow labels")))}

    async def run(self, step):
        running = self.client.run(step["execution"], **arguments(step, "workflow input_json labels keep_history_ms"))
        cancellation = asyncio.CancelledError if ASYNCIO else KeyboardInterrupt
        answer = {}
        try:
            async with contextlib.AsyncExitStack() as stack:
                run = await stack.enter_async_context(running) if ASYNCIO else stack.enter_context(running)
                answer["state_inside"] = (await settled(run.describe())).state
                await settled(run.increment("attempts"))
                if step.get("inside"):
                    await settled(run.record(Lifecycle(step["inside"]), "inside"))
                if step.get("delete"):
                    await settled(run.delete_execution())
                if step.get("fail"):
                    raise UsersError("s3cret")
                if step.get("cancel"):
                    raise cancellation("s3cret")
        except (UsersError, cancellation):
            answer["rethrown"] = True
        return answer

    async def evaluate(self, step):
        return self.handle(step).evaluate(*operand(step), **arguments(step, "peek"))

    async def wait_until(self, step):
        return self.handle(step).wait_until(step.get("expression", ""), **arguments(step))

    async def begin_wait(self, step):
        """On a thread of its own for both clients, since the driver's loop stands still between steps."""
        self.waiting = waiting = Future()
        answer = self.answer(step | {"op": "wait_until"})
        threading.Thread(target=lambda: waiting.set_result(asyncio.run(answer)), daemon=True).start()

    async def end_wait(self, step):
        return self.waiting.result()

    async def define(self, step):
        handle, given = self.handle(step), step.get("rows", ())
        rows = [RawJson(row["json"]) for row in given]
        keys = {id(row): entry.get("key", "") for row, entry in zip(rows, given, strict=True)}
        method, options = handle.define, arguments(step)
        if step.get("per_row"):
            method, options["key"] = handle.define_per_row, lambda row: keys[id(row)]
        definition = await settled(method(step["name"], *operand(step), rows, **options))
        return plain(definition) | {"passed": [keys[id(row)] for row in definition.rows], "rows": None}

    async def check_graph(self, step):
        nodes = {node["id"]: node.get("defines") for node in step["nodes"]}
        edges = [(edge["source"], edge["target"]) for edge in step["edges"]]
        check = await settled(self.client.check_graph(nodes, edges))
        return plain(check) | {"shared": [{"node": node, "sources": found} for node, found in check.shared.items()]}

    async def run_task(self, step):
        return self.handle(step).run_task(**arguments(step, "set_json result_json output_as_json export_as_json local"))

    def events(self, method, step):
        narrowing = dict(step.get("filter", {}))
        options = arguments(step, "after_revision before_revision newest_first max_changes")
        return settled(method(*narrowing.pop("names", ()), **narrowing, **options))

    async def history(self, step):
        return {"events": await self.events(self.handle(step).history, step)}

    async def watch(self, step):
        if self.watching:
            self.watching.close()
        self.watching = await self.events(self.handle(step).watch, step)

    async def next_event(self, step):
        event = await anext(self.watching, None) if ASYNCIO else next(self.watching, None)
        return {"event": event, "ended": event is None}

    async def watch_all(self, step):
        if self.watching_all:
            self.watching_all.close()
        self.watching_all = await settled(self.client.watch_all(**arguments(step, "cursor from_oldest")))
        return {"cursor": self.watching_all.cursor}

    async def next_feed_event(self, step):
        return {"event": await anext(self.watching_all) if ASYNCIO else next(self.watching_all)}

    def keep(self, copy, progress):
        self.executions[copy.id] = copy
        return {"execution": copy.id, "state_token": copy.state_token, "progress": progress.calls}

    async def fork(self, step):
        options, progress = arguments(step, "at_revision before_node labels"), Progress()
        copy = await settled(self.handle(step).fork(step.get("new_execution", ""), progress=progress, **options))
        return self.keep(copy, progress)

    async def export(self, step):
        options, progress = arguments(step, "include_secrets"), Progress()
        with open(step["file"], "wb") as file:  # noqa: ASYNC230 (nothing else runs on this loop)
            exported = await settled(self.handle(step).export(file, progress=progress, **options))
        return plain(exported) | {"progress": progress.calls}

    async def import_execution(self, step):
        options, progress = arguments(step, "check_only"), Progress()
        with open(step["file"], "rb") as file:  # noqa: ASYNC230 (nothing else runs on this loop)
            importing = self.client.import_execution(file, step.get("new_execution"), progress=progress, **options)
            return self.keep(await settled(importing), progress)

    async def diagnose(self, step):
        return {"findings": await settled(self.client.diagnose())}

    async def burst(self, step):
        steps, started = step["steps"], []
        if ASYNCIO:
            for each in steps:
                if each.get("delay_ms"):
                    await asyncio.sleep(each["delay_ms"] / 1000)
                started.append(asyncio.create_task(self.answer(each)))
            return {"answers": await asyncio.gather(*started), "in_order": True}
        with ThreadPoolExecutor(len(steps)) as pool:
            for each in steps:
                time.sleep(each.get("delay_ms", 0) / 1000)  # noqa: ASYNC251 (nothing else runs on this loop)
                started.append(pool.submit(finish, self.answer(each)))
        return {"answers": [future.result() for future in started]}

    async def load(self, step):
        return await load(step, self.prepare, self.address, ASYNCIO)


def main():
    driver = Driver()
    with asyncio.Runner() as runner:
        for line in sys.stdin.buffer:
            print(json.dumps(runner.run(driver.answer(json.loads(line))) or {}, default=plain), flush=True)


if __name__ == "__main__":
    main()
