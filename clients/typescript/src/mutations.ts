/** Writes to variables, one at a time or several as one revision. */
import { present, RunvarsError } from "./errors.js";
import * as wire from "./gen/runvars/v1/mutation.js";
import { decodeIfAny, type Json } from "./json.js";
import { operandOf, Template, Text } from "./operands.js";
import { type PathOptions, wirePath } from "./paths.js";
import type { EvaluateOptions, KeyOptions, Place } from "./place.js";
import { printable } from "./printable.js";
import type { Deadline } from "./transport/call.js";

/** A variable's name or a path such as `user.address.city`, or a template that gives one. */
export type Name = string | Template | Text;

export interface TargetOptions extends PathOptions {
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
  /** An increment or a take may leave it out to mean 1, and a delete must. */
  value?: unknown;
}

/** What one mutation did. */
export interface Result extends wire.Result {
  /** An increment's total, the elements that a take removed, or the operand that was evaluated. A literal is not sent back. */
  value: Json | undefined;
}

const OPERATIONS: Record<Operation, wire.Operation> = {
  set: wire.Operation.SET,
  increment: wire.Operation.INCREMENT,
  append: wire.Operation.APPEND,
  merge: wire.Operation.MERGE,
  delete: wire.Operation.DELETE,
  extend: wire.Operation.EXTEND,
  take: wire.Operation.TAKE,
  trim: wire.Operation.TRIM,
};

export function wireOperation(operation: Operation): wire.Operation {
  if (Object.hasOwn(OPERATIONS, operation)) return OPERATIONS[operation];
  const known = Object.keys(OPERATIONS).join(", ");
  throw new RunvarsError("INVALID_REQUEST", `${JSON.stringify(operation)} is not an operation; use one of ${known}.`);
}

/** Makes one mutation, through its own RPC if it has one. */
export async function mutate(
  place: Place,
  mutation: Mutation,
  options: KeyOptions & EvaluateOptions,
  deadline?: Deadline,
): Promise<Result> {
  const { operation } = mutation;
  if (operation === "extend" || operation === "take" || operation === "trim") {
    return present((await apply(place, [mutation], options, deadline))[0]);
  }
  const { variable, value } = mutationOf(mutation);
  const context = place.context(options);
  const request = operation === "increment" ? { context, variable, by: value } : { context, variable, value };
  return resultOf((await place.call(operation, request, deadline ?? place.pipeline.deadline(options))).result);
}

export async function apply(
  place: Place,
  mutations: readonly Mutation[],
  options: KeyOptions & EvaluateOptions,
  deadline?: Deadline,
): Promise<Result[]> {
  const request = { context: place.context(options), mutations: mutations.map(mutationOf) };
  return (await place.call("apply", request, deadline ?? place.pipeline.deadline(options))).results.map(resultOf);
}

function targetOf(name: Name, { local = false, ifRevision, path: steps }: TargetOptions): wire.Target {
  const path = wirePath(steps);
  if (name instanceof Template) return { nameTemplate: name.template, path, local, ifRevision };
  if (name instanceof Text) return { nameTemplate: name.textTemplate, path, local, ifRevision };
  return { name, path, local, ifRevision };
}

function mutationOf(mutation: Mutation): wire.Mutation {
  const { operation, name, value } = mutation;
  const code = wireOperation(operation);
  if (operation === "delete" && value !== undefined)
    throw new RunvarsError("INVALID_REQUEST", "A delete takes no value.");
  // To ignore it would store the value in plain view.
  if ("secret" in mutation && mutation.secret) {
    throw new RunvarsError(
      "INVALID_REQUEST",
      "`secret` is for the whole call. Move it from the mutation to the options.",
    );
  }
  const needsValue = operation !== "increment" && operation !== "take" && operation !== "delete";
  return {
    operation: code,
    variable: targetOf(name, mutation),
    value: needsValue || value !== undefined ? operandOf(value) : undefined,
  };
}

function resultOf(result: wire.Result | undefined): Result {
  const { name, path, scope, revision, valueJson, length, existed, replayed } = present(result);
  return printable({
    name,
    path,
    scope,
    revision,
    valueJson,
    value: decodeIfAny(valueJson),
    length,
    existed,
    replayed,
  });
}
