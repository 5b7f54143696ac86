package runvars;

import java.util.List;
import java.util.Map;
import runvars.v1.State;

/**
 * Variables as of one revision.
 *
 * @param values what the handle's scope sees, by name, in the order asked or else sorted
 * @param variables the same with their scopes and revisions, and any descendants' variables
 * @param missing the names and paths that are not there
 * @param revision the snapshot's revision
 * @param state the execution's state now
 */
public record Snapshot(
    Map<String, Value> values, List<Variable> variables, List<String> missing, long revision, State state) {

  /** A variable or a part of one, with the scope that holds it and the revision of its last change. */
  public record Variable(String name, Value value, List<String> scope, long revision) {}
}
