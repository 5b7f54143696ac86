import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

import { RawJson, stringify, Template } from "runvars";

import { decode } from "#internal/json.js";

const seeded = (seed: number) => createHash("sha256").update(String(seed)).digest();

test("a number is read as the narrowest type that holds it exactly", () => {
  assert.deepEqual(decode("[9007199254740991,9007199254740993,-9007199254740992,0.1,1.10,1e300]"), [
    9007199254740991,
    9007199254740993n,
    -9007199254740992n,
    0.1,
    1.1,
    1e300,
  ]);
  for (const digits of ["0.1000000000000000000001", "1e-400", "9007199254740993.0"]) {
    assert.deepEqual(decode(digits), new RawJson(digits));
    assert.equal(stringify(decode(`{"n":${digits}}`)), `{"n":${digits}}`);
  }
});

test("every double and bigint comes back as it went in", () => {
  for (let seed = 0; seed < 5000; seed++) {
    const bytes = seeded(seed);
    const doubles = [bytes.readDoubleBE(), bytes.readInt32BE() / 1000, Number(bytes.readBigInt64BE()), -0];
    const value = [...doubles.filter(Number.isFinite), bytes.readBigUInt64BE(8) + 2n ** 53n];
    for (const item of [value, ...value]) assert.deepEqual(decode(stringify(item)), item);
  }
});

test("keys that mean something to JavaScript stay data", () => {
  for (const n of ["1", "9007199254740993"]) {
    const text = `{"__proto__":{"n":${n}},"isLosslessNumber":true,"toJSON":"x","constructor":null}`;
    assert.equal(stringify(decode(text)), text);
  }
});

test("what JSON can't hold is refused, however deep", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  const values = [
    NaN,
    Infinity,
    undefined,
    () => 1,
    Symbol(),
    new Date(),
    new Map(),
    Buffer.of(1),
    new Array(1),
    cycle,
  ];
  for (const value of [...values, new Template("{{ vars.x }}"), new RawJson('1,"admin":true'), new RawJson("")]) {
    assert.throws(() => stringify(value), { reason: "INVALID_VALUE" });
    assert.throws(() => stringify({ outer: [{ value }] }), { reason: "INVALID_VALUE" });
  }
});

test("nesting that would overflow the stack is refused", () => {
  assert.throws(() => stringify(JSON.parse("[".repeat(50_000) + "]".repeat(50_000))), { reason: "LIMIT_EXCEEDED" });
});

test("an object may come twice, from another realm or with no prototype", () => {
  const shared: unknown = runInNewContext("({ a: [1] })");
  assert.equal(stringify([shared, shared, Object.create(null)]), '[{"a":[1]},{"a":[1]},{}]');
});
