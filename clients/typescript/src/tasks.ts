/** Tasks of the Serverless Workflow DSL. */
import { encodeIfAny } from "./encode.js";
import type { RunTaskRequest, RunTaskResponse } from "./gen/runvars/v1/evaluation.js";
import { decode, type Json } from "./json.js";
import type { EvaluateOptions, KeyOptions, Place } from "./place.js";
import { printable } from "./printable.js";

export interface TaskOptions extends KeyOptions, EvaluateOptions {
  /** Names this occurrence of the task, so that a replay gets the same UUIDs and times. */
  idempotencyKey: string;
  /** The task's `output.as`, which makes `$output`. The default is the task's result. */
  outputAs?: unknown;
  /** The task's `export.as`, which replaces `$context`. The default leaves it unchanged. */
  exportAs?: unknown;
  /** Write the variables in the handle's own scope. */
  local?: boolean;
}

export interface TaskResult extends Omit<RunTaskResponse, "contextIsResult"> {
  result: Json;
  /** `$output` after the task. */
  output: Json;
  /** `$context` after the task. */
  context: Json;
}

export async function runTask(
  place: Place,
  task: Pick<RunTaskRequest, "setJson" | "resultJson">,
  options: TaskOptions,
): Promise<TaskResult> {
  const request = {
    ...task,
    context: place.context(options),
    outputAsJson: encodeIfAny(options.outputAs),
    exportAsJson: encodeIfAny(options.exportAs),
    local: options.local ?? false,
  };
  const { contextIsResult, ...reply } = await place.call("runTask", request, place.pipeline.deadline(options));
  // A large reply leaves out what it would repeat.
  reply.outputJson ||= reply.resultJson;
  reply.contextJson ||= contextIsResult ? reply.resultJson : reply.outputJson;
  return printable({
    ...reply,
    result: decode(reply.resultJson),
    output: decode(reply.outputJson),
    context: decode(reply.contextJson),
  });
}
