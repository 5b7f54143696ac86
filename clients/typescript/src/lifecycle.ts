/** Records and describes what happens to an execution as a whole. */
import { listOf } from "./arguments.js";
import { type Duration, milliseconds } from "./durations.js";
import { encodeIfAny } from "./encode.js";
import { present, RunvarsError } from "./errors.js";
import type { Duration as WireDuration } from "./gen/google/protobuf/duration.js";
import * as wire from "./gen/runvars/v1/execution.js";
import { decodeIfAny, type Json } from "./json.js";
import { type Labels, wireLabels } from "./labels.js";
import type { KeyOptions, Place } from "./place.js";
import { printable } from "./printable.js";
import type { WaitOptions } from "./transport/pipeline.js";

export type State = Exclude<keyof typeof wire.State, "UNSPECIFIED">;

export interface LifecycleOptions extends KeyOptions {
  /** Labels to set. The execution's others stay, and an empty value removes one. */
  labels?: Labels;
  /** The execution's lifetime from now on. */
  ttl?: Duration;
  /** How long its history and final variables stay after completion. */
  keepHistory?: Duration;
  /** Record the event only if the execution, which must exist, is in one of these states. Otherwise it is `skipped`. */
  ifState?: readonly State[];
}

export interface StartOptions extends LifecycleOptions {
  workflow?: string;
  /** What jq programs see as `$input`. */
  input?: unknown;
  /** Fail with EXECUTION_EXISTS when the execution exists. */
  mustBeNew?: boolean;
}

export type RunOptions = Omit<StartOptions, "ifState">;

/** One run of a workflow, or what is remembered of it. */
export interface ExecutionInfo {
  id: string;
  state: State;
  /** The reason given with the event that led to that state. */
  reason: string;
  workflow: string;
  revision: number;
  startedAt: Date | undefined;
  changedAt: Date | undefined;
  /** How long it lasts if unused or, once it has ended, how long its id is remembered. */
  expiresInMs: number;
  /** What counts toward its size limit. */
  sizeBytes: number;
  /** What its history takes besides that. */
  historyBytes: number;
  labels: Labels;
  /** What it is a copy of, if it was forked or imported. */
  origin: wire.Origin | undefined;
  /** In a listing: whether `labels` and `reason` are left out, since the sidecar can't decrypt them. */
  unreadable: boolean;
  /** Whether the lifecycle call that returned this repeated an idempotency key, and so changed nothing. */
  replayed: boolean;
  /** Whether that call's `ifState` did not hold, so that it changed nothing. */
  skipped: boolean;
}

export interface DescribeOptions extends WaitOptions {
  /** Also fetch the workflow's input. */
  withInput?: boolean;
}

export interface Description extends ExecutionInfo {
  /** With `withInput`: the workflow's input, if it has one that is still kept. */
  input: Json | undefined;
  /** Its exact text, or the empty string. */
  inputJson: string;
  /** Whether the input is secret, and `input` is only `"[secret]"`. */
  inputMasked: boolean;
}

export async function describe({ pipeline, execution }: Place, options: DescribeOptions): Promise<Description> {
  const request = { execution, withInput: options.withInput ?? false };
  const reply = await pipeline.call("getExecution", execution, request, pipeline.deadline(options));
  const { workflowInputJson: inputJson, inputMasked } = reply;
  return printable({ ...infoOf(reply.execution), input: decodeIfAny(inputJson), inputJson, inputMasked });
}

export async function record(place: Place, lifecycle: wire.Lifecycle, options: StartOptions): Promise<ExecutionInfo> {
  const request = {
    context: place.context({ ...options, reason: undefined }),
    lifecycle,
    reason: options.reason ?? "",
    ttl: wireDuration(options.ttl, "ttl"),
    keepHistory: wireDuration(options.keepHistory, "keepHistory"),
    workflow: options.workflow ?? "",
    workflowInputJson: encodeIfAny(options.input),
    mustBeNew: options.mustBeNew ?? false,
    ifState: wireStates(options.ifState),
    labels: wireLabels(options.labels),
  };
  const reply = await place.call("recordLifecycle", request, place.pipeline.deadline(options));
  return infoOf(reply.execution, reply);
}

/** Records the lifecycle around `work`. See `Execution.run`. */
export async function recordAround<T>(place: Place, work: () => T | Promise<T>, options: RunOptions): Promise<T> {
  if (place.scope.length > 0) {
    throw new RunvarsError(
      "INVALID_REQUEST",
      "`run` completes the whole execution, so call it on a handle with no scope.",
    );
  }
  const { timeout, signal } = options;
  const { state, replayed } = await record(place, wire.Lifecycle.STARTED, { ...options, ifState: undefined });
  // A replay shows the state at the first call, not the present one.
  if (replayed || state !== "RUNNING") {
    await record(place, wire.Lifecycle.RESUMED, { timeout, signal, ifState: ["PAUSED", "FAILED", "CANCELLED"] });
  }
  // Work that deletes the execution leaves no token. Nothing is recorded then, since the id may be a newer run's.
  let result: T;
  try {
    result = await work();
  } catch (error) {
    // The message may hold values. And the caller's error matters more than a failure to record it.
    const reason = error instanceof Error ? error.constructor.name : typeof error;
    const lifecycle = wasCancelled(signal) ? wire.Lifecycle.CANCELLED : wire.Lifecycle.FAILED;
    if (place.state.token) await record(place, lifecycle, { reason, timeout }).catch(() => undefined);
    throw error;
  }
  if (place.state.token) await record(place, wire.Lifecycle.COMPLETED, { timeout, ifState: ["RUNNING"] });
  return result;
}

/** Running out of time, as with `AbortSignal.timeout`, is a failure. */
function wasCancelled(signal: AbortSignal | undefined): boolean {
  if (!signal?.aborted) return false;
  return !(signal.reason instanceof DOMException && signal.reason.name === "TimeoutError");
}

export function stateOf(state: wire.State): State {
  return wire.State[state] as State;
}

export function wireState(state: State): wire.State {
  const number: unknown = wire.State[state];
  if (typeof number === "number" && number > 0) return wire.State[state];
  throw new RunvarsError("INVALID_REQUEST", `${JSON.stringify(state)} is not a state, such as "RUNNING".`);
}

function wireStates(states: readonly State[] | undefined): wire.State[] {
  if (states === undefined) return [];
  // The API takes an empty list for no condition, which is the opposite of what it says here.
  if (states.length === 0)
    throw new RunvarsError("INVALID_REQUEST", "ifState is empty. Name a state, or leave it out.");
  return listOf(states, "ifState").map(wireState);
}

export function infoOf(
  execution: wire.Execution | undefined,
  { replayed = false, skipped = false } = {},
): ExecutionInfo {
  const { state, expiresIn, ...rest } = present(execution);
  const expiresInMs = expiresIn ? expiresIn.seconds * 1000 + expiresIn.nanos / 1e6 : 0;
  const { startedAt, changedAt, origin } = rest;
  return { ...rest, state: stateOf(state), startedAt, changedAt, origin, expiresInMs, replayed, skipped };
}

function wireDuration(duration: Duration | undefined, what: string): WireDuration | undefined {
  if (duration === undefined) return undefined;
  const ms = milliseconds(duration, what);
  return { seconds: Math.floor(ms / 1000), nanos: Math.floor((ms % 1000) * 1e6) };
}
