package runvars;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static runvars.v1.ErrorReason.ERROR_REASON_BAD_TOKEN;
import static runvars.v1.ErrorReason.ERROR_REASON_DEADLINE_EXCEEDED;
import static runvars.v1.ErrorReason.ERROR_REASON_INVALID_REQUEST;
import static runvars.v1.ErrorReason.ERROR_REASON_OUTCOME_UNKNOWN;
import static runvars.v1.ErrorReason.ERROR_REASON_OVERLOADED;
import static runvars.v1.ErrorReason.ERROR_REASON_STORE_FULL;
import static runvars.v1.ErrorReason.ERROR_REASON_STORE_UNAVAILABLE;

import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import runvars.v1.Call;
import runvars.v1.PipelineRequest;

class PipelineTest extends ScriptedSidecar {
  @Test
  void nothingIsSentBeforeTheGreeting() throws Exception {
    CompletableFuture<Result> early = run.set("x", 1, Option.timeout(Duration.ofMillis(200)));
    assertFails(ERROR_REASON_STORE_UNAVAILABLE, early);
    run.set("y", 1);
    Peer peer = accept();
    Call first = peer.next();
    assertEquals("y", first.getSet().getVariable().getName());
    peer.succeed(first);
  }

  @Test
  void queuedCallsShareFrames() throws Exception {
    List<CompletableFuture<Result>> calls =
        IntStream.range(0, 1030).mapToObj(index -> client.execution("run-" + index).async().set("x", index)).toList();
    Peer peer = accept();
    for (int count : List.of(512, 512, 6)) {
      assertEquals(count, peer.frames.take().getCallsCount());
    }
    calls.forEach(call -> call.cancel(false));
  }

  @Test
  void largeCallsGoInFramesOfTheirOwn() throws Exception {
    IntStream.range(0, 4).forEach(index -> run.set("x", "x".repeat(3_000_000)));
    Peer peer = accept();
    for (int index = 0; index < 4; index++) {
      PipelineRequest frame = peer.frames.take();
      assertEquals(1, frame.getCallsCount());
      peer.succeed(frame.getCalls(0));
    }
  }

  @Test
  void lowestUnansweredIsKeptForEachExecution() throws Exception {
    run.set("x", 1);
    client.execution("other").async().set("x", 1);
    run.set("x", 1);
    Peer peer = accept();
    List<Call> calls = List.of(peer.next(), peer.next(), peer.next());
    assertEquals(List.of(1L, 2L, 1L), calls.stream().map(Call::getLowestUnanswered).toList());
    calls.forEach(peer::succeed);
  }

  @Test
  void unansweredCallsAreResentUnchangedAndInOrder() throws Exception {
    IntStream.range(0, 3).forEach(index -> run.set("x", index));
    Peer broken = accept();
    List<Call> sent = List.of(broken.next(), broken.next(), broken.next());
    broken.succeed(sent.get(1));
    broken.end(Status.UNAVAILABLE);
    Peer peer = accept();
    for (Call original : List.of(sent.get(0), sent.get(2))) {
      Call again = peer.next();
      assertEquals(original.getSequence(), again.getSequence());
      assertEquals(original.getSet(), again.getSet());
      assertEquals(0, original.getResentAfterMs());
      assertTrue(again.getResentAfterMs() > 0);
      peer.succeed(again);
    }
  }

  @Test
  void aRefusedCallIsResentAndIsNotInDoubt() throws Exception {
    CompletableFuture<Result> write = run.set("x", 1);
    Peer peer = accept();
    peer.refuse(peer.next(), ERROR_REASON_OVERLOADED, true);
    Call again = peer.next();
    assertEquals(List.of(1L, 0), List.of(again.getSequence(), again.getResentAfterMs()));
    peer.refuse(again, ERROR_REASON_DEADLINE_EXCEEDED, false);
    assertFails(ERROR_REASON_OVERLOADED, write);
  }

  @Test
  void aWriteInDoubtStaysSoUnlessTheSidecarLookedForItsReceipt() throws Exception {
    CompletableFuture<Result> late = run.set("x", 1);
    CompletableFuture<Result> full = run.set("y", 1);
    Peer peer = accept();
    List.of(peer.next(), peer.next()).forEach(call -> peer.refuse(call, ERROR_REASON_OUTCOME_UNKNOWN, true));
    peer.refuse(peer.next(), ERROR_REASON_DEADLINE_EXCEEDED, false);
    peer.refuse(peer.next(), ERROR_REASON_STORE_FULL, false);
    assertFails(ERROR_REASON_OUTCOME_UNKNOWN, late);
    assertFails(ERROR_REASON_STORE_FULL, full);
  }

