import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { status } from "@grpc/grpc-js";
import type { RunvarsError } from "runvars";

import { ErrorReason } from "#internal/gen/runvars/v1/error.js";

import { counted, range, refused, scripted, sequences } from "./scripted-sidecar.mjs";

const overloaded = (sequence: number) => refused(sequence, ErrorReason.OVERLOADED, true);
/** Longer than the first backoff. On a slow machine a test that waits for it only proves less. */
const BACKOFF_MS = 100;

test("a pause lasts until each call on the stream has a reply, and holds up no other execution", async (t) => {
  const { client, run, nextStream } = await scripted(t);
  const totals = range(1, 2).map(() => run.increment("n"));
  const stream = (await nextStream()).accept();
  await stream.calls(2);
  stream.reply(overloaded(2));
  await sleep(BACKOFF_MS);
  assert.deepEqual(await stream.sentSoFar(client), []);
  totals.push(run.increment("n"));
  assert.deepEqual(await stream.sentSoFar(client), []);
  stream.reply(overloaded(1));
  for (const expected of [[1], [2, 5]]) {
    const calls = await stream.calls(expected.length);
    assert.deepEqual(sequences(calls), expected);
    assert.ok(calls.every((call) => call.resentAfterMs === 0));
    stream.reply(...calls.map((call) => counted(call)));
  }
  assert.deepEqual(await Promise.all(totals), [1, 2, 5]);
});

test("after a pause the limit starts at one, grows with each answer, and ends with the last", async (t) => {
  const { client, run, nextStream } = await scripted(t);
  const totals = Promise.all(range(1, 7).map(() => run.increment("n")));
  const stream = (await nextStream()).accept();
  stream.reply(...sequences(await stream.calls(7)).map(overloaded));
  for (const expected of [[1], [2, 3], [4, 5, 6, 7]]) {
    const calls = [...(await stream.calls(1)), ...(await stream.sentSoFar(client))];
    assert.deepEqual(sequences(calls), expected);
    stream.reply(...calls.map((call) => counted(call)));
  }
  await totals;
  const more = Promise.all(range(1, 20).map(() => run.increment("n")));
  stream.reply(...(await stream.calls(20)).map((call) => counted(call)));
  await more;
});

test("a new stream ends the pause, and gets every unanswered call in order", async (t) => {
  const { client, run, nextStream } = await scripted(t);
  const totals = range(1, 3).map(() => run.increment("n"));
  const broken = (await nextStream()).accept();
  await broken.calls(3);
  await broken.reply(overloaded(2)).sentSoFar(client);
  totals.push(run.increment("n"));
  broken.end(status.UNAVAILABLE);
  const stream = (await nextStream()).accept();
  const calls = await stream.calls(4);
  assert.deepEqual(sequences(calls), [1, 2, 3, 6]);
  assert.deepEqual(sequences(calls.filter((call) => call.resentAfterMs > 0)), [1, 3]);
  stream.reply(...calls.map((call) => counted(call)));
  await Promise.all(totals);
});

test("a call that is refused near its deadline ends with that refusal, and is not put in doubt", async (t) => {
  const { client, run, nextStream } = await scripted(t);
  const start = performance.now();
  const clock = t.mock.method(performance, "now", () => start);
  const failed = assert.rejects(run.increment("n", 1, { timeout: 20_000 }), { reason: "OVERLOADED" });
  const stream = (await nextStream()).accept();
  await stream.calls(1);
  clock.mock.mockImplementation(() => start + 19_800);
  stream.reply(overloaded(1));
  await failed;
  assert.deepEqual(await stream.sentSoFar(client), []);
});

test("a write in doubt gives the cause once, and never says that nothing was applied", async (t) => {
  const { run, nextStream } = await scripted(t);
  const failure = run.increment("n").catch((error: unknown) => error);
  const stream = (await nextStream()).accept();
  for (const reason of [ErrorReason.OUTCOME_UNKNOWN, ErrorReason.STORE_UNAVAILABLE]) {
    await stream.calls(1);
    stream.reply(refused(1, reason, true));
  }
  await stream.calls(1);
  stream.reply(refused(1, ErrorReason.DEADLINE_EXCEEDED));
  const { reason, message } = (await failure) as RunvarsError;
  assert.equal(reason, "OUTCOME_UNKNOWN");
  assert.equal(message.split("a scripted cause").length, 2);
  assert.doesNotMatch(message, /Nothing was applied/);
});

test("a call that a pause kept off the stream gets the pause's cause, and is not in doubt", async (t) => {
  const { client, run, nextStream } = await scripted(t);
  const first = run.increment("n");
  const stream = (await nextStream()).accept();
  await stream.calls(1);
  await stream.reply(refused(1, ErrorReason.OUTCOME_UNKNOWN, true)).calls(1);
  await assert.rejects(run.increment("n", 1, { timeout: 50 }), {
    reason: "STORE_UNAVAILABLE",
    metadata: { cause: "a scripted cause" },
  });
  assert.deepEqual(await stream.sentSoFar(client), []);
  stream.reply(counted({ sequence: 1 }));
  await first;
});
