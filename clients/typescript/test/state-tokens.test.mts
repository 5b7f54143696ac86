import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";

import type { Execution } from "runvars";

import { ReadResponse } from "#internal/gen/runvars/v1/read.js";

import { counted, range, scripted } from "./scripted-sidecar.mjs";

/** A client that has seen the token `a.1` of the execution `run`. */
async function afterOneWrite(t: TestContext) {
  const { client, run, nextStream, nextWatch } = await scripted(t);
  const first = run.increment("n");
  const stream = (await nextStream()).accept();
  await stream.calls(1);
  stream.reply(counted({ sequence: 1 }, "a.1"));
  await first;

  /** Makes a write whose reply has the given token, and gives the two tokens that it carried. */
  const carried = async (handle: Execution, replied = "") => {
    const total = handle.increment("n");
    const [call] = await stream.calls(1);
    assert.ok(call);
    stream.reply(counted(call, replied));
    await total;
    return [call.increment?.context?.stateToken, call.increment?.context?.rememberedToken];
  };
  return { client, run, stream, nextWatch, carried };
}

test("every handle's calls carry the newest token that the client has seen, once", async (t) => {
  const { client, run, carried } = await afterOneWrite(t);
  assert.deepEqual(await carried(run, "b.2"), ["a.1", ""]);
  assert.deepEqual(await carried(client.execution("run"), "b.3"), ["", "b.2"]);
  assert.deepEqual(await carried(run), ["b.2", "b.3"]);
  assert.deepEqual(await carried(client.execution("other")), ["", ""]);
});

test("a token that came from another process is remembered once a reply vouches for it", async (t) => {
  const { client, carried } = await afterOneWrite(t);
  await carried(client.execution("other", "c.1"), "c.2");
  assert.deepEqual(await carried(client.execution("other")), ["", "c.2"]);
});

test("a peek and a watch carry the remembered token, and do not replace it", async (t) => {
  const { client, stream, nextWatch, carried } = await afterOneWrite(t);
  const peek = client.execution("run").read([], { peek: true });
  assert.equal((await stream.calls(1))[0]?.read?.context?.rememberedToken, "a.1");
  stream.reply({ sequence: 2, read: { ...ReadResponse.decode(new Uint8Array()), stateToken: "a.2" } });
  await peek;
  const opening = client.execution("run").watch();
  const watch = await nextWatch();
  assert.equal(watch.request.rememberedToken, "a.1");
  watch.write({ events: [], revision: 3, stateToken: "a.3" });
  (await opening).close();
  assert.deepEqual(await carried(client.execution("run")), ["", "a.1"]);
});

test("a deletion carries the handle's token, and drops it and the remembered one", async (t) => {
  const { run, stream, carried } = await afterOneWrite(t);
  const deleted = run.deleteExecution();
  assert.deepEqual((await stream.calls(1))[0]?.deleteExecution, { execution: "run", stateToken: "a.1", scope: [] });
  stream.reply({ sequence: 2, deleteExecution: { existed: true } });
  await deleted;
  assert.deepEqual(await carried(run), ["", ""]);
});

test("only the 10,000 executions that were used most lately are remembered", async (t) => {
  const { client, stream, carried } = await afterOneWrite(t);
  await carried(client.execution("idle"), "b.1");
  await carried(client.execution("run"));
  const others = Promise.all(range(1, 9999).map((n) => client.execution(`other-${n}`).increment("n")));
  for (let left = 9999; left > 0;) {
    const calls = await stream.calls(1);
    stream.reply(...calls.map((call) => counted(call, "c.1")));
    left -= calls.length;
  }
  await others;
  assert.deepEqual(await carried(client.execution("run")), ["", "a.1"]);
  assert.deepEqual(await carried(client.execution("idle")), ["", ""]);
});
