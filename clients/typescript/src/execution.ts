/** The handle on one execution, with every call that is made on it. */
import { type ExportOptions, type ExportResult, exportTo } from "./copy/export.js";
import { fork, type ForkOptions } from "./copy/fork.js";
import {
  type DefinedOnce,
  type DefinedPerRow,
  defineOnce,
  type DefineOptions,
  definePerRow,
  type PerRowOptions,
} from "./define.js";
import { encode } from "./encode.js";
import { Lifecycle } from "./gen/runvars/v1/execution.js";
import { type Event, type EventOptions, history, type HistoryOptions } from "./history.js";
import {
  type DecimalsOptions,
  decode,
  decodeAs,
  decodeExact,
  type ExactJson,
  type ExactNumber,
  type Json,
  type JsonNumber,
} from "./json.js";
import {
  describe,
  type DescribeOptions,
  type Description,
  type ExecutionInfo,
  type LifecycleOptions,
  record,
  recordAround,
  type RunOptions,
  type StartOptions,
} from "./lifecycle.js";
import {
  apply,
  mutate,
  type Mutation,
  type Name,
  type Operation,
  type Result,
  type WriteOptions,
} from "./mutations.js";
import { type Expression, type Jq, operandOf, type Template, Text } from "./operands.js";
import type { EvaluateOptions, KeyOptions, PeekOptions, Place } from "./place.js";
import { type GetOptions, read, type ReadOptions, type Snapshot } from "./reads.js";
import { runTask, type TaskOptions, type TaskResult } from "./tasks.js";
import type { WaitOptions } from "./transport/pipeline.js";
import type { UpdateOptions, Updates } from "./update.js";
import { type WaitResult, waitUntil } from "./wait.js";
import { Watch } from "./watch.js";

type Amount = ExactNumber | Template | Expression | Jq;
type Edit<Given, T> = (value: Given) => T | Promise<T>;

/**
 * A handle on one execution, as seen from one scope and node. Making one costs no call. Values are
 * stored as they are, unless wrapped in `Template`, `Text`, `Expression` or `Jq`.
 */
export class Execution {
  readonly #place: Place;
  readonly #updates: Updates;

  /** @internal */
  constructor(place: Place, updates: Updates) {
    this.#place = place;
    this.#updates = updates;
  }

  get id(): string {
    return this.#place.execution;
  }

  /** Stands for the state so far. Pass it to the next step's `client.execution` to make lost state loud. */
  get stateToken(): string {
    return this.#place.state.token;
  }

