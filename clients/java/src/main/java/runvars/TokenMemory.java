package runvars;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.UnaryOperator;

/** A token for each of the executions that a client used most lately, so that a new handle notices a loss too. */
final class TokenMemory {
  static final int MOST_EXECUTIONS = 10_000;

  /** In order of use, which a lookup counts as. */
  private final Map<String, String> tokens = new LinkedHashMap<>(16, 0.75f, true);

  /** The token to send beside this state token: none if the two are equal. */
  synchronized String beside(String execution, String stateToken) {
    String remembered = tokens.getOrDefault(execution, "");
    return remembered.equals(stateToken) ? "" : remembered;
  }

  synchronized boolean has(String execution) {
    return tokens.containsKey(execution);
  }

  /** Replaces an execution's token, where the empty one stands for none. */
  synchronized void update(String execution, UnaryOperator<String> change) {
    tokens.compute(execution, (id, held) -> {
      String changed = change.apply(held == null ? "" : held);
      return changed.isEmpty() ? null : changed;
    });
    if (tokens.size() > MOST_EXECUTIONS) {
      tokens.remove(tokens.keySet().iterator().next());
    }
  }
}
