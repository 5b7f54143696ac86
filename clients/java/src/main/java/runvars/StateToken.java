package runvars;

import runvars.v1.Reply;

/** The newest state token of an execution, shared by the handles derived from one another. */
final class StateToken {
  private volatile String token;

  StateToken(String token) {
    this.token = token;
  }

  String get() {
    return token;
  }

  void follow(Reply reply) {
    String newer = switch (reply.getOutcomeCase()) {
      case SET -> reply.getSet().getStateToken();
      case INCREMENT -> reply.getIncrement().getStateToken();
      case APPEND -> reply.getAppend().getStateToken();
      case MERGE -> reply.getMerge().getStateToken();
      case DELETE -> reply.getDelete().getStateToken();
      case APPLY -> reply.getApply().getStateToken();
      case READ -> reply.getRead().getStateToken();
      case CLOSE_SCOPE -> reply.getCloseScope().getStateToken();
      case RECORD_LIFECYCLE -> reply.getRecordLifecycle().getStateToken();
      case EVALUATE -> reply.getEvaluate().getStateToken();
      case DEFINE -> reply.getDefine().getStateToken();
      case RUN_TASK -> reply.getRunTask().getStateToken();
      default -> "";
    };
    if (!newer.isEmpty() || reply.hasDeleteExecution()) {
      token = newer;
    }
  }
}
