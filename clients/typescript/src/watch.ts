import { RunvarsError } from "./errors.js";
import type { WatchResponse } from "./gen/runvars/v1/history.js";
import { type Event, eventOf, type EventOptions, filterOf } from "./history.js";
import type { Place } from "./place.js";
import { watchReplies } from "./transport/watch-stream.js";

/**
 * An execution's events, in order, once and with no gap, across broken connections. Iterating ends
 * after COMPLETED or EXPIRED, or when the watch or its client is closed. Leaving the loop closes it.
 */
export class Watch implements AsyncIterable<Event> {
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal | undefined;
  readonly #open: Set<{ close(): void }>;
  readonly #replies: AsyncGenerator<WatchResponse, void>;
  #first: WatchResponse | undefined;
  #whyLate = new RunvarsError("DEADLINE_EXCEEDED", "The watch did not open in time.");

  private constructor({ pipeline: { connection }, execution, state }: Place, options: EventOptions) {
    const { afterRevision, signal } = options;
    const request = { execution, afterRevision, filter: filterOf(options), stateToken: state.token };
    this.#replies = watchReplies(connection, request, this.#stop.signal, (why) => (this.#whyLate = why));
    this.#signal = signal;
    this.#open = connection.watches.add(this);
    signal?.addEventListener("abort", this.close);
  }

  /** @internal */
  static async open(place: Place, options: EventOptions): Promise<Watch> {
    const patience = place.pipeline.patience(options);
    const watch = new Watch(place, options);
    const timer = setTimeout(watch.close, patience.deadline - performance.now());
    try {
      const { done, value } = await watch.#replies.next();
      place.pipeline.admit(options);
      if (done || watch.#stop.signal.aborted) throw watch.#whyLate;
      watch.#first = value;
      return watch;
    } catch (error) {
      watch.close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Ends the watch. A loop over it ends without an error. */
  readonly close = (): void => {
    this.#signal?.removeEventListener("abort", this.close);
    this.#open.delete(this);
    this.#stop.abort();
  };

  async *[Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    const first = this.#first;
    this.#first = undefined;
    try {
      if (first) yield* this.#eventsOf(first);
      for await (const reply of this.#replies) yield* this.#eventsOf(reply);
      this.#signal?.throwIfAborted();
    } finally {
      this.close();
    }
  }

  *#eventsOf({ events }: WatchResponse): Generator<Event, void> {
    for (const event of events) {
      if (!this.#stop.signal.aborted) yield eventOf(event);
    }
  }
}