  /** A handle on a scope below this one. It shares this handle's state token. */
  scope(...segments: string[]): Execution {
    const place = this.#place;
    return new Execution(place.moved([...place.scope, ...segments], place.node), this.#updates);
  }

  /** A handle that calls as the given workflow step. It shares this handle's state token. */
  node(name: string): Execution {
    return new Execution(this.#place.moved(this.#place.scope, name), this.#updates);
  }

  /** For `JSON.stringify`: where this handle calls from. */
  toJSON(): { id: string; scope: string[]; node: string } {
    return { id: this.id, scope: [...this.#place.scope], node: this.#place.node };
  }

  /** Replaces or creates a variable, or the part of one that a path such as `user.address.city` names. */
  set(name: Name, value: unknown, options: WriteOptions = {}): Promise<Result> {
    return this.#write("set", name, value, options);
  }

  /** Adds one element to an array, which it creates if absent. */
  append(name: Name, value: unknown, options: WriteOptions = {}): Promise<Result> {
    return this.#write("append", name, value, options);
  }

  /** Adds each of `values`, which is or gives an array, to an array, which it creates if absent. */
  extend(name: Name, values: unknown, options: WriteOptions = {}): Promise<Result> {
    return this.#write("extend", name, values, options);
  }

  /**
   * Removes up to `count` elements, or 1, from an array's front, or from its back if `count` is negative. Gives
   * them in the array's order, and none if it is absent. `mutate` also gives the length that is left.
   */
  take(name: Name, count?: Amount, options?: WriteOptions & { decimals?: false }): Promise<Json[]>;
  take(name: Name, count: Amount | undefined, options: WriteOptions & DecimalsOptions): Promise<ExactJson[]>;
  async take(name: Name, count?: Amount, options: WriteOptions & DecimalsOptions = {}): Promise<ExactJson[]> {
    return valueOf(await this.#write("take", name, count, options), options) as ExactJson[];
  }

  /** Keeps an array's last `keep` elements. It creates nothing. */
  trim(name: Name, keep: Amount, options: WriteOptions = {}): Promise<Result> {
    return this.#write("trim", name, keep, options);
  }

  /** Writes the given keys into an object, which it creates if absent. */
  merge(name: Name, value: unknown, options: WriteOptions = {}): Promise<Result> {
    return this.#write("merge", name, value, options);
  }

  /** Adds `by`, or 1, exactly, starting from 0 if the variable is absent, and gives the new total. */
  increment(name: Name, by?: Amount, options?: WriteOptions & { decimals?: false }): Promise<JsonNumber>;
  increment(name: Name, by: Amount | undefined, options: WriteOptions & DecimalsOptions): Promise<ExactNumber>;
  async increment(name: Name, by?: Amount, options: WriteOptions & DecimalsOptions = {}): Promise<ExactNumber> {
    return valueOf(await this.#write("increment", name, by, options), options) as ExactNumber;
  }

  /** Removes a variable, or a key or an element in one. It succeeds, with `existed` false, if there is none. */
  delete(name: Name, options: WriteOptions = {}): Promise<Result> {
    return this.#write("delete", name, undefined, options);
  }

  /**
   * Reads a value, calls `edit` on it, and writes what that returns unless the variable has changed meanwhile. If it
   * has, all this is tried again until the timeout, so `edit` may run more than once. Gives the new value. For an
   * absent value `edit` gets the `default`, or else `undefined`. Numbers that it leaves alone keep their digits.
   */
  update<T>(name: string, edit: Edit<T, T>, options: UpdateOptions & { default: T }): Promise<T>;
  update<T = Json>(name: string, edit: Edit<T | undefined, T>, options?: UpdateOptions): Promise<T>;
  update(name: string, edit: Edit<unknown, unknown>, options: UpdateOptions = {}): Promise<unknown> {
    return this.#updates.run(this.#place, name, edit, options);
  }

  /** Makes any one mutation. Unlike `increment` and `take`, it gives the whole result. */
  mutate(mutation: Mutation, options: KeyOptions & EvaluateOptions = {}): Promise<Result> {
    return mutate(this.#place, mutation, options);
  }

  /** Runs mutations in order as one revision, all or nothing. Operands see the state before the call. */
  apply(mutations: readonly Mutation[], options: KeyOptions & EvaluateOptions = {}): Promise<Result[]> {
    return apply(this.#place, mutations, options);
  }

  /** Deletes all that this handle's scope and those below it hold. */
  async closeScope(options: KeyOptions = {}): Promise<{ revision: number; replayed: boolean }> {
    const place = this.#place;
    const request = { context: place.context(options) };
    const { revision, replayed } = await place.call("closeScope", request, place.pipeline.deadline(options));
    return { revision, replayed };
  }

  /** The value of a name, or of a path such as `user.email`. An absent one gives the `default`, or `undefined`. */
  get<D>(name: string, options: GetOptions & { default: D; decimals?: false }): Promise<Json | D>;
  get<D>(name: string, options: GetOptions & DecimalsOptions & { default: D }): Promise<ExactJson | D>;
  get(name: string, options?: GetOptions & { decimals?: false }): Promise<Json | undefined>;
  get(name: string, options: GetOptions & DecimalsOptions): Promise<ExactJson | undefined>;
  async get(name: string, options: GetOptions & DecimalsOptions & { default?: unknown } = {}): Promise<unknown> {
    const [variable] = (await read(this.#place, [name], options)).variables;
    return variable ? decodeAs(variable.valueJson, options) : options.default;
  }

  /** One snapshot of the given names and paths or, with none, of every variable that this scope sees. */
  read(names: readonly string[] = [], options: ReadOptions = {}): Promise<Snapshot> {
    return read(this.#place, names, options);
  }

  /** Computes a value from one snapshot, and stores nothing. */
  async evaluate(value: Template | Text | Expression | Jq, options: PeekOptions = {}): Promise<Json> {
    return decode(await this.evaluateJson(value, options));
  }

  /** Like `evaluate`, but gives the result's exact text. */
  async evaluateJson(value: Template | Text | Expression | Jq, options: PeekOptions = {}): Promise<string> {
    const place = this.#place;
    const request = { context: place.context(options), value: operandOf(value), peek: options.peek ?? false };
    return (await place.call("evaluate", request, place.pipeline.deadline(options))).valueJson;
  }

  /** Fills in the `{{ placeholders }}` of a text. */
  async render(template: string, options: PeekOptions = {}): Promise<string> {
    return (await this.evaluate(new Text(template), options)) as string;
  }

  /** Runs a variable node that evaluates once for the whole run, against the first row. It needs a `node`. */
  define<R>(
    name: string,
    value: unknown,
    rows: readonly R[] = [],
    options: DefineOptions = {},
  ): Promise<DefinedOnce<R>> {
    return defineOnce(this.#place, name, value, rows, options);
  }

  /**
   * Runs a variable node that evaluates in each row's own scope. It needs a `node`. A long list goes
   * in several calls, each with its own timeout and commit.
   */
  definePerRow<R>(
    name: string,
    value: unknown,
    rows: readonly R[],
    options: PerRowOptions<R>,
  ): Promise<DefinedPerRow<R>> {
    return definePerRow(this.#place, name, value, rows, options);
  }

  /** Runs a `set` task, in which each string that is wholly `${ ... }` is jq. */
  async setTask(set: unknown, options: TaskOptions): Promise<TaskResult> {
    return runTask(this.#place, { setJson: encode(set) }, options);
  }

  /** Runs the `output.as` and `export.as` of a task that the worker ran itself. */
  async finishTask(result: unknown, options: TaskOptions): Promise<TaskResult> {
    return runTask(this.#place, { resultJson: encode(result) }, options);
  }

  /** Records the workflow's name and input. On an existing execution it only fills in what is unset. */
  start(options: StartOptions = {}): Promise<ExecutionInfo> {
    return record(this.#place, Lifecycle.STARTED, options);
  }

  /** Marks the execution PAUSED, and keeps everything. */
  pause(options: LifecycleOptions = {}): Promise<ExecutionInfo> {
    return record(this.#place, Lifecycle.PAUSED, options);
  }

  /** Makes an existing execution RUNNING again. */
  resume(options: LifecycleOptions = {}): Promise<ExecutionInfo> {
    return record(this.#place, Lifecycle.RESUMED, options);
  }

  /** Marks the execution FAILED, and keeps everything. */
  fail(options: LifecycleOptions = {}): Promise<ExecutionInfo> {
    return record(this.#place, Lifecycle.FAILED, options);
  }

  /** Marks the execution CANCELLED, and keeps everything. */
  cancel(options: LifecycleOptions = {}): Promise<ExecutionInfo> {
    return record(this.#place, Lifecycle.CANCELLED, options);
  }

  /** Deletes variables, receipts and history, at once or after `keepHistory`. It may be repeated, but not from a scope. */
  complete(options: LifecycleOptions = {}): Promise<ExecutionInfo> {
    return record(this.#place, Lifecycle.COMPLETED, options);
  }

  /**
   * Starts or resumes the execution, runs `work`, and completes the execution if it is still RUNNING.
   * If `work` throws, it records FAILED with the error's class name, which keeps the variables for
   * another try, and rethrows. If the `signal` has been aborted by then, it records CANCELLED instead.
   * If `work` deletes the execution through this handle, nothing more is recorded.
   */
  run<T>(work: (execution: Execution) => T | Promise<T>, options: RunOptions = {}): Promise<T> {
    return recordAround(this.#place, () => work(this), options);
  }

  /** Describes the execution without renewing its lifetime. */
  describe(options: DescribeOptions = {}): Promise<Description> {
    return describe(this.#place, options);
  }

  /**
   * Removes the execution with its history, which frees the id. Tells whether there was one.
   * It is refused from a scope, and with STATE_LOST if a newer run than this handle's has taken the id.
   */
  async deleteExecution(options: WaitOptions = {}): Promise<boolean> {
    const { pipeline, remembered, execution, scope, state } = this.#place;
    const request = { execution, stateToken: state.token, scope };
    const { existed } = await pipeline.call("deleteExecution", execution, request, pipeline.deadline(options));
    state.token = "";
    remembered.forget(execution);
    return existed;
  }

  /** The events that are kept, fetched a page at a time. The timeout is for each page. */
  history(options: HistoryOptions = {}): AsyncGenerator<Event, void> {
    return history(this.#place, options);
  }

  /**
   * Follows the execution, which need not exist yet, from `afterRevision` or else from now. It sees
   * every write made after the promise resolves. A timeout, if given, is for the whole watch, as is the signal.
   */
  watch(options: EventOptions = {}): Promise<Watch> {
    return Watch.open(this.#place, options);
  }

  /**
   * Waits until an expression such as `vars.arrived >= 3` is true, and misses no moment at which it was. It has no
   * timeout unless one is given, and lasts across broken connections. If the run ends first, it fails with the reason.
   */
  waitUntil(expression: string | Expression, options: EvaluateOptions = {}): Promise<WaitResult> {
    return waitUntil(this.#place, expression, options);
  }

  /**
   * Makes a new execution with the variables, input, receipts and history that this one had at some moment, and gives
   * a handle on it. It appears whole or not at all. It is refused from a scope. Without a timeout, it may take as long
   * as it makes progress within the client's.
   */
  async fork(newId: string, options: ForkOptions = {}): Promise<Execution> {
    const stateToken = await fork(this.#place, newId, options);
    this.#place.remembered.replace(newId, stateToken);
    return new Execution(this.#place.elsewhere(newId, stateToken), this.#updates);
  }

  /**
   * Writes the whole execution as a file for `client.importExecution`. Like Node's `pipeline`, it ends the destination,
   * or destroys it on failure. The client's timeout bounds each silence from the sidecar.
   */
  export(destination: NodeJS.WritableStream, options: ExportOptions = {}): Promise<ExportResult> {
    return exportTo(this.#place, destination, options);
  }

  #write(operation: Operation, name: Name, value: unknown, options: WriteOptions): Promise<Result> {
    const { path, local, ifRevision } = options;
    return mutate(this.#place, { operation, name, value, path, local, ifRevision }, options);
  }
}

function valueOf({ value, valueJson }: Result, { decimals }: DecimalsOptions): ExactJson | undefined {
  return decimals ? decodeExact(valueJson) : value;
}
