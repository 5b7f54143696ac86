package runvars;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import runvars.v1.Call;
import runvars.v1.CallContext;
import runvars.v1.DeleteExecutionResponse;
import runvars.v1.ReadResponse;
import runvars.v1.Reply;
import runvars.v1.SetResponse;
import runvars.v1.WatchResponse;

class TokenMemoryTest extends ScriptedSidecar {
  private Peer peer;

  @Test
  void newHandlesAndWatchesCarryWhatTheClientRemembers() throws Exception {
    assertEquals(List.of("", ""), set(run, "a.1"));
    assertEquals(List.of("a.1", ""), set(run, "b.2"));
    assertEquals(List.of("", "b.2"), set(handle("run"), "b.3"));
    assertEquals(List.of("", ""), set(handle("other"), "c.1"));

    CompletableFuture<Snapshot> peek = handle("run").read(Option.peek());
    Call read = peer.next();
    assertEquals("b.3", read.getRead().getContext().getRememberedToken());
    peer.answer(read, Reply.newBuilder().setRead(ReadResponse.newBuilder().setStateToken("b.9")));
    peek.get();
    CompletableFuture<Watch> opening = CompletableFuture.supplyAsync(() -> client.execution("run").watch());
    Watcher watcher = watchers.take();
    assertEquals("b.3", watcher.request().getRememberedToken());
    watcher.replies().onNext(WatchResponse.newBuilder().setStateToken("b.9").build());
    opening.get().close();
    assertEquals(List.of("b.2", "b.3"), set(run, ""));
  }

  @Test
  void aDeletionCarriesTheHandlesTokenAndScopeAndDropsBothTokens() throws Exception {
    set(run, "a.1");
    CompletableFuture<Boolean> deleted = run.scope("sub").deleteExecution();
    Call deletion = peer.next();
    peer.answer(deletion, Reply.newBuilder().setDeleteExecution(DeleteExecutionResponse.getDefaultInstance()));
    deleted.get();
    assertEquals("a.1", deletion.getDeleteExecution().getStateToken());
    assertEquals(List.of("sub"), deletion.getDeleteExecution().getScopeList());
    assertEquals(List.of("", ""), set(run, ""));
  }

  @Test
  void aLateReplyDoesNotBringBackTheTokenOfADeletedExecution() throws Exception {
    set(run, "a.1");
    List<CompletableFuture<Result>> late = List.of(run.set("x", 1), handle("run").set("x", 1));
    CompletableFuture<Boolean> deleted = run.deleteExecution();
    List<Call> writes = List.of(peer.next(), peer.next());
    peer.answer(peer.next(), Reply.newBuilder().setDeleteExecution(DeleteExecutionResponse.getDefaultInstance()));
    deleted.get();
    writes.forEach(write -> peer.answer(write, stored("a.2")));
    late.forEach(CompletableFuture::join);
    assertEquals(List.of("", ""), set(handle("run"), ""));
  }

  @Test
  void aTokenThatAReplyDoesNotVouchForIsKept() throws Exception {
    List<CompletableFuture<Result>> overlapping = Stream.generate(() -> handle("run").set("x", 1)).limit(3).toList();
    peer = accept();
    for (String replied : List.of("a.2", "a.1", "b.3")) {
      peer.answer(peer.next(), stored(replied));
    }
    overlapping.forEach(CompletableFuture::join);
    assertEquals(List.of("", "a.2"), set(handle("run"), ""));
  }

  @Test
  void theExecutionThatWasUsedLeastLatelyIsForgotten() {
    TokenMemory memory = new TokenMemory();
    for (int index = 0; index < TokenMemory.MOST_EXECUTIONS; index++) {
      memory.update("" + index, held -> "a.1");
    }
    memory.beside("0", "");
    memory.update("new", held -> "a.1");
    assertEquals(
        List.of("a.1", "", "a.1", "a.1"), Stream.of("0", "1", "2", "new").map(id -> memory.beside(id, "")).toList());
  }

  private AsyncExecution handle(String id) {
    return client.execution(id).async();
  }

  /** Answers a write with this token, and gives the state token and the remembered one that it carried. */
  private List<String> set(AsyncExecution handle, String replied) throws Exception {
    CompletableFuture<Result> write = handle.set("x", 1);
    if (peer == null) {
      peer = accept();
    }
    Call call = peer.next();
    peer.answer(call, stored(replied));
    write.get();
    CallContext sent = call.getSet().getContext();
    return List.of(sent.getStateToken(), sent.getRememberedToken());
  }

  private static Reply.Builder stored(String token) {
    return Reply.newBuilder().setSet(SetResponse.newBuilder().setStateToken(token));
  }
}
