import { listOf, RunvarsError } from "./errors.js";
import { State as WireState } from "./gen/runvars/v1/execution.js";
import type { ReadRequest } from "./gen/runvars/v1/read.js";
import { decode, type Json } from "./json.js";
import { type State, stateOf } from "./lifecycle.js";
import type { CallOptions, Place } from "./place.js";

export interface GetOptions extends CallOptions {
  /** Look in the handle's own scope and not outward. */
  localOnly?: boolean;
  /** Read as an observer: the lifetime is not renewed, and an ended execution is not an error. */
  peek?: boolean;
  /** Show the variables as they were at this revision. */
  atRevision?: number;
  /** The first element of a slice of one array. */
  offset?: number;
  /** The most elements in that slice. 0 means all. */
  limit?: number;
}

export interface ReadOptions extends GetOptions {
  /** Also return what each scope below the handle's holds. */
  includeDescendants?: boolean;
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
  ) {}

  get value(): Json {
    return (this.#value ??= decode(this.valueJson));
  }
}

/** Variables as they were at one revision. */
export interface Snapshot {
  /** In the order asked or, without names, sorted by name. */
  variables: Variable[];
  /** The names and paths that are not there. */
  missing: string[];
  revision: number;
  /** Undefined if there is no such execution. */
  state: State | undefined;
}

/** What all pages of a read have in common. Each has its own timeout, and the newest state token. */
type Query = Omit<ReadRequest, "context" | "pageToken">;

const ATTEMPTS = 5;

export async function read(place: Place, names: readonly string[], options: ReadOptions): Promise<Snapshot> {
  place.pipeline.admit(options);
  const request: Query = {
    names: listOf(names, "names"),
    localOnly: options.localOnly ?? false,
    includeDescendants: options.includeDescendants ?? false,
    peek: options.peek ?? false,
    atRevision: options.atRevision,
    offset: options.offset ?? 0,
    limit: options.limit ?? 0,
  };
  for (let attempt = 1; ; attempt++) {
    try {
      return await readPages(place, request, options);
    } catch (error) {
      // Later pages are rebuilt from history, which fast writers can outrun. A new snapshot needs less of it.
      const outrun = error instanceof RunvarsError && error.reason === "HISTORY_TRIMMED";
      if (!outrun || options.atRevision !== undefined || attempt === ATTEMPTS) throw error;
    }
  }
}

async function readPages(place: Place, request: Query, options: ReadOptions): Promise<Snapshot> {
  const variables: Variable[] = [];
  const missing: string[] = [];
  let json = "";
  for (let pageToken = ""; ;) {
    const context = place.context(options);
    const page = await place.call("read", { ...request, context, pageToken }, place.pipeline.morePatience(options));
    for (const { name, scope, revision, valueJson, continues } of page.variables) {
      json += valueJson;
      if (continues) continue;
      variables.push(new Variable(name, scope, revision, json));
      json = "";
    }
    for (const name of page.missing) missing.push(name);
    pageToken = page.nextPageToken;
    if (!pageToken) {
      const state = page.state === WireState.UNSPECIFIED ? undefined : stateOf(page.state);
      return { variables, missing, revision: page.revision, state };
    }
  }
}
