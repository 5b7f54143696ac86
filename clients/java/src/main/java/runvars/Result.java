package runvars;

import java.util.List;
import java.util.Optional;
import runvars.v1.Reply;

/**
 * What one mutation did.
 *
 * @param name the variable's name, after any template
 * @param scope the scope in which the write landed
 * @param revision the revision that the call made
 * @param value an increment's new total or a computed operand; a literal is not sent back
 * @param length the array's length after an append
 * @param existed whether the variable was there before
 * @param replayed whether this is the result of an earlier call with the same idempotency key
 */
public record Result(
    String name,
    List<String> scope,
    long revision,
    Optional<Value> value,
    long length,
    boolean existed,
    boolean replayed) {

  /** An increment's new total. */
  public Value total() {
    return value.orElseThrow(() -> new IllegalStateException("only an increment has a total"));
  }

  static Result of(Reply reply) {
    return of(switch (reply.getOutcomeCase()) {
      case INCREMENT -> reply.getIncrement().getResult();
      case APPEND -> reply.getAppend().getResult();
      case MERGE -> reply.getMerge().getResult();
      case DELETE -> reply.getDelete().getResult();
      default -> reply.getSet().getResult();
    });
  }

  static Result of(runvars.v1.Result result) {
    return new Result(
        result.getName(),
        result.getScopeList(),
        result.getRevision(),
        Value.unlessEmpty(result.getValueJson()),
        result.getLength(),
        result.getExisted(),
        result.getReplayed());
  }
}
