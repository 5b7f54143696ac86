/** Follows one execution's events as they happen. */
import { EventStream } from "./event-stream.js";
import { WatchRequest, type WatchResponse } from "./gen/runvars/v1/history.js";
import { VariableServiceService } from "./gen/runvars/v1/service.js";
import { type Event, eventOf, type EventOptions, filterOf } from "./history.js";
import type { Place } from "./place.js";
import { encodeRequest } from "./transport/frames.js";
import { type Revision, revisionAfter, Subscription } from "./transport/subscription.js";

/** An execution's events. Iterating ends after COMPLETED or EXPIRED. */
export class Watch extends EventStream<WatchResponse, Event> {
  /** @internal */
  static async open(place: Place, options: EventOptions): Promise<Watch> {
    place.pipeline.admit(options);
    const first = { execution: place.execution, filter: filterOf(options), ...place.streamTokens() };
    const request = ({ revision = options.afterRevision, stateToken }: Partial<Revision> = {}) =>
      encodeRequest(WatchRequest, { ...first, afterRevision: revision, ...(stateToken && { stateToken }) });
    const kind = { noun: "watch", method: VariableServiceService.watch, request, positionAfter: revisionAfter };
    const watch = new Watch(new Subscription<WatchResponse, Revision>(place.pipeline.connection, kind, options));
    await watch.opened();
    return watch;
  }

  protected *eventsOf({ events }: WatchResponse): Generator<Event, void> {
    for (const event of events) yield eventOf(event);
  }
}
