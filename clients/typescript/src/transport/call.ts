import { RunvarsError } from "../errors.js";
import type { Reply } from "../gen/runvars/v1/pipeline.js";

/** When a caller stops waiting. The deadline is on the clock of `performance.now()`. */
export interface Patience {
  readonly deadline: number;
  readonly signal: AbortSignal | undefined;
}

/** What a resend could do: nothing, nothing that the sidecar can't tell from the first send, or harm. */
export type Effect = "read" | "write" | "unrepeatable";

/** A call from when it is made until it is answered, times out or is cancelled. */
export class PendingCall {
  settled = false;
  /** Whether it is on the present stream and unanswered. */
  inFlight = false;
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
    readonly patience: Patience,
    readonly resolve: (reply: Reply) => void,
    readonly reject: (error: unknown) => void,
  ) {}

  /** Notes that a send may have reached Redis and that its answer will not come. */
  doubt(): void {
    this.inDoubt = this.effect !== "read";
  }

  /** The error to report when giving up for a cause that says nothing of earlier sends. */
  failure(cause: RunvarsError): RunvarsError {
    if (!this.inDoubt || cause.reason === "OUTCOME_UNKNOWN") return cause;
    const advice = "The write may have been applied; only a repeat under an idempotency key is safe.";
    return new RunvarsError("OUTCOME_UNKNOWN", `${advice} ${cause.message}`);
  }
}

/** First in, first out, in constant time. Settled calls drop out as they reach the front. */
export class CallQueue {
  #front: PendingCall[] = [];
  #back: PendingCall[] = [];

  push(call: PendingCall): void {
    this.#back.push(call);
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

/** One execution's pending calls. They back off together, which keeps their order and holds up no others. */
export class Lane {
  readonly calls = new CallQueue();
  /** The calls that wait for `pause` to end. */
  held: PendingCall[] = [];
  pause: NodeJS.Timeout | undefined;
  failures = 0;

  constructor(readonly execution: string) {}
}
