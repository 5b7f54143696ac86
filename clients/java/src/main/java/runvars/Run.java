package runvars;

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
    return execution.start(startOptions).thenCompose(started -> switch (started.state()) {
      case STATE_PAUSED, STATE_FAILED, STATE_CANCELLED -> execution.resume(laterOptions);
      default -> CompletableFuture.completedFuture(started);
    });
  }

  CompletableFuture<ExecutionInfo> complete() {
    return execution.complete(laterOptions);
  }

  /** Records the error's type, since its message may hold values. A failure to do so is attached to the error. */
  CompletableFuture<ExecutionInfo> fail(Throwable error) {
    Option reason = Option.reason(error.getClass().getSimpleName());
    Option[] options = Stream.concat(Stream.of(laterOptions), Stream.of(reason)).toArray(Option[]::new);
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

  private <T> CompletableFuture<T> end(T result, Throwable thrown) {
    if (thrown == null) {
      return complete().thenApply(completed -> result);
    }
    Throwable error = thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown;
    return fail(error).thenCompose(failed -> CompletableFuture.failedFuture(error));
  }
}
