/** The client, and the calls that belong to no execution. */
import { importFrom, type ImportOptions, type ImportSource } from "./copy/import.js";
import { present } from "./errors.js";
import { Execution } from "./execution.js";
import { Feed, type FeedOptions } from "./feed.js";
import { type Finding as WireFinding, Verdict } from "./gen/runvars/v1/diagnosis.js";
import type { CheckGraphResponse, GraphEdge } from "./gen/runvars/v1/evaluation.js";
import { State as WireState } from "./gen/runvars/v1/execution.js";
import { type Labels, wireLabels } from "./labels.js";
import { type ExecutionInfo, infoOf, type State, wireState } from "./lifecycle.js";
import { type ClientOptions, settingsFrom } from "./options.js";
import { Place } from "./place.js";
import { RememberedTokens, StateToken } from "./state-token.js";
import { Connection } from "./transport/connection.js";
import { Pipeline, type WaitOptions } from "./transport/pipeline.js";
import { Updates } from "./update.js";

/** An execution must match each filter that is given. */
export interface ListOptions extends WaitOptions {
  state?: State;
  workflow?: string;
  /** It has all of these. */
  labels?: Labels;
  /** It changed at or after this time. */
  changedSince?: Date;
}

/** A pipeline. A variable node has the name that it `defines`. */
export interface Graph {
  nodes: readonly { id: string; defines?: string }[];
  edges: readonly GraphEdge[];
}

/** One check of the sidecar or of what it depends on. */
export interface Finding extends Omit<WireFinding, "verdict"> {
  verdict: Exclude<keyof typeof Verdict, "UNSPECIFIED">;
}

/** The lane of calls that touch no one execution. */
const NO_EXECUTION = "";

/**
 * A connection to a sidecar. Share one in a process: concurrent calls are batched, and resent safely
 * until their timeout. It connects on first use, and from then keeps the process alive until `close`.
 */
export class Client {
  readonly #pipeline: Pipeline;
  readonly #remembered = new RememberedTokens();
  readonly #updates = new Updates();
  #closed: Promise<void> | undefined;

  /** Takes options, or only the address. Throws a RangeError if they are malformed or unsafe. */
  constructor(options: ClientOptions | string = {}) {
    const settings = settingsFrom(typeof options === "string" ? { address: options } : options, process.env);
    this.#pipeline = new Pipeline(new Connection(settings));
  }

  /**
   * A handle on the execution with this id. Its calls get STATE_LOST if Redis has lost what this client
   * has lately seen of it, or what the `stateToken` from another process stands for.
   */
  execution(id: string, stateToken = ""): Execution {
    const place = new Place(this.#pipeline, this.#remembered, id, [], "", new StateToken(stateToken));
    return new Execution(place, this.#updates);
  }

  /** The namespace's executions, ended ones included, each once and newest first. The timeout is for each page. */
  async *executions(options: ListOptions = {}): AsyncGenerator<ExecutionInfo, void> {
    const { workflow = "", changedSince } = options;
    const state = options.state === undefined ? WireState.UNSPECIFIED : wireState(options.state);
    const labels = wireLabels(options.labels);
    const seen = new Set<string>();
    let pageToken = "";
    do {
      const request = { state, workflow, labels, changedSince, pageToken };
      const page = await this.#pipeline.call("listExecutions", NO_EXECUTION, request, this.#pipeline.deadline(options));
      for (const execution of page.executions) {
        if (seen.has(execution.id)) continue;
        seen.add(execution.id);
        yield infoOf(execution);
      }
      pageToken = page.nextPageToken;
    } while (pageToken);
  }

  /**
   * Follows the lifecycle events of all the namespace's executions, from a `cursor` or else from now. It sees every
   * event after the promise resolves. A timeout, if given, is for the whole feed, as is the signal.
   */
  watchAll(options: FeedOptions = {}): Promise<Feed> {
    return Feed.open(this.#pipeline, options);
  }

  /**
   * Makes an execution from what `export` wrote, and gives a handle on it. It appears whole or not at all. A stream is
   * destroyed at the end, even on failure. The client's timeout bounds each silence from the sidecar.
   */
  async importExecution(source: ImportSource, options: ImportOptions = {}): Promise<Execution> {
    const { execution, stateToken } = await importFrom(this.#pipeline, source, options);
    const { id } = present(execution);
    if (options.checkOnly) return this.execution(id);
    this.#remembered.replace(id, stateToken);
    return this.execution(id, stateToken);
  }

  /** Tells whether a pipeline's sources may be dispatched in parallel. */
  async checkGraph({ nodes, edges }: Graph, options: WaitOptions = {}): Promise<CheckGraphResponse> {
    const request = { nodes: nodes.map(({ id, defines = "" }) => ({ id, defines })), edges: [...edges] };
    return this.#pipeline.call("checkGraph", NO_EXECUTION, request, this.#pipeline.deadline(options));
  }

  /** Checks the sidecar, Redis and the collector. */
  async diagnose(options: WaitOptions = {}): Promise<Finding[]> {
    const { findings } = await this.#pipeline.call("diagnose", NO_EXECUTION, {}, this.#pipeline.deadline(options));
    return findings.map((finding) => ({ ...finding, verdict: Verdict[finding.verdict] as Finding["verdict"] }));
  }

  /** Waits for calls and updates in flight, ends watches, waits and copies, and disconnects. Later calls are rejected. */
  close(): Promise<void> {
    return (this.#closed ??= this.#pipeline.close(this.#updates.ended()).then(() => this.#pipeline.connection.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
