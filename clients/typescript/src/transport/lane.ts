/** Keeps one execution's calls in order across refusals. */
import type { RunvarsError } from "../errors.js";
import { backoffMs } from "./backoff.js";
import { CallQueue, type PendingCall } from "./call.js";
import type { Line } from "./window.js";

/**
 * One execution's pending calls. After a refusal they pause together and then start again slowly,
 * which keeps their order and holds up no other execution.
 */
export class Lane {
  /** All of them, in sequence order. */
  readonly calls = new CallQueue();
  /** The latest refusal that asked for a resend, until a call gets a final answer after the pause. */
  setback: RunvarsError | undefined;
  /** The cost of its calls on the stream. */
  held = 0;
  /** Where it waits for its turn, and its neighbours there. */
  line: Line | undefined;
  ahead: Lane | undefined;
  behind: Lane | undefined;
  /** The calls to send, in sequence order. */
  #unsent = new CallQueue();
  /** Those refused during this pause, in the order of the replies. All are older than the unsent ones. */
  #refused: PendingCall[] = [];
  #paused = false;
  #backoff: NodeJS.Timeout | undefined;
  #pausesInARow = 0;
  #inFlight = 0;
  #limit = Infinity;

  /** `wake` hears when a backoff has passed. */
  constructor(
    readonly execution: string,
    private readonly wake: (lane: Lane) => void,
  ) {}

  /** Queues a call behind the other unsent ones. */
  enqueue(call: PendingCall): void {
    this.#unsent.push(call);
  }

  /** The next call to send, unless a pause or the limit holds it back. */
  next(): PendingCall | undefined {
    const call = this.#unsent.first();
    return !this.#paused && this.#inFlight < this.#limit ? call : undefined;
  }

  sentNext(): void {
    this.#unsent.dropFirst();
    this.#inFlight++;
  }

  /** A call has left the stream, answered or not. */
  landed(): void {
    this.#inFlight--;
    this.#advance();
  }

  /** A call has its final answer. Call this before `landed`. */
  answered(): void {
    if (!this.#paused) this.setback = undefined;
    this.#pausesInARow = 0;
    this.#limit++;
  }

  /** A call is to be sent again. Call this before `landed`. */
  refused(call: PendingCall): void {
    this.#refused.push(call);
    if (this.#paused) return;
    this.#paused = true;
    this.#backoff = setTimeout(() => {
      this.#backoff = undefined;
      this.#advance();
      this.wake(this);
    }, backoffMs(this.#pausesInARow++));
  }

  /** Ends the pause and the limit. */
  reset(): void {
    if (!this.#paused && this.#limit === Infinity) return;
    clearTimeout(this.#backoff);
    this.#backoff = this.setback = undefined;
    this.#paused = false;
    this.#limit = Infinity;
    this.#refused = [];
  }

  /** Resets it for a new stream, for which every call must be queued again. */
  restart(): void {
    this.reset();
    this.#unsent = new CallQueue();
  }

  #advance(): void {
    // A call that is still on the stream may yet be refused, and would then be behind later ones.
    if (this.#paused && !this.#backoff && this.#inFlight === 0) {
      for (const call of this.#refused.sort((a, b) => b.sequence - a.sequence)) this.#unsent.pushFirst(call);
      this.#refused = [];
      this.#paused = false;
      this.#limit = 1;
    }
  }
}
