/** The iteration that a watch and the feed share. */
import { present } from "./errors.js";
import type { Subscription } from "./transport/subscription.js";

/**
 * Events in order, once and with no gap, across broken connections. Iterating ends when it is closed, as leaving the
 * loop does. It throws if its timeout passes, its signal is aborted or the client is closed.
 */
export abstract class EventStream<Reply, Event> implements AsyncIterable<Event> {
  readonly #subscription: Subscription<Reply, unknown>;
  readonly #replies: AsyncGenerator<Reply, void>;
  #first: Reply | undefined;

  /** @internal */
  protected constructor(subscription: Subscription<Reply, unknown>) {
    this.#subscription = subscription;
    this.#replies = subscription.replies();
  }

  /** Ends it. A loop over it ends without an error. */
  readonly close = (): void => this.#subscription.close();

  async *[Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    const first = this.#first;
    this.#first = undefined;
    try {
      if (first) yield* this.#whileOpen(first);
      for await (const reply of this.#replies) yield* this.#whileOpen(reply);
    } finally {
      this.close();
    }
  }

  /** Waits for the first reply, whose events are kept for the loop. */
  protected async opened(): Promise<Reply> {
    return (this.#first = present((await this.#replies.next()).value ?? undefined));
  }

  /** A reply's events. Each is asked for only as it is handed out. */
  protected abstract eventsOf(reply: Reply): Iterator<Event, void>;

  *#whileOpen(reply: Reply): Generator<Event, void> {
    const events = this.eventsOf(reply);
    while (!this.#subscription.stopped) {
      const next = events.next();
      if (next.done) return;
      yield next.value;
    }
  }
}
