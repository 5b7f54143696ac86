package runvars;

import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import runvars.v1.Event;
import runvars.v1.VariableServiceGrpc;
import runvars.v1.WatchRequest;
import runvars.v1.WatchResponse;

/**
 * An execution's events, in order, once and with no gap, across broken connections. It ends after the execution
 * completes or expires. One thread reads it; any thread may close it, which ends the reading.
 */
public final class Watch implements Iterable<Event>, AutoCloseable {
  private sealed interface Signal {}

  private record Replied(WatchResponse reply) implements Signal {}

  private record Ended(Status status, Metadata trailers) implements Signal {}

  private final Transport transport;
  private final WatchRequest.Builder request;
  private final BlockingQueue<Signal> signals = new LinkedBlockingQueue<>();
  private final Queue<Event> events = new ArrayDeque<>();
  private final Backoff backoff = new Backoff();

  private ClientCall<WatchRequest, WatchResponse> stream;
  private long reopenAtNanos = System.nanoTime();
  private RunvarsException outage;
  private RunvarsException failure;
  private boolean isComplete;
  private volatile boolean isClosed;

  private Watch(Transport transport, WatchRequest.Builder request) {
    this.transport = transport;
    this.request = request;
  }

  /** Returns once the sidecar has answered, so that any later write is seen. */
  static Watch open(Transport transport, WatchRequest.Builder request, Duration timeout) {
    Watch watch = new Watch(transport, request);
    try {
      if (!watch.receive(System.nanoTime() + timeout.toNanos())) {
        throw watch.outage == null ? transport.connection.unreachable(null) : watch.outage;
      }
      return watch;
    } catch (RuntimeException error) {
      watch.close();
      throw error;
    }
  }

  /** The next event, or nothing if none comes in time or the watch {@linkplain #hasEnded has ended}. */
  public Optional<Event> poll(Duration timeout) {
    long deadline = System.nanoTime() + TimeUnit.NANOSECONDS.convert(timeout);
    boolean mayHaveMore = true;
    while (events.isEmpty() && mayHaveMore) {
      mayHaveMore = receive(deadline);
    }
    return isClosed ? Optional.empty() : Optional.ofNullable(events.poll());
  }

  /** Whether no more events will come. */
  public boolean hasEnded() {
    return isClosed || isComplete && events.isEmpty();
  }

  /** The events not yet taken. It blocks for each, and throws {@link RunvarsException} if the watch fails. */
  @Override
  public Iterator<Event> iterator() {
    return Stream.generate(this::take).takeWhile(Objects::nonNull).iterator();
  }

  @Override
  public synchronized void close() {
    if (!isClosed && stream != null) {
      unlessClientIsGone(() -> stream.cancel("the watch was closed", null));
    }
    isClosed = true;
    signals.add(new Ended(Status.OK, null));
  }

  private Event take() {
    return poll(Duration.ofNanos(Long.MAX_VALUE)).orElse(null);
  }

  /** Waits for one reply, on a new stream if need be. Returns false at the deadline or the end. */
  private boolean receive(long deadlineNanos) {
    while (!isClosed && !isComplete) {
      if (failure != null) {
        throw failure;
      }
      long now = System.nanoTime();
      long wait = ensureStream(now) ? deadlineNanos - now : Math.min(deadlineNanos - now, reopenAtNanos - now);
      Signal signal = nextSignal(wait);
      if (signal instanceof Replied replied) {
        accept(replied.reply());
        return true;
      } else if (signal instanceof Ended ended) {
        broke(ended);
      } else if (deadlineNanos - System.nanoTime() <= 0) {
        return false;
      }
    }
    return false;
  }

  private Signal nextSignal(long waitNanos) {
    try {
      return signals.poll(waitNanos, TimeUnit.NANOSECONDS);
    } catch (InterruptedException interrupted) {
      throw Transport.interruption();
    }
  }

  /** Opens a stream if one is due, and returns whether there is one. */
  private synchronized boolean ensureStream(long nowNanos) {
    if (stream == null && !isClosed && nowNanos - reopenAtNanos >= 0) {
      transport.requireOpen();
      try {
        openStream();
      } catch (StatusRuntimeException notOpened) {
        broke(new Ended(notOpened.getStatus(), new Metadata()));
      }
    }
    return stream != null;
  }

  private void openStream() {
    stream = transport.connection.open(VariableServiceGrpc.getWatchMethod(), new ClientCall.Listener<>() {
      @Override
      public void onMessage(WatchResponse reply) {
        signals.add(new Replied(reply));
      }

      @Override
      public void onClose(Status status, Metadata trailers) {
        signals.add(new Ended(status, trailers));
      }
    });
    request.setRememberedToken(transport.tokens.beside(request.getExecution(), request.getStateToken()));
    stream.sendMessage(request.build());
    stream.halfClose();
    stream.request(1);
  }

  private synchronized void accept(WatchResponse reply) {
    events.addAll(reply.getEventsList());
    request.setAfterRevision(reply.getRevision());
    if (!reply.getStateToken().isEmpty()) {
      request.setStateToken(reply.getStateToken());
    }
    backoff.reset();
    // One reply at a time, so that a slow reader holds the sidecar back instead of filling memory.
    unlessClientIsGone(() -> stream.request(1));
  }

  private synchronized void broke(Ended ended) {
    stream = null;
    if (ended.status().isOk()) {
      isComplete = true;
    } else if (!Statuses.isFinal(ended.status(), ended.trailers())) {
      outage = Statuses.hasReason(ended.trailers())
          ? Statuses.failure(ended.status(), ended.trailers())
          : transport.connection.unreachable(ended.status());
      reopenAtNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(backoff.nextMillis());
    } else {
      failure = Statuses.failure(ended.status(), ended.trailers());
    }
  }

  private static void unlessClientIsGone(Runnable streamOperation) {
    try {
      streamOperation.run();
    } catch (RejectedExecutionException loopHasStopped) {
      // Closing the client has already ended the stream, and that signal is in the queue.
    }
  }
}
