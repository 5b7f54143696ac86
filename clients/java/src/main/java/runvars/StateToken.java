package runvars;

import java.util.function.BiConsumer;
import java.util.function.Consumer;
import runvars.v1.CallContext;
import runvars.v1.CallOrBuilder;
import runvars.v1.Reply;

/** The state token of an execution, shared by the handles derived from one another. It feeds the client's memory. */
final class StateToken {
  private final TokenMemory memory;
  private volatile String token;

  StateToken(TokenMemory memory, String token) {
    this.memory = memory;
    this.token = token;
  }

  String get() {
    return token;
  }

  /** Puts this token and the remembered one in the context of a request. */
  CallContext.Builder stamp(CallContext.Builder context) {
    String held = token;
    return context.setStateToken(held).setRememberedToken(memory.beside(context.getExecution(), held));
  }

  /** What follows the reply to a call that is sent now. */
  Consumer<Reply> follower(String execution, CallOrBuilder call) {
    // The call can't tell: a remembered token is left out when it is the state token, as when there is none.
    boolean wasRemembered = memory.has(execution);
    return reply -> follow(call, reply, wasRemembered);
  }

  /** Only the transport's thread calls this, so nothing comes between its read and its write. */
  private void follow(CallOrBuilder call, Reply reply, boolean wasRemembered) {
    BiConsumer<CallContext, String> both = (sent, replied) -> {
      followInHandle(sent, replied);
      memory.update(sent.getExecution(), held -> newer(held, carried(sent, held, wasRemembered), replied));
    };
    // A peek may show a write that no replica has yet, so its token is not remembered.
    boolean peeks = call.getRead().getPeek() || call.getEvaluate().getPeek();
    BiConsumer<CallContext, String> read = peeks ? this::followInHandle : both;
    switch (reply.getOutcomeCase()) {
      case SET -> both.accept(call.getSet().getContext(), reply.getSet().getStateToken());
      case INCREMENT -> both.accept(call.getIncrement().getContext(), reply.getIncrement().getStateToken());
      case APPEND -> both.accept(call.getAppend().getContext(), reply.getAppend().getStateToken());
      case MERGE -> both.accept(call.getMerge().getContext(), reply.getMerge().getStateToken());
      case DELETE -> both.accept(call.getDelete().getContext(), reply.getDelete().getStateToken());
      case APPLY -> both.accept(call.getApply().getContext(), reply.getApply().getStateToken());
      case READ -> read.accept(call.getRead().getContext(), reply.getRead().getStateToken());
      case CLOSE_SCOPE -> both.accept(call.getCloseScope().getContext(), reply.getCloseScope().getStateToken());
      case RECORD_LIFECYCLE ->
          both.accept(call.getRecordLifecycle().getContext(), reply.getRecordLifecycle().getStateToken());
      case EVALUATE -> read.accept(call.getEvaluate().getContext(), reply.getEvaluate().getStateToken());
      case DEFINE -> both.accept(call.getDefine().getContext(), reply.getDefine().getStateToken());
      case RUN_TASK -> both.accept(call.getRunTask().getContext(), reply.getRunTask().getStateToken());
      case DELETE_EXECUTION -> {
        token = "";
        memory.update(call.getDeleteExecution().getExecution(), held -> "");
      }
      default -> {
        // The other replies have no token.
      }
    }
  }

  /** Whether a call carried what is remembered now. One from before a deletion did not, so it brings nothing back. */
  private static boolean carried(CallContext sent, String held, boolean wasRemembered) {
    return held.isEmpty()
        ? !wasRemembered
        : held.equals(sent.getRememberedToken()) || held.equals(sent.getStateToken());
  }

  private void followInHandle(CallContext sent, String replied) {
    String held = token;
    token = newer(held, held.equals(sent.getStateToken()), replied);
  }

  /**
   * Takes a reply's token only if it vouches for the one held, which would otherwise never be checked. It does if the
   * call carried the one held, or if it is later in the same epoch.
   */
  private static String newer(String held, boolean wasCarried, String replied) {
    return !replied.isEmpty() && (wasCarried || isLaterInEpoch(replied, held)) ? replied : held;
  }

  private static boolean isLaterInEpoch(String replied, String held) {
    int dot = held.indexOf('.');
    return dot >= 0 && replied.regionMatches(0, held, 0, dot + 1) && replied.compareTo(held) > 0;
  }
}
