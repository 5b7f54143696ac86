import { present, RunvarsError } from "./errors.js";
import * as wire from "./gen/runvars/v1/mutation.js";
import { decodeIfAny, type Json } from "./json.js";
import { operandOf, Template, Text } from "./operands.js";
import type { EvaluateOptions, KeyOptions, Place } from "./place.js";

/** A variable's name, or a template that gives it. */
export type Name = string | Template | Text;

export interface TargetOptions {
  /** Write in the handle's own scope, and not in the nearest one that holds the name. */
  local?: boolean;
  /** Write only if the variable last changed at this revision, or with 0 only if it is absent. */
  ifRevision?: number;
}

export interface WriteOptions extends TargetOptions, KeyOptions, EvaluateOptions {}

export type Operation = Lowercase<Exclude<keyof typeof wire.Operation, "UNSPECIFIED">>;

/** What `mutate` takes, and one step of `apply`. */
export interface Mutation extends TargetOptions {
  operation: Operation;
  name: Name;
  /** An increment may leave it out, and a delete must. */
  value?: unknown;
}

/** What one mutation did. */
export interface Result extends wire.Result {
  /** An increment's total, or the operand that was evaluated. A literal is not sent back. */
  value: Json | undefined;
}

export const OPERATIONS: Record<Operation, wire.Operation> = {
  set: wire.Operation.SET,
  increment: wire.Operation.INCREMENT,
  append: wire.Operation.APPEND,
  merge: wire.Operation.MERGE,
  delete: wire.Operation.DELETE,
};

/** Makes one mutation through its own RPC. */
export async function mutate(place: Place, mutation: Mutation, options: KeyOptions & EvaluateOptions): Promise<Result> {
  const { operation } = mutation;
  const { variable, value } = mutationOf(mutation);
  const context = place.context(options);
  const request = operation === "increment" ? { context, variable, by: value } : { context, variable, value };
  return resultOf((await place.call(operation, request, place.pipeline.patience(options))).result);
}

function targetOf(name: Name, { local = false, ifRevision }: TargetOptions): wire.Target {
  if (name instanceof Template) return { nameTemplate: name.template, local, ifRevision };
  if (name instanceof Text) return { nameTemplate: name.textTemplate, local, ifRevision };
  return { name, local, ifRevision };
}

export function mutationOf(mutation: Mutation): wire.Mutation {
  const { operation, name, value } = mutation;
  if (!Object.hasOwn(OPERATIONS, operation)) {
    throw new RunvarsError("INVALID_REQUEST", `An operation must be one of ${Object.keys(OPERATIONS).join(", ")}.`);
  }
  if (operation === "delete" && value !== undefined)
    throw new RunvarsError("INVALID_REQUEST", "A delete takes no value.");
  const needsValue = operation !== "increment" && operation !== "delete";
  return {
    operation: OPERATIONS[operation],
    variable: targetOf(name, mutation),
    value: needsValue || value !== undefined ? operandOf(value) : undefined,
  };
}

export function resultOf(result: wire.Result | undefined): Result {
  const { name, scope, revision, valueJson, length, existed, replayed } = present(result);
  return { name, scope, revision, valueJson, value: decodeIfAny(valueJson), length, existed, replayed };
}
