/** The error that calls reject with, and the ways to make and read one. */
import { ErrorReason } from "./gen/runvars/v1/error.js";

/** Why a call failed, such as `"TYPE_MISMATCH"`. The names come from the API's `ErrorReason`. */
export type Reason = Exclude<keyof typeof ErrorReason, "UNSPECIFIED">;

/** A call was refused and changed nothing or, with `OUTCOME_UNKNOWN`, may have been applied. */
export class RunvarsError extends Error {
  override readonly name = "RunvarsError";

  constructor(
    readonly reason: Reason,
    message: string,
    /** Details for programs, such as `limit`, `size` and `setting` with `LIMIT_EXCEEDED`. */
    readonly metadata: Readonly<Record<string, string>> = {},
  ) {
    super(message);
  }

  /** `JSON.stringify` would leave out an error's message. */
  toJSON(): Pick<RunvarsError, "name" | "reason" | "message" | "metadata"> {
    const { name, reason, message, metadata } = this;
    return { name, reason, message, metadata };
  }
}

export function hasReason(error: unknown, reason: Reason): error is RunvarsError {
  return error instanceof RunvarsError && error.reason === reason;
}

/** The reason of that name. One that only a newer sidecar knows is `INTERNAL`. */
export function reasonNamed(name: string | undefined): Reason {
  return name && name !== "UNSPECIFIED" && Object.hasOwn(ErrorReason, name) ? (name as Reason) : "INTERNAL";
}

export function clientClosed(): Error {
  return new Error("The runvars client is closed.");
}

/** The error of a call that the client gave up on when it may have taken effect. `doubt` says so, in its own words. */
export function outcomeUnknown(doubt: string, error: unknown, advice = ""): RunvarsError {
  const cause = messageOf(error);
  return new RunvarsError("OUTCOME_UNKNOWN", `${doubt}: ${sentence(cause)}${advice}`, { cause });
}

export function sentence(text: string): string {
  return text.endsWith(".") ? text : `${text}.`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A part of a reply that the sidecar always sends, though protobuf makes it optional. */
export function present<T>(part: T | undefined): T {
  if (part === undefined) throw new RunvarsError("INTERNAL", "The sidecar's reply is incomplete.");
  return part;
}
