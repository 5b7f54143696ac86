package runvars;

import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.function.LongFunction;

/** One execution's unanswered calls, and when the next of them may be sent. It follows pipeline.proto. */
final class Lane {
  private static final int NO_LIMIT = Integer.MAX_VALUE;

  /** In sequence order. */
  final Set<PendingCall> calls = new LinkedHashSet<>();

  /** How many of them are on the stream. */
  int onStream;

  /** The cost of those calls. */
  int held;

  /** Where it waits for its turn, or null. */
  Set<Lane> line;

  /** The refusal that holds the calls back, until one of them gets past it. */
  RunvarsException obstacle;

  /** The calls to send, in order. One that has ended is dropped when it comes to the front. */
  private final Queue<PendingCall> unsent = new ArrayDeque<>(1);

  private final Backoff backoff = new Backoff();
  private boolean isPaused;
  private Future<?> backingOff;
  private int limit = NO_LIMIT;

  void add(PendingCall call) {
    call.lane = this;
    calls.add(call);
    unsent.add(call);
  }

  void remove(PendingCall call) {
    call.lane = null;
    calls.remove(call);
    dropEnded();
  }

  long lowestUnanswered() {
    return calls.iterator().next().sequence;
  }

  /** Whether there is a next call, and neither a pause nor its limit holds it back. */
  boolean maySend() {
    return !unsent.isEmpty() && !isPaused && onStream < limit;
  }

  PendingCall next() {
    return unsent.element();
  }

  void sentNext() {
    onStream++;
    unsent.remove();
    dropEnded();
  }

  /** Starts a pause unless there is one. The timer, given the milliseconds, must call {@link #backedOff} after them. */
  void pause(RunvarsException refusal, LongFunction<Future<?>> timer) {
    obstacle = refusal;
    if (!isPaused) {
      isPaused = true;
      backingOff = timer.apply(backoff.nextMillis());
    }
  }

  void backedOff() {
    backingOff = null;
  }

  /** Ends a pause whose backoff has passed and whose calls all have their replies. */
  void resumeIfDue() {
    if (isPaused && backingOff == null && onStream == 0) {
      restart(1);
    }
  }

  /** Accounts for a final answer to one of the calls. */
  void answered() {
    backoff.reset();
    if (limit != NO_LIMIT && !isPaused) {
      limit++;
      obstacle = null;
    }
  }

  /** Ends any pause and limit, and starts again from the first call. None is on the stream. */
  void reset() {
    if (backingOff != null) {
      backingOff.cancel(false);
      backingOff = null;
    }
    obstacle = null;
    restart(NO_LIMIT);
  }

  private void restart(int newLimit) {
    isPaused = false;
    limit = newLimit;
    unsent.clear();
    unsent.addAll(calls);
  }

  private void dropEnded() {
    while (!unsent.isEmpty() && unsent.element().lane == null) {
      unsent.remove();
    }
  }
}
