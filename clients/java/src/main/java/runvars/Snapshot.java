package runvars;

import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import runvars.v1.State;

/**
 * Variables as of one revision.
 *
 * @param values what the handle's scope sees, by name, in the order asked or else sorted
 * @param variables the same with their scopes and revisions, and any descendants' variables
 * @param missing the names and paths that are not there
 * @param revision the snapshot's revision
 * @param state the execution's state now
 * @param missingRevisions for each missing name, the {@code ifRevision} of a write that counts on its absence: the
 *     revision of the variable in which the path led nowhere, or 0
 * @param truncated whether {@link Option#maxVariables} left something out
 */
public record Snapshot(
    Map<String, Value> values,
    List<Variable> variables,
    List<String> missing,
    long revision,
    State state,
    Map<String, Long> missingRevisions,
    boolean truncated) {

  /**
   * A variable or a part of one.
   *
   * @param name the name or path that was asked for
   * @param value its value
   * @param scope the scope that holds it
   * @param revision the revision of its last change
   * @param masked whether it is secret, and the value is only the string {@code "[secret]"}, as with
   *     {@link Option#peek}, {@link Option#atRevision} or a read-only token
   */
  public record Variable(String name, Value value, List<String> scope, long revision, boolean masked) {}

  /** Whether the value in a read of one name is a mask. */
  boolean isMasked() {
    return variables.stream().anyMatch(one -> one.masked() && one.value().equals(values.get(one.name())));
  }

  /** The value in a read of one name, or else the fallback, which may be null. */
  Optional<Value> only(Value fallback) {
    return values.values().stream().findFirst().or(() -> Optional.ofNullable(fallback));
  }

  Value require(String name, Value fallback) {
    return only(fallback).orElseThrow(
        () -> new NoSuchElementException("there is no value at `" + name + "`; give a default with Option.orElse"));
  }
}
