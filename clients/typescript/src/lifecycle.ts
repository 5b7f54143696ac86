import { type Duration, milliseconds } from "./durations.js";
import { present } from "./errors.js";
import type { Duration as WireDuration } from "./gen/google/protobuf/duration.js";
import * as wire from "./gen/runvars/v1/execution.js";
import { encodeIfAny } from "./json.js";
import type { KeyOptions, Place } from "./place.js";

export type State = Exclude<keyof typeof wire.State, "UNSPECIFIED">;

export interface LifecycleOptions extends KeyOptions {
  /** Why, for people to read. */
  reason?: string;
  /** The execution's lifetime from now on. */
  ttl?: Duration;
  /** How long its history stays after completion. */
  keepHistory?: Duration;
}

export interface StartOptions extends LifecycleOptions {
  workflow?: string;
  /** What jq programs see as `$input`. */
  input?: unknown;
  /** Fail with EXECUTION_EXISTS when the execution exists. */
  mustBeNew?: boolean;
}

/** One run of a workflow, or what its marker knows of it. */
export interface ExecutionInfo {
  id: string;
  state: State;
  /** The reason given with the event that led to that state. */
  reason: string;
  workflow: string;
  revision: number;
  startedAt: Date | undefined;
  changedAt: Date | undefined;
  /** How long it lasts if unused or, once it has ended, how long its marker lasts. */
  expiresInMs: number;
  sizeBytes: number;
}

export async function record(place: Place, lifecycle: wire.Lifecycle, options: StartOptions): Promise<ExecutionInfo> {
  const request = {
    context: place.context(options),
    lifecycle,
    reason: options.reason ?? "",
    ttl: wireDuration(options.ttl, "ttl"),
    keepHistory: wireDuration(options.keepHistory, "keepHistory"),
    workflow: options.workflow ?? "",
    workflowInputJson: encodeIfAny(options.input),
    mustBeNew: options.mustBeNew ?? false,
  };
  return infoOf((await place.call("recordLifecycle", request, place.pipeline.patience(options))).execution);
}

/** Records the lifecycle around `work`. See `Execution.run`. */
export async function recordAround<T>(place: Place, work: () => T | Promise<T>, options: StartOptions): Promise<T> {
  const { timeout, signal } = options;
  const { state } = await record(place, wire.Lifecycle.STARTED, options);
  if (state !== "RUNNING") await record(place, wire.Lifecycle.RESUMED, { timeout, signal });
  let result: T;
  try {
    result = await work();
  } catch (error) {
    // The message may hold values. And the caller's error matters more than a failure to record it.
    const reason = error instanceof Error ? error.constructor.name : typeof error;
    await record(place, wire.Lifecycle.FAILED, { reason, timeout }).catch(() => undefined);
    throw error;
  }
  await record(place, wire.Lifecycle.COMPLETED, { timeout });
  return result;
}

export function stateOf(state: wire.State): State {
  return wire.State[state] as State;
}

export function infoOf(execution: wire.Execution | undefined): ExecutionInfo {
  const { id, state, reason, workflow, revision, startedAt, changedAt, expiresIn, sizeBytes } = present(execution);
  const expiresInMs = expiresIn ? expiresIn.seconds * 1000 + expiresIn.nanos / 1e6 : 0;
  return { id, state: stateOf(state), reason, workflow, revision, startedAt, changedAt, expiresInMs, sizeBytes };
}

function wireDuration(duration: Duration | undefined, what: string): WireDuration | undefined {
  if (duration === undefined) return undefined;
  const ms = milliseconds(duration, what);
  return { seconds: Math.floor(ms / 1000), nanos: Math.floor((ms % 1000) * 1e6) };
}
