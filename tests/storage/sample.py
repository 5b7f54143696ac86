"""Makes the kept sample of a stored format: `python -m tests.storage.sample NUMBER`.

Run it once, when a format is new. A sample that has been released never changes.
"""

import base64
import json
import sys
import tempfile
from pathlib import Path

from tests.core.run import Run
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar

FOR_EVER = {"seconds": 3650 * 86400}
DEEP = ["rows", "\x00\x01\x02" + "s" * 70]
DEFINE = {"node": "pick", "name": "customer", "value": {"expression": "row.id"}}
TASK = {"set_json": '{"id":"${ uuid }"}', "export_as_json": '"${ {input: $input} }"', "idempotency_key": "task"}

LONG_TEXT = "".join(f"{n:05}" for n in range(4000))
RENDER = {"variable": {"name": "text"}, "value": {"template": "{{ vars.text }}!"}, "idempotency_key": "render"}
ORDER = {"lines": [{"n": n, "note": "x" * 200} for n in range(200)], "stock": {f"k{n}": n for n in range(600)}}
TAKE = [("take", "order.lines", "30")]
LARGE_NAMES = ["text", "list", "v199", "order"]


def write(stub):
    """Uses every kind of field. Returns what a later release must still honour."""
    run, done = Run(stub, "live"), Run(stub, "done")
    run.record("started", workflow="orders", workflow_input_json='{"user":3}', ttl=FOR_EVER)
    run.set("exact", '[9007199254740993,1.10,"é😀",{"z":null,"a":{}}]')
    run.set("list", json.dumps([*range(130), "x" * 9000]))
    run.append("list", json.dumps("y" * 9000))
    run.set("object", json.dumps({f"k{i}": i for i in range(130)}))
    run.merge("object", '{"k1":"changed","new":true}')
    run.increment("n", "0.5", idempotency_key="once", node="count", caller="worker")
    run.set("inner", "1", scope=DEEP, local=True)
    run.set("gone", "1", scope=["closed"], local=True)
    run.call("CloseScope", scope=["closed"])
    run.call("Define", rows=[{"json": '{"id":7}'}], **DEFINE)
    task = run.call("RunTask", **TASK)
    token = run.record("failed", reason="timeout").state_token
    done.increment("n")
    done.record("completed", keep_history=FOR_EVER)
    states = [run.read(include_descendants=True, at_revision=revision) for revision in range(14)]
    return {"token": token, "task": task.result_json, "states": states}


def write_large(stub):
    """Uses what format 2 added: trees of pieces, old values, kept results, the parts of large events, and nodes."""
    run = Run(stub, "large")
    run.record("started", ttl=FOR_EVER)
    run.set("text", json.dumps(LONG_TEXT))
    run.call("Set", **RENDER)
    run.apply(*[("set", f"v{n}", json.dumps(str(n) * 20)) for n in range(200)])
    run.apply(*[("append", "list", json.dumps(str(n) * 200)) for n in range(9)])
    run.apply(("set", "text", "0"), ("delete", "list"))
    run.set("order", json.dumps(ORDER))
    run.apply(("increment", "order.lines.-1.n"), ("delete", "order.stock.k7"), ("set", "order.a.b", "1"))
    run.apply(*TAKE, idempotency_key="take")
    return [run.read(*LARGE_NAMES, at_revision=revision) for revision in range(10)]


def _base64(data):
    return base64.b64encode(data).decode()


def dump(client):
    """Every key's contents, in a form that does not depend on Redis's own file format."""
    keys = {}
    for key in sorted(client.keys()):
        match kind := client.type(key).decode():
            case "hash":
                contents = [each for pair in sorted(client.hgetall(key).items()) for each in pair]
            case "zset":
                contents = [each for member in client.zrange(key, 0, -1) for each in (b"0", member)]
            case "list":
                contents = client.lrange(key, 0, -1)
            case _:
                contents = [client.get(key)]
        keys[key.decode()] = [kind, *map(_base64, contents)]
    return keys


def load(client, keys):
    for key, (kind, *contents) in keys.items():
        command = {"hash": "HSET", "zset": "ZADD", "list": "RPUSH", "string": "SET"}[kind]
        client.execute_command(command, key, *map(base64.b64decode, contents))
        client.expire(key, 3600)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as redis, Sidecar(folder, redis.url) as sidecar:
        sample = {"expected": write(sidecar.stub), "large": write_large(sidecar.stub), "keys": dump(redis.client)}
    Path(__file__).with_name(f"format-{int(sys.argv[1])}.json").write_text(json.dumps(sample) + "\n")
