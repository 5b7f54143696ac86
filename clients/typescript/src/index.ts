/** The names that the package exports. */

export { Client, type Finding, type Graph, type ListOptions } from "./client.js";
export type { ExportOptions, ExportResult } from "./copy/export.js";
export type { ForkOptions } from "./copy/fork.js";
export type { ImportOptions, ImportSource } from "./copy/import.js";
export type { CopyOptions, Progress } from "./copy/options.js";
export type { DefinedOnce, DefinedPerRow, DefineOptions, PerRowOptions } from "./define.js";
export type { Duration } from "./durations.js";
export { encode as stringify } from "./encode.js";
export { type Reason, RunvarsError } from "./errors.js";
export type { Execution } from "./execution.js";
export type { Feed, FeedEvent, FeedOptions } from "./feed.js";
export type { CheckGraphResponse as GraphCheck, RowError } from "./gen/runvars/v1/evaluation.js";
export type { Origin } from "./gen/runvars/v1/execution.js";
export type { Change, Event, EventOptions, HistoryOptions, Lifecycle } from "./history.js";
export type { DecimalsOptions, ExactJson, ExactNumber, Json, JsonNumber } from "./json.js";
export { decodeExact as parseExact, RawJson } from "./json.js";
export type { Labels } from "./labels.js";
export type {
  DescribeOptions,
  Description,
  ExecutionInfo,
  LifecycleOptions,
  RunOptions,
  StartOptions,
  State,
} from "./lifecycle.js";
export type { Mutation, Name, Operation, Result, WriteOptions } from "./mutations.js";
export { Expression, Jq, Template, Text } from "./operands.js";
export type { ClientOptions } from "./options.js";
export type { Path } from "./paths.js";
export type { CallOptions, EvaluateOptions, KeyOptions, PeekOptions, ReasonOptions } from "./place.js";
export type { GetOptions, ReadOptions, Snapshot, Variable } from "./reads.js";
export type { TaskOptions, TaskResult } from "./tasks.js";
export type { WaitOptions } from "./transport/pipeline.js";
export type { UpdateOptions } from "./update.js";
export type { WaitResult } from "./wait.js";
export type { Watch } from "./watch.js";
