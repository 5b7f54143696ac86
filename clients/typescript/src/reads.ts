/** Reads variables, and joins the pages into one snapshot. */
import { listOf, mostOf } from "./arguments.js";
import { hasReason } from "./errors.js";
import { State as WireState } from "./gen/runvars/v1/execution.js";
import type { ReadRequest } from "./gen/runvars/v1/read.js";
import { decode, type Json } from "./json.js";
import { type State, stateOf } from "./lifecycle.js";
import { type PathOptions, wirePath } from "./paths.js";
import type { CallOptions, Place } from "./place.js";
import { withoutBigints } from "./printable.js";
import type { Deadline } from "./transport/call.js";

export interface GetOptions extends CallOptions, PathOptions {
  /** Look in the handle's own scope and not outward. */
  localOnly?: boolean;
  /** Read as an observer: the lifetime is not renewed, and an ended execution is not an error. */
  peek?: boolean;
  /** Show the variables as they were at this revision. */
  atRevision?: number;
  /** The first element of a slice of one array, from the end if negative. */
  offset?: number;
  /** The most elements in that slice. 0 means all. */
  limit?: number;
}

export interface ReadOptions extends GetOptions {
  /** Also return what each scope below the handle's holds. */
  includeDescendants?: boolean;
  /** With that, only what is in or below the child scopes that sort after this one, or with `""` all of them. */
  afterChild?: string;
  /** End the read after this many variables and missing names, which `truncated` then says. 0 means no limit. */
  maxVariables?: number;
}

/** A variable, or the part of one that a path or slice names. */
export class Variable {
  #value: Json | undefined;

  constructor(
    readonly name: string,
    /** The scope that holds it. */
    readonly scope: string[],
    /** The revision of its last change, for `ifRevision`. */
    readonly revision: number,
    /** The value's exact text. */
    readonly valueJson: string,
    /** Whether it is secret, and the value is only `"[secret]"`, as with `peek`, `atRevision` or a read-only token. */
    readonly masked: boolean,
  ) {}

  get value(): Json {
    return (this.#value ??= decode(this.valueJson));
  }

  toJSON(): unknown {
    const { name, scope, revision, valueJson, value, masked } = this;
    return withoutBigints({ name, scope, revision, valueJson, value, masked });
  }
}

/** Variables as they were at one revision. */
export interface Snapshot {
  /** In the order asked or, without names, sorted by name. */
  variables: Variable[];
  /** The names and paths that are not there. */
  missing: string[];
  /** For each of those, the `ifRevision` of a write that counts on its absence. */
  missingRevisions: number[];
  revision: number;
  /** Undefined if there is no such execution. */
  state: State | undefined;
  /** Whether `maxVariables` left something out. */
  truncated: boolean;
}

/** What all pages of a read have in common. Each has the newest state token. */
type Query = Omit<ReadRequest, "context" | "pageToken">;

const ATTEMPTS = 5;

/** Each page has its own timeout. */
export async function read(place: Place, names: readonly string[], options: ReadOptions): Promise<Snapshot> {
  place.pipeline.admit(options);
  return readWithin(place, names, options, () => place.pipeline.nextDeadline(options));
}

/** A read for an operation that was admitted. `deadline` is asked once for each page. */
export async function readWithin(
  place: Place,
  names: readonly string[],
  options: ReadOptions,
  deadline: () => Deadline,
): Promise<Snapshot> {
  const request: Query = {
    names: listOf(names, "names"),
    path: wirePath(options.path),
    localOnly: options.localOnly ?? false,
    includeDescendants: options.includeDescendants ?? false,
    peek: options.peek ?? false,
    atRevision: options.atRevision,
    offset: options.offset ?? 0,
    limit: options.limit ?? 0,
    afterChild: options.afterChild,
    maxVariables: mostOf(options.maxVariables, "maxVariables"),
  };
  for (let attempt = 1; ; attempt++) {
    try {
      return await readPages(place, request, options, deadline);
    } catch (error) {
      // Later pages are rebuilt from history, which fast writers can outrun. A new snapshot needs less of it.
      const outrun = hasReason(error, "HISTORY_TRIMMED");
      if (!outrun || options.atRevision !== undefined || attempt === ATTEMPTS) throw error;
    }
  }
}

async function readPages(
  place: Place,
  request: Query,
  options: ReadOptions,
  deadline: () => Deadline,
): Promise<Snapshot> {
  const variables: Variable[] = [];
  const missing: string[] = [];
  const missingRevisions: number[] = [];
  let json = "";
  for (let pageToken = ""; ;) {
    const context = place.context(options);
    const page = await place.call("read", { ...request, context, pageToken }, deadline());
    for (const { name, scope, revision, valueJson, continues, masked } of page.variables) {
      json += valueJson;
      if (continues) continue;
      variables.push(new Variable(name, scope, revision, json, masked));
      json = "";
    }
    for (const name of page.missing) missing.push(name);
    for (const revision of page.missingRevisions) missingRevisions.push(revision);
    pageToken = page.nextPageToken;
    if (!pageToken) {
      const state = page.state === WireState.UNSPECIFIED ? undefined : stateOf(page.state);
      return { variables, missing, missingRevisions, revision: page.revision, state, truncated: page.truncated };
    }
  }
}
