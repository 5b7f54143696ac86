/** Follows the lifecycle events of all executions. */
import { present } from "./errors.js";
import { EventStream } from "./event-stream.js";
import * as wire from "./gen/runvars/v1/execution.js";
import { VariableServiceService } from "./gen/runvars/v1/service.js";
import type { Lifecycle } from "./history.js";
import { encodeRequest } from "./transport/frames.js";
import type { Pipeline, WaitOptions } from "./transport/pipeline.js";
import { type StreamKind, Subscription } from "./transport/subscription.js";

export interface FeedOptions extends WaitOptions {
  /** From an earlier feed or event: go on after it, or fail with HISTORY_TRIMMED if some of what followed is gone. */
  cursor?: string;
  /** With no cursor: start at the oldest event that is kept, and not now. */
  fromOldest?: boolean;
}

/** A lifecycle event of one of the namespace's executions. */
export interface FeedEvent extends Omit<wire.FeedEvent, "lifecycle" | "time"> {
  lifecycle: Lifecycle;
  time: Date;
}

/** The lifecycle events of all the namespace's executions. Iterating throws HISTORY_TRIMMED if it falls behind. */
export class Feed extends EventStream<wire.WatchAllResponse, FeedEvent> {
  #cursor = "";

  /** @internal */
  static async open(pipeline: Pipeline, options: FeedOptions): Promise<Feed> {
    pipeline.admit(options);
    const { cursor: start = "", fromOldest = false } = options;
    const kind: StreamKind<wire.WatchAllResponse, string> = {
      noun: "watch",
      method: VariableServiceService.watchAll,
      request: (cursor = start) => encodeRequest(wire.WatchAllRequest, { cursor, fromOldest: fromOldest && !cursor }),
      positionAfter: (reply) => reply.cursor,
      endless: true,
    };
    const feed = new Feed(new Subscription(pipeline.connection, kind, options));
    const first = await feed.opened();
    feed.#cursor = first.events.length > 0 ? start : first.cursor;
    return feed;
  }

  /** Pass this to `watchAll` to go on after the events that have been handed out, even if there were none. */
  get cursor(): string {
    return this.#cursor;
  }

  /** For `JSON.stringify`: where it stands. */
  toJSON(): { cursor: string } {
    return { cursor: this.#cursor };
  }

  protected *eventsOf({ events, cursor }: wire.WatchAllResponse): Generator<FeedEvent, void> {
    if (events.length === 0) this.#cursor = cursor;
    for (const event of events) {
      this.#cursor = event === events.at(-1) ? cursor : event.cursor;
      yield { ...event, lifecycle: wire.Lifecycle[event.lifecycle] as Lifecycle, time: present(event.time) };
    }
  }
}
