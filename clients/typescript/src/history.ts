/** An execution's events, their filters, and reading those that are kept. */
import { listOf, mostOf } from "./arguments.js";
import { present } from "./errors.js";
import { Lifecycle as WireLifecycle } from "./gen/runvars/v1/execution.js";
import type * as wire from "./gen/runvars/v1/history.js";
import { Operation as WireOperation } from "./gen/runvars/v1/mutation.js";
import { decodeIfAny, type Json } from "./json.js";
import { type Operation, wireOperation } from "./mutations.js";
import type { Place } from "./place.js";
import { printable } from "./printable.js";
import type { WaitOptions } from "./transport/pipeline.js";

export type Lifecycle = Exclude<keyof typeof WireLifecycle, "UNSPECIFIED">;

/** What one mutation changed. */
export interface Change extends Omit<wire.Change, "operation"> {
  operation: Operation;
  /** What was set, added, appended or merged, or how many to take or keep. */
  value: Json | undefined;
  /**
   * What that replaced at the path: the old value, the total before an increment, the keys that a merge
   * overwrote, or the elements that a take or trim removed.
   */
  previous: Json | undefined;
  /** The total after an increment. */
  total: Json | undefined;
}

/** One revision. */
export interface Event extends Omit<wire.Event, "time" | "changes" | "lifecycle"> {
  time: Date;
  changes: Change[];
  lifecycle: Lifecycle | undefined;
}

/** An event must match each filter that is given. */
export interface EventOptions extends WaitOptions {
  /** Only later events, or HISTORY_TRIMMED if some of those are gone. */
  afterRevision?: number;
  /** It changes a variable with one of these names or, for a path, that part or what holds it. */
  names?: readonly string[];
  /** It was made from, or changes or closes something in, this scope or one below. The handle's scope is ignored. */
  scope?: readonly string[];
  /** This node made it. */
  node?: string;
  /** It has a change of one of these kinds. With `names`, one change must match both. */
  operations?: readonly Operation[];
}

export interface HistoryOptions extends EventOptions {
  newestFirst?: boolean;
  /** Only earlier events. */
  beforeRevision?: number;
  /** Only each event's first changes, with the rest counted in `changesLeftOut`. The filters still see them all. */
  maxChanges?: number;
}

export async function* history({ pipeline, execution }: Place, options: HistoryOptions): AsyncGenerator<Event, void> {
  const { afterRevision, beforeRevision, newestFirst = false } = options;
  const maxChanges = mostOf(options.maxChanges, "maxChanges");
  const filter = filterOf(options);
  let pageToken = "";
  do {
    const request = { execution, afterRevision, beforeRevision, filter, newestFirst, pageToken, maxChanges };
    const page = await pipeline.call("getHistory", execution, request, pipeline.deadline(options));
    for (const event of page.events) yield eventOf(event);
    pageToken = page.nextPageToken;
  } while (pageToken);
}

export function filterOf({ names = [], scope = [], node = "", operations = [] }: EventOptions): wire.EventFilter {
  return {
    names: listOf(names, "names"),
    scope: listOf(scope, "scope"),
    node,
    operations: listOf(operations, "operations").map(wireOperation),
  };
}

export function eventOf({ time, changes, lifecycle, ...rest }: wire.Event): Event {
  return {
    ...rest,
    time: present(time),
    changes: changes.map(changeOf),
    lifecycle: lifecycle === WireLifecycle.UNSPECIFIED ? undefined : (WireLifecycle[lifecycle] as Lifecycle),
  };
}

function changeOf(change: wire.Change): Change {
  const { operation, valueJson, previousJson, totalJson } = change;
  return printable({
    ...change,
    operation: WireOperation[operation].toLowerCase() as Operation,
    value: decodeIfAny(valueJson),
    previous: decodeIfAny(previousJson),
    total: decodeIfAny(totalJson),
  });
}