  @Test
  void aBadTokenDoesNotHideAWriteInDoubt() throws Exception {
    CompletableFuture<Result> write = run.set("x", 1);
    CompletableFuture<Snapshot> read = run.read();
    Peer broken = accept();
    broken.next();
    broken.end(Status.UNAVAILABLE);
    peers.take().end(Status.UNAUTHENTICATED);
    assertFails(ERROR_REASON_OUTCOME_UNKNOWN, write);
    assertFails(ERROR_REASON_BAD_TOKEN, read);
  }

  @Test
  void anotherKindOfServerFailsCallsAtOnce() throws Exception {
    CompletableFuture<Result> write = run.set("x", 1, Option.timeout(Duration.ofHours(1)));
    peers.take().end(Status.UNIMPLEMENTED);
    assertFails(ERROR_REASON_STORE_UNAVAILABLE, write);
  }

  @Test
  void aStreamThatTheSidecarRefusesForGoodFailsCallsAtOnce() throws Exception {
    CompletableFuture<Result> write = run.set("x", 1, Option.timeout(Duration.ofHours(1)));
    peers.take().end(Status.INVALID_ARGUMENT, "INVALID_REQUEST");
    assertFails(ERROR_REASON_INVALID_REQUEST, write);
  }

  @Test
  void aCancelledCallIsWithdrawnAndCountsAsAnswered() throws Exception {
    CompletableFuture<Result> write = run.set("x", 1);
    Peer peer = accept();
    peer.next();
    write.cancel(false);
    assertEquals(List.of(1L), peer.frames.take().getCancelledList());
    run.set("y", 1);
    Call next = peer.next();
    assertEquals(2, next.getLowestUnanswered());
    peer.succeed(next);
  }

  @Test
  void anInterruptWithdrawsABlockingCallAndStaysSet() throws Exception {
    CompletableFuture<Boolean> stillInterrupted = new CompletableFuture<>();
    Thread caller = new Thread(() -> {
      assertThrows(CancellationException.class, () -> run.blocking().set("x", 1));
      stillInterrupted.complete(Thread.interrupted());
    });
    caller.start();
    Peer peer = accept();
    peer.next();
    caller.interrupt();
    assertTrue(stillInterrupted.get());
    assertEquals(List.of(1L), peer.frames.take().getCancelledList());
  }

  @Test
  void blockedCallbacksHoldUpNoOtherCall() throws Exception {
    Semaphore gate = new Semaphore(0);
    List<CompletableFuture<?>> blocked = new ArrayList<>();
    for (int index = 0; index < 50; index++) {
      blocked.add(run.set("x", index).thenRun(gate::acquireUninterruptibly));
    }
    CompletableFuture<Result> last = run.set("y", 1);
    Peer peer = accept();
    for (int index = 0; index <= 50; index++) {
      peer.succeed(peer.next());
    }
    last.get();
    assertFalse(blocked.stream().anyMatch(CompletableFuture::isDone));
    gate.release(50);
  }

  @Test
  void aCallbackMayMakeBlockingCallsAndCloseTheClient() throws Exception {
    CompletableFuture<Void> done = run.set("x", 1).thenRun(() -> {
      run.blocking().set("y", 2);
      client.close();
    });
    Peer peer = accept();
    peer.succeed(peer.next());
    peer.succeed(peer.next());
    done.get();
    assertEquals("after-2", run.stateToken());
  }

  @Test
  void closeWaitsForCallsInFlightAndRefusesLaterOnes() throws Exception {
    CompletableFuture<Result> write = run.set("x", 1);
    Peer peer = accept();
    Thread closing = new Thread(client::close);
    closing.start();
    while (closing.getState() != Thread.State.WAITING) {
      Thread.sleep(1);
    }
    CompletionException late = assertThrows(CompletionException.class, () -> run.set("y", 1).join());
    assertInstanceOf(IllegalStateException.class, late.getCause());
    peer.succeed(peer.next());
    closing.join();
    assertTrue(write.isDone() && !write.isCompletedExceptionally());
  }
}
