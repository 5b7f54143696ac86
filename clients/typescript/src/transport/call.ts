/** A pending call, its deadline, and a queue of such calls. */
import { outcomeUnknown, RunvarsError, sentence } from "../errors.js";
import type { Reply } from "../gen/runvars/v1/pipeline.js";
import type { Lane } from "./lane.js";

/** When a caller stops waiting. Times are on the clock of `performance.now()`. */
export interface Deadline {
  readonly at: number;
  /** From then on a refused call is not sent again, since an answer that came too late would put it in doubt. */
  readonly resendUntil: number;
  readonly signal: AbortSignal | undefined;
}

/** What a resend could do: nothing, nothing that the sidecar can't tell from the first send, or harm. */
export type Effect = "read" | "write" | "unrepeatable";

/** A call from when it is made until it is answered, times out or is cancelled. */
export class PendingCall {
  settled = false;
  /** Whether it is on the present stream and unanswered. */
  inFlight = false;
  /** Whether its cost is counted in the reserve while it is in flight. */
  inReserve = false;
  firstSentAt: number | undefined;
  /** Whether it is a write that an earlier send may have applied. */
  inDoubt = false;
  /** The last refusal that asked for a resend. */
  setback: RunvarsError | undefined;

  constructor(
    readonly sequence: number,
    readonly lane: Lane,
    readonly effect: Effect,
    /** The encoded request and trace context, which every send repeats. */
    readonly body: Uint8Array,
    readonly deadline: Deadline,
    readonly resolve: (reply: Reply) => void,
    readonly reject: (error: unknown) => void,
  ) {}

  /** Notes that a send may have reached Redis and that its answer will not come. */
  doubt(): void {
    this.inDoubt = this.effect !== "read";
  }

  get mayBeResent(): boolean {
    return !(this.inDoubt && this.effect === "unrepeatable");
  }

  /** Whether the refusal that has kept it off the stream, its own or an earlier call's, must stand as the answer. */
  tooLateToResend(now: number): boolean {
    if (this.inDoubt || now < this.deadline.resendUntil) return false;
    return (this.setback ?? this.lane.setback) !== undefined;
  }

  /** What the caller is told when the time runs out. `outage` says why there is no stream, if there is none. */
  late(outage?: RunvarsError): RunvarsError {
    const setback = this.setback ?? (this.lane.setback && heldUpBy(this.lane.setback));
    // A refusal's message speaks for one attempt, and may say that nothing was applied.
    if (setback) return this.inDoubt ? this.unknown(causeOf(setback)) : setback;
    if (outage && (this.inDoubt || this.firstSentAt === undefined)) return this.failure(outage);
    return this.failure(new RunvarsError("DEADLINE_EXCEEDED", "The call's time ran out."));
  }

  /** What the caller is told when giving up for a cause that says nothing of earlier sends. */
  failure(cause: RunvarsError): RunvarsError {
    return this.inDoubt ? this.unknown(cause.message) : cause;
  }

  unknown(cause: string): RunvarsError {
    const advice = this.effect === "write" ? " Only a repeat under an idempotency key is safe." : "";
    return outcomeUnknown("The write may or may not have been applied", cause, advice);
  }
}

function causeOf(refusal: RunvarsError): string {
  return refusal.metadata.cause ?? refusal.reason;
}

/** The error of a call that waited behind another call's refusal. Any doubt is about that other call. */
function heldUpBy(refusal: RunvarsError): RunvarsError {
  const { reason, message, metadata } = refusal;
  if (reason !== "OUTCOME_UNKNOWN") return new RunvarsError(reason, message, metadata);
  return new RunvarsError("STORE_UNAVAILABLE", `Nothing was applied: ${sentence(causeOf(refusal))}`, metadata);
}

/** First in, first out, in constant time. Settled calls drop out as they reach the front. */
export class CallQueue {
  #front: PendingCall[] = [];
  #back: PendingCall[] = [];

  push(call: PendingCall): void {
    this.#back.push(call);
  }

  pushFirst(call: PendingCall): void {
    this.#front.push(call);
  }

  first(): PendingCall | undefined {
    for (;;) {
      if (this.#front.length === 0) {
        if (this.#back.length === 0) return undefined;
        [this.#front, this.#back] = [this.#back.reverse(), this.#front];
      }
      const call = this.#front[this.#front.length - 1];
      if (!call?.settled) return call;
      this.#front.pop();
    }
  }

  /** Removes the call that `first` has just returned. */
  dropFirst(): void {
    this.#front.pop();
  }
}
