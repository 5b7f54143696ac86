package runvars;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static runvars.v1.ErrorReason.ERROR_REASON_DEADLINE_EXCEEDED;
import static runvars.v1.ErrorReason.ERROR_REASON_OUTCOME_UNKNOWN;
import static runvars.v1.ErrorReason.ERROR_REASON_OVERLOADED;
import static runvars.v1.ErrorReason.ERROR_REASON_STORE_UNAVAILABLE;
import static runvars.v1.ErrorReason.ERROR_REASON_TYPE_MISMATCH;

import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import runvars.v1.Call;

class LaneTest extends ScriptedSidecar {
  private final List<CompletableFuture<Result>> writes = new ArrayList<>();
  private Peer peer;

  @AfterEach
  void withdraw() {
    writes.forEach(write -> write.cancel(false));
  }

  @Test
  void aPauseLastsUntilEveryCallOnTheStreamHasAReply() throws Exception {
    List<Call> sent = pauseAfter(2);
    expectNoMore();
    writes.add(run.set("x", "new"));
    Thread.sleep(50); // The backoff alone must not end the pause.
    expectNoMore();
    peer.refuse(sent.get(1), ERROR_REASON_OVERLOADED, true);
    assertEquals(1, peer.next().getSequence());
  }

  @Test
  void afterAPauseEachFinalAnswerAdmitsOneMoreCallInOrder() throws Exception {
    pauseAfter(7).stream().skip(1).forEach(call -> peer.refuse(call, ERROR_REASON_OVERLOADED, true));
    long sequence = 0;
    for (int limit : List.of(1, 2, 4)) {
      List<Call> calls = take(limit);
      expectNoMore();
      for (Call call : calls) {
        assertEquals(++sequence, call.getSequence());
        peer.refuse(call, ERROR_REASON_TYPE_MISMATCH, false);
      }
    }
  }

  @Test
  void aNewStreamEndsAPauseAndKeepsTheOrder() throws Exception {
    pauseAfter(20);
    expectNoMore();
    peer.end(Status.UNAVAILABLE);
    peer = accept();
    long sequence = 0;
    for (Call call : take(20)) {
      assertEquals(++sequence, call.getSequence());
      assertEquals(sequence > 1, call.getResentAfterMs() > 0);
    }
  }

  @Test
  void withdrawingTheLastCallOnTheStreamEndsAPause() throws Exception {
    pauseAfter(2);
    writes.get(1).cancel(false);
    assertEquals(1, peer.next().getSequence());
  }

  @Test
  void aRefusedCallIsNotResentAtTheEndOfItsTimeUnlessInDoubt() {
    PendingCall call = new PendingCall("run", Call.newBuilder(), Duration.ofHours(1).toNanos(), null, null);
    new Lane().add(call);
    long nearTheEnd = call.deadlineNanos - Duration.ofMillis(200).toNanos();
    assertFalse(call.isTooLate(nearTheEnd));
    call.refused(new RunvarsException(ERROR_REASON_OVERLOADED, ""));
    assertFalse(call.isTooLate(call.deadlineNanos - Duration.ofMillis(400).toNanos()));
    assertTrue(call.isTooLate(nearTheEnd));
    call.doubt();
    assertFalse(call.isTooLate(nearTheEnd));
  }

  @Test
  void aCallHeldBehindAPauseIsToldWhatIsInTheWayAndIsNotInDoubt() throws Exception {
    List<Call> sent = pauseAfter(3);
    expectNoMore();
    assertFails(ERROR_REASON_OVERLOADED, run.set("x", 1, Option.timeout(Duration.ofMillis(50))));
    peer.refuse(sent.get(1), ERROR_REASON_OUTCOME_UNKNOWN, true);
    expectNoMore();
    RunvarsException error =
        assertFails(ERROR_REASON_STORE_UNAVAILABLE, run.set("x", 1, Option.timeout(Duration.ofMillis(50))));
    assertTrue(error.getMessage().contains(REFUSAL_CAUSE));
  }

  @Test
  void aWriteInDoubtGivesTheCauseOnceAndNotTheRefusalsMessage() throws Exception {
    CompletableFuture<Result> write = run.set("x", 1);
    peer = accept();
    peer.refuse(peer.next(), ERROR_REASON_OUTCOME_UNKNOWN, true);
    peer.refuse(peer.next(), ERROR_REASON_STORE_UNAVAILABLE, true);
    peer.refuse(peer.next(), ERROR_REASON_DEADLINE_EXCEEDED, false);
    RunvarsException error = assertFails(ERROR_REASON_OUTCOME_UNKNOWN, write);
    assertEquals(2, error.getMessage().split(REFUSAL_CAUSE, -1).length);
    assertFalse(error.getMessage().contains(REFUSAL_CLAIM));
    assertEquals(REFUSAL_CAUSE, error.metadata().get("cause"));
  }

  /** Sends that many calls, and refuses the first. */
  private List<Call> pauseAfter(int count) throws InterruptedException {
    for (int index = 0; index < count; index++) {
      writes.add(run.set("x", index));
    }
    peer = accept();
    List<Call> sent = take(count);
    peer.refuse(sent.get(0), ERROR_REASON_OVERLOADED, true);
    return sent;
  }

  private List<Call> take(int count) throws InterruptedException {
    List<Call> calls = new ArrayList<>();
    while (calls.size() < count) {
      calls.add(peer.next());
    }
    return calls;
  }

  /** Shows that the execution sends nothing, and that another is not held up. */
  private void expectNoMore() throws Exception {
    for (int round = 0; round < 2; round++) { // The first ensures that the client has seen all earlier replies.
      CompletableFuture<Result> write = client.execution("other").async().set("x", 1);
      writes.add(write);
      Call call = peer.next();
      assertEquals("other", call.getSet().getContext().getExecution());
      peer.succeed(call);
      write.get();
    }
  }
}
