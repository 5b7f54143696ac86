package runvars;

import runvars.v1.RunTaskResponse;

/**
 * What a task of the Serverless Workflow DSL did.
 *
 * @param result the task's result
 * @param output {@code $output} after the task
 * @param context {@code $context} after the task
 * @param replayed whether this is the result of an earlier call with the same idempotency key
 * @param revision the revision that the task made
 */
public record TaskResult(Value result, Value output, Value context, boolean replayed, long revision) {
  static TaskResult of(RunTaskResponse reply) {
    return new TaskResult(
        new Value(reply.getResultJson()),
        new Value(reply.getOutputJson()),
        new Value(reply.getContextJson()),
        reply.getReplayed(),
        reply.getRevision());
  }
}
