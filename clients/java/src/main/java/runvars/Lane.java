package runvars;

import java.util.LinkedHashSet;
import java.util.Set;

/** The unanswered calls of one execution. They back off together, so that a new call does not pass a refused one. */
final class Lane {
  /** In sequence order. */
  final Set<PendingCall> calls = new LinkedHashSet<>();

  final Backoff backoff = new Backoff();
  /** The error from which the lane is backing off, or null. */
  RunvarsException pausedBy;

  long lowestUnanswered() {
    return calls.iterator().next().sequence;
  }
}
