import { clientClosed, type RunvarsError } from "./errors.js";
import type { WatchResponse } from "./gen/runvars/v1/history.js";
import { type Event, eventOf, type EventOptions, filterOf } from "./history.js";
import type { Place } from "./place.js";
import { watchReplies } from "./transport/watch-stream.js";

/**
 * An execution's events, in order, once and with no gap, across broken connections. Iterating ends
 * after COMPLETED or EXPIRED, or when the watch is closed, as leaving the loop does. Closing the client makes it throw.
 */
export class Watch implements AsyncIterable<Event> {
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal | undefined;
  readonly #open: Set<() => void>;
  readonly #replies: AsyncGenerator<WatchResponse, void>;
  #first: WatchResponse | undefined;
  #whyLate: RunvarsError;
  #clientClosed = false;

  private constructor({ pipeline: { connection }, remembered, execution, state }: Place, options: EventOptions) {
    const { afterRevision, signal } = options;
    const { token } = remembered.of(execution);
    const rememberedToken = token === state.token ? "" : token;
    const request = { execution, afterRevision, filter: filterOf(options), stateToken: state.token, rememberedToken };
    this.#whyLate = connection.unreachable("it has not answered.");
    this.#replies = watchReplies(connection, request, this.#stop.signal, (why) => (this.#whyLate = why));
    this.#signal = signal;
    this.#open = connection.watches.add(this.#cutOff);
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
    this.#open.delete(this.#cutOff);
    this.#stop.abort();
  };

  /** A loop that ended quietly would look as if the execution had. */
  readonly #cutOff = (): void => {
    this.#clientClosed = true;
    this.close();
  };

  async *[Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    const first = this.#first;
    this.#first = undefined;
    try {
      if (first) yield* this.#eventsOf(first);
      for await (const reply of this.#replies) yield* this.#eventsOf(reply);
      this.#signal?.throwIfAborted();
      if (this.#clientClosed) throw clientClosed();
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
