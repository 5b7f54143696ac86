/** Variable nodes, which are evaluated once or for each row. */
import { encode } from "./encode.js";
import { type DefineRequest, Mode, type Row, type RowError } from "./gen/runvars/v1/evaluation.js";
import { RunvarsError } from "./errors.js";
import { decode, decodeIfAny, type Json } from "./json.js";
import { operandOf } from "./operands.js";
import type { EvaluateOptions, KeyOptions, Place } from "./place.js";
import { printable } from "./printable.js";
import { FRAME_BYTES } from "./transport/frames.js";

export interface DefineOptions extends KeyOptions, EvaluateOptions {}

export interface PerRowOptions<R> extends DefineOptions {
  /** Names a row's scope. Keys must be unique. */
  key: (row: R, index: number) => string;
}

interface Defined<R> {
  /** The node's out port: the rows that passed, unchanged and in order. */
  rows: R[];
  /** Its error port. An index is the row's place among all that were given. */
  errors: RowError[];
  /** Whether all of this is the result of earlier passes or calls. */
  replayed: boolean;
  /** The other node whose value this replaced, or the empty string. */
  overwroteNode: string;
  revision: number;
}

export interface DefinedOnce<R> extends Defined<R> {
  /** Undefined if the evaluation failed, and then no row passes. */
  value: Json | undefined;
  /** Its exact text, or the empty string. */
  valueJson: string;
}

export interface DefinedPerRow<R> extends Defined<R> {
  /** The value of each row in `rows`. */
  values: Json[];
  /** Their exact texts. */
  valuesJson: string[];
}

const ROWS_IN_A_CALL = 1000;

export async function defineOnce<R>(
  place: Place,
  name: string,
  value: unknown,
  rows: readonly R[],
  options: DefineOptions,
): Promise<DefinedOnce<R>> {
  const first = rows.slice(0, 1).map((row) => ({ key: "", json: encode(row) }));
  const request = { context: place.context(options), name, value: operandOf(value), mode: Mode.ONCE, rows: first };
  const reply = await place.call("define", request, place.pipeline.deadline(options));
  const { valueJson, errors, replayed, overwroteNode, revision } = reply;
  const passed = errors.length > 0 ? [] : [...rows];
  return printable({
    value: decodeIfAny(valueJson),
    valueJson,
    rows: passed,
    errors,
    replayed,
    overwroteNode,
    revision,
  });
}

export async function definePerRow<R>(
  place: Place,
  name: string,
  value: unknown,
  rows: readonly R[],
  options: PerRowOptions<R>,
): Promise<DefinedPerRow<R>> {
  place.pipeline.admit(options);
  const given = [...rows];
  const operand = operandOf(value);
  const all: DefinedPerRow<R> = {
    rows: [],
    values: [],
    valuesJson: [],
    errors: [],
    replayed: true,
    overwroteNode: "",
    revision: 0,
  };
  let start = 0;
  for (const batch of batches(given, options.key)) {
    const idempotencyKey = options.idempotencyKey && `${options.idempotencyKey}/${start}`;
    const context = place.context({ ...options, idempotencyKey });
    const request: DefineRequest = { context, name, value: operand, mode: Mode.PER_ROW, rows: batch };
    const reply = await place.call("define", request, place.pipeline.nextDeadline(options));
    for (const { index, valueJson } of reply.rows) {
      all.rows.push(given[start + index] as R);
      all.values.push(decode(valueJson));
      all.valuesJson.push(valueJson);
    }
    for (const error of reply.errors) all.errors.push({ ...error, index: start + error.index });
    all.replayed &&= reply.replayed;
    all.overwroteNode ||= reply.overwroteNode;
    all.revision = Math.max(all.revision, reply.revision);
    start += batch.length;
  }
  return printable(all);
}

/** Encodes every row before any is sent, so that a bad one leaves nothing half defined. */
function batches<R>(rows: R[], keyOf: PerRowOptions<R>["key"]): Row[][] {
  let batch: Row[] = [];
  let bytes = 0;
  const all = [batch];
  const keys = new Set<string>();
  for (const [index, row] of rows.entries()) {
    const key = keyOf(row, index);
    // The sidecar checks this too, but sees only one batch at a time.
    if (typeof key !== "string" || key === "" || keys.has(key)) {
      throw new RunvarsError("INVALID_REQUEST", `Row ${index} needs a key: non-empty text that no other row has.`);
    }
    keys.add(key);
    const json = encode(row);
    const size = Buffer.byteLength(key) + Buffer.byteLength(json);
    if (batch.length === ROWS_IN_A_CALL || (batch.length > 0 && bytes + size > FRAME_BYTES)) {
      all.push((batch = []));
      bytes = 0;
    }
    batch.push({ key, json });
    bytes += size;
  }
  return all;
}
