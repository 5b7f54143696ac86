package runvars;

import static runvars.v1.State.STATE_CANCELLED;
import static runvars.v1.State.STATE_FAILED;
import static runvars.v1.State.STATE_PAUSED;
import static runvars.v1.State.STATE_RUNNING;

import io.opentelemetry.context.Context;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import java.util.stream.Stream;
import runvars.Options.Group;

/** The lifecycle events around a user's work. */
final class Run {
  private final AsyncExecution execution;
  private final Option[] startOptions;
  private final Option[] laterOptions;

  Run(AsyncExecution execution, Option[] options) {
    this.execution = execution;
    this.startOptions = options;
    this.laterOptions = Stream.of(options).filter(option -> option.group == Group.TIMEOUT).toArray(Option[]::new);
  }

  CompletableFuture<ExecutionInfo> begin() {
    if (!execution.scopeSegments().isEmpty()) {
      return CompletableFuture.failedFuture(RunvarsException.invalidRequest(
          "run completes the whole execution, so it needs a handle with no scope, not one in "
              + execution.scopeSegments()));
    }
    // A replay shows the state at the first call, not the present one.
    return execution.start(startOptions).thenCompose(started -> started.replayed() || started.state() != STATE_RUNNING
        ? execution.resume(laterOptionsAnd(Option.ifState(STATE_PAUSED, STATE_FAILED, STATE_CANCELLED)))
        : CompletableFuture.completedFuture(started));
  }

  CompletableFuture<ExecutionInfo> complete() {
    return wasDeleted()
        ? CompletableFuture.completedFuture(null)
        : execution.complete(laterOptionsAnd(Option.ifState(STATE_RUNNING)));
  }

  /** Records the error's type, since its message may hold values. A failure to do so is attached to the error. */
  CompletableFuture<ExecutionInfo> fail(Throwable error) {
    if (wasDeleted()) {
      return CompletableFuture.completedFuture(null);
    }
    Option[] options = laterOptionsAnd(Option.reason(error.getClass().getSimpleName()));
    boolean wasCancelled = error instanceof InterruptedException || error instanceof CancellationException;
    return (wasCancelled ? execution.cancel(options) : execution.fail(options))
        .exceptionally(unrecorded -> {
          error.addSuppressed(unrecorded);
          return null;
        });
  }

  <T> CompletableFuture<T> around(Function<? super AsyncExecution, ? extends CompletionStage<T>> work) {
    // The work may end on any thread, outside the caller's trace.
    Context trace = Context.current();
    return begin().thenCompose(started -> CompletableFuture.completedFuture(execution)
        .thenCompose(work)
        .handle(trace.wrapFunction(this::<T>end))
        .thenCompose(Function.identity()));
  }

  /** Whether the work deleted the execution, which leaves no token. The id may then be a newer run's. */
  private boolean wasDeleted() {
    return execution.stateToken().isEmpty();
  }

  private Option[] laterOptionsAnd(Option option) {
    return Stream.concat(Stream.of(laterOptions), Stream.of(option)).toArray(Option[]::new);
  }

  private <T> CompletableFuture<T> end(T result, Throwable thrown) {
    if (thrown == null) {
      return complete().thenApply(completed -> result);
    }
    Throwable error = thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown;
    return fail(error).thenCompose(failed -> CompletableFuture.failedFuture(error));
  }
}
