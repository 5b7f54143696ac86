import type { RunvarsError } from "../errors.js";
import { backoffMs } from "./backoff.js";
import { CallQueue, type PendingCall } from "./call.js";

/**
 * One execution's pending calls. After a refusal they pause together and then start again slowly,
 * which keeps their order and holds up no other execution.
 */
export class Lane {
  /** All of them, in sequence order. */
  readonly calls = new CallQueue();
  /** The latest refusal that asked for a resend, until a call gets a final answer after the pause. */
  setback: RunvarsError | undefined;
  /** Those that a pause or the limit keeps off the stream, in sequence order. */
  #held = new CallQueue();
  /** Those refused during this pause, in the order of the replies. All are older than the held ones. */
  #refused: PendingCall[] = [];
  #paused = false;
  #backoff: NodeJS.Timeout | undefined;
  #pausesInARow = 0;
  #inFlight = 0;
  #limit = Infinity;

  /** `wake` hears when a held call may have become free to go. */
  constructor(
    readonly execution: string,
    private readonly wake: (lane: Lane) => void,
  ) {}

  /** Keeps a call that has reached the front of the client's queue, unless it may be sent now. */
  holds(call: PendingCall): boolean {
    if (this.#hasRoom && !this.#held.first()) return false;
    this.#held.push(call);
    return true;
  }

  /** The held calls, if the first of them may be sent now. */
  released(): CallQueue | undefined {
    return this.#hasRoom && this.#held.first() ? this.#held : undefined;
  }

  sent(): void {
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
    }, backoffMs(this.#pausesInARow++));
  }

  /** Ends the pause and the limit, and lets go of the calls that they held. */
  reset(): void {
    if (!this.#paused && this.#limit === Infinity) return;
    clearTimeout(this.#backoff);
    this.#backoff = this.setback = undefined;
    this.#paused = false;
    this.#limit = Infinity;
    this.#refused = [];
    this.#held = new CallQueue();
  }

  get #hasRoom(): boolean {
    return !this.#paused && this.#inFlight < this.#limit;
  }

  #advance(): void {
    // A call that is still on the stream may yet be refused, and would then be behind later ones.
    if (this.#paused && !this.#backoff && this.#inFlight === 0) {
      for (const call of this.#refused.sort((a, b) => b.sequence - a.sequence)) this.#held.pushFirst(call);
      this.#refused = [];
      this.#paused = false;
      this.#limit = 1;
    }
    if (this.released()) this.wake(this);
  }
}
