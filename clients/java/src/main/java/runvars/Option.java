package runvars;

import com.google.protobuf.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import runvars.Options.Group;
import runvars.v1.Operation;
import runvars.v1.State;

/** A setting of one call. A call refuses one that means nothing to it, with {@code INVALID_REQUEST}. */
public final class Option {
  final Group group;
  final Consumer<Options> effect;
  private final String name;

  private Option(String name, Group group, Consumer<Options> effect) {
    this.name = name;
    this.group = group;
    this.effect = effect;
  }

  /**
   * Any call: how long each of its requests may take, resends included. For an update, a watch, a wait, a fork, an
   * export or an import it bounds the whole.
   */
  public static Option timeout(Duration timeout) {
    return new Option("timeout", Group.TIMEOUT, call -> {
      if (!Durations.isTimeout(timeout)) {
        throw RunvarsException.invalidRequest("timeout " + Durations.TIMEOUT_RULE);
      }
      call.timeout = timeout;
    });
  }

  /** Writes: a repeat with the same scope, node and key returns the first result and changes nothing. */
  public static Option idempotencyKey(String key) {
    return new Option(
        "idempotencyKey", Group.CONTEXT, call -> call.context.setIdempotencyKey(Unicode.checked(key, "the key")));
  }

  /** Writes: lets a repeat of the idempotency key carry other operands and data. */
  public static Option firstWins() {
    return new Option("firstWins", Group.CONTEXT, call -> call.context.setFirstWins(true));
  }

  /** Refuses with {@code EXECUTION_NOT_FOUND} when the execution does not exist. */
  public static Option mustExist() {
    return new Option("mustExist", Group.CONTEXT, call -> call.context.setMustExist(true));
  }

  /** What {@code data} and {@code row} mean in templates and expressions. */
  public static Option data(Object data) {
    return new Option("data", Group.CONTEXT, call -> call.context.setDataJson(Operands.json(data)));
  }

  /** The value of {@code .} in jq programs. */
  public static Option taskInput(Object input) {
    return new Option(
        "taskInput", Group.CONTEXT, call -> call.context.getJqBuilder().setTaskInputJson(Operands.json(input)));
  }

  /** The value of {@code $env} in jq programs. */
  public static Option env(Map<String, String> env) {
    return new Option("env", Group.CONTEXT, call -> env.forEach((name, value) -> call.context.getJqBuilder()
        .putEnv(Unicode.checked(name, "a name in env"), Unicode.checked(value, "a value in env"))));
  }

  /** Further {@code $names} for jq programs, such as a loop's item and index. */
  public static Option bindings(Map<String, ?> bindings) {
    return new Option("bindings", Group.CONTEXT, call -> bindings.forEach((name, value) -> call.context.getJqBuilder()
        .putBindingsJson(Unicode.checked(name, "a binding's name"), Operands.json(value))));
  }

  /** Mutations, tasks and reads: uses the handle's own scope and does not look outward. */
  public static Option local() {
    return new Option("local", Group.LOCAL, call -> call.local = true);
  }

  /**
   * Mutations and reads: goes further into the variable than the dots in its name do. The steps are taken exactly, so a
   * key may hold dots. A step is a string or an integer, and a negative one counts from an array's end.
   */
  public static Option path(Object... steps) {
    return path(Arrays.asList(steps));
  }

  /** The same with the steps in a list, such as a result's path. */
  public static Option path(List<?> steps) {
    List<?> given = new ArrayList<>(steps);
    return new Option("path", Group.PATH,
        call -> call.path = Stream.concat(call.path.stream(), given.stream().map(Option::step)).toList());
  }

  /** Gets and updates: stands in for an absent value. */
  public static Option orElse(Object value) {
    return new Option("orElse", Group.FALLBACK, call -> call.fallback = new Value(Operands.json(value)));
  }

  /** Gets with a type: binds as {@link Value#asExact(Class)} does, so that a fraction keeps its digits. */
  public static Option decimals() {
    return new Option("decimals", Group.DECIMALS, call -> call.decimals = true);
  }

  /** Mutations: writes only if the variable last changed at this revision, or with 0 only if it is absent. */
  public static Option ifRevision(long revision) {
    return new Option("ifRevision", Group.CONDITION, call -> call.ifRevision = unsigned(revision, "ifRevision"));
  }

  /**
   * Reads and evaluations: does not renew the lifetime, and does not fail on an execution that has ended. A read masks
   * secrets, and an evaluation that would read one is refused.
   */
  public static Option peek() {
    return new Option("peek", Group.PEEK, call -> call.peek = true);
  }

  /** Reads and forks: takes the execution as it was at this revision. */
  public static Option atRevision(long revision) {
    return new Option(
        "atRevision", Group.REVISION, call -> call.read().setAtRevision(unsigned(revision, "atRevision")));
  }

  /** Reads: also returns what the scopes below the handle's hold. */
  public static Option includeDescendants() {
    return new Option("includeDescendants", Group.READ, call -> call.read().setIncludeDescendants(true));
  }

  /**
   * Snapshots with {@link #includeDescendants}: only what is in or below the child scopes that sort after this one, or
   * with an empty string all of them.
   */
  public static Option afterChild(String segment) {
    return new Option(
        "afterChild", Group.PARTS, call -> call.read().setAfterChild(Unicode.checked(segment, "the child")));
  }

  /** Snapshots: ends after this many variables and missing names, which {@link Snapshot#truncated} then says. */
  public static Option maxVariables(int most) {
    return new Option(
        "maxVariables", Group.PARTS, call -> call.read().setMaxVariables((int) unsigned(most, "maxVariables")));
  }

  /**
   * Reads of one array: at most {@code limit} elements from {@code offset} on, or with a limit of 0 all of them. A
   * negative offset counts from the end.
   */
  public static Option slice(long offset, long limit) {
    return new Option("slice", Group.READ, call -> call.read().setOffset(offset).setLimit(unsigned(limit, "limit")));
  }

  /** Writes and lifecycle events: why, for people to read in history. */
  public static Option reason(String reason) {
    return new Option("reason", Group.REASON, call -> call.context.setReason(Unicode.checked(reason, "the reason")));
  }

  /**
   * Writes: makes each variable that the call writes secret, until it is deleted. Starting: does so for the
   * {@link #input}. Workers read a secret as usual, and observers get a mask.
   */
  public static Option secret() {
    return new Option("secret", Group.SECRET, call -> call.context.setSecret(true));
  }

  /**
   * Lifecycle events and forks: labels to set, by which the execution can be found. Its others stay, and an empty value
   * removes one. Listing: only executions that have all of these.
   */
  public static Option labels(Map<String, String> labels) {
    return new Option("labels", Group.LABELS, call -> labels.forEach((key, value) ->
        call.labels().put(Unicode.checked(key, "a label's key"), Unicode.checked(value, "a label's value"))));
  }

  /**
   * Lifecycle events: records the event only if the execution, which must exist, is in one of these states. Otherwise
   * nothing changes, and the result says {@link ExecutionInfo#skipped}.
   */
  public static Option ifState(State... states) {
    List<State> wanted = List.of(states);
    return new Option("ifState", Group.LIFECYCLE, call -> {
      if (wanted.isEmpty()) { // The sidecar would take that for no condition.
        throw RunvarsException.invalidRequest(
            "ifState names no state, so it could never hold; name one or leave it out");
      }
      call.lifecycle().addAllIfState(wanted);
    });
  }

  /** Lifecycle events: the execution's lifetime from now on. */
  public static Option ttl(Duration ttl) {
    return new Option("ttl", Group.LIFECYCLE, call -> call.lifecycle().setTtl(Durations.toProto(ttl)));
  }

  /** Lifecycle events: how long the history stays after completion. */
  public static Option keepHistory(Duration kept) {
    return new Option("keepHistory", Group.LIFECYCLE, call -> call.lifecycle().setKeepHistory(Durations.toProto(kept)));
  }

  /** Starting: the workflow's name. Listing: only executions of this workflow. */
  public static Option workflow(String name) {
    return new Option("workflow", Group.WORKFLOW, call -> call.workflow = Unicode.checked(name, "the workflow"));
  }

  /** Starting: the workflow's input, which jq programs see as {@code $input}. */
  public static Option input(Object input) {
    return new Option("input", Group.START, call -> call.lifecycle().setWorkflowInputJson(Operands.json(input)));
  }

  /** Starting: refuses with {@code EXECUTION_EXISTS} when the execution exists. */
  public static Option mustBeNew() {
    return new Option("mustBeNew", Group.START, call -> call.lifecycle().setMustBeNew(true));
  }

  /** Tasks: the task's {@code output.as}, which makes {@code $output}. */
  public static Option outputAs(Object jq) {
    return new Option("outputAs", Group.TASK, call -> call.task().setOutputAsJson(Operands.jq(jq)));
  }

  /** Tasks: the task's {@code export.as}, which replaces {@code $context}. */
  public static Option exportAs(Object jq) {
    return new Option("exportAs", Group.TASK, call -> call.task().setExportAsJson(Operands.jq(jq)));
  }

  /** History and watches: only the events after this revision. */
  public static Option afterRevision(long revision) {
    return new Option(
        "afterRevision", Group.EVENTS, call -> call.events().setAfterRevision(unsigned(revision, "afterRevision")));
  }

  /** History and watches: only events that change a variable with one of these names, or a part at such a path. */
  public static Option changing(String... names) {
    return new Option("changing", Group.EVENTS, call -> List.of(names)
        .forEach(name -> call.events().getFilterBuilder().addNames(Unicode.checked(name, "a name"))));
  }

  /**
   * History and watches: only events that were made from this scope or one below it, or that change or close something
   * there. The scope is given from the run down.
   */
  public static Option inScope(String... segments) {
    return new Option("inScope", Group.EVENTS, call -> List.of(segments)
        .forEach(segment -> call.events().getFilterBuilder().addScope(Unicode.checked(segment, "a scope"))));
  }

  /** History and watches: only events that this node made. */
  public static Option byNode(String node) {
    return new Option(
        "byNode", Group.EVENTS, call -> call.events().getFilterBuilder().setNode(Unicode.checked(node, "the node")));
  }

  /** History and watches: only events with a change of one of these kinds, to a name in {@link #changing} if given. */
  public static Option operations(Operation... kinds) {
    return new Option(
        "operations", Group.EVENTS, call -> call.events().getFilterBuilder().addAllOperations(List.of(kinds)));
  }

  /** History: starts at the newest event. */
  public static Option newestFirst() {
    return new Option("newestFirst", Group.HISTORY, call -> call.events().setNewestFirst(true));
  }

  /** History: only the events before this revision. */
  public static Option beforeRevision(long revision) {
    return new Option(
        "beforeRevision", Group.HISTORY, call -> call.events().setBeforeRevision(unsigned(revision, "beforeRevision")));
  }

  /** History: only each event's first changes, with the rest counted. The filters still see them all. */
  public static Option maxChanges(int most) {
    return new Option(
        "maxChanges", Group.HISTORY, call -> call.events().setMaxChanges((int) unsigned(most, "maxChanges")));
  }

  /** Listing: only executions in this state. */
  public static Option inState(State state) {
    return new Option("inState", Group.LISTING, call -> call.listing().setState(state));
  }

  /** Listing: only executions that changed at or after this time. */
  public static Option changedSince(Instant time) {
    return new Option("changedSince", Group.LISTING, call -> call.listing()
        .setChangedSince(Timestamp.newBuilder().setSeconds(time.getEpochSecond()).setNanos(time.getNano())));
  }

  /** Describing: also fetches the workflow's {@link ExecutionInfo#input}. */
  public static Option withInput() {
    return new Option("withInput", Group.DESCRIBE, call -> call.withInput = true);
  }

  /** The feed: all that came after an event's cursor, or {@link Feed#cursor}. An empty one counts as none. */
  public static Option afterCursor(String cursor) {
    return new Option("afterCursor", Group.FEED, call -> call.feed().setCursor(Unicode.checked(cursor, "the cursor")));
  }

  /** The feed: starts at the oldest event that is kept, if there is no cursor. */
  public static Option fromOldest() {
    return new Option("fromOldest", Group.FEED, call -> call.feed().setFromOldest(true));
  }

  /** Forks: takes the execution as it was just before this node's first event. */
  public static Option beforeNode(String node) {
    return new Option("beforeNode", Group.FORK, call -> call.beforeNode = Unicode.checked(node, "the node"));
  }

  /** Exports: puts the values of secrets in the file, in the clear. */
  public static Option includeSecrets() {
    return new Option("includeSecrets", Group.EXPORT, call -> call.includeSecrets = true);
  }

  /** Imports: the id to give the execution, in place of the one in the file. */
  public static Option newId(String id) {
    return new Option("newId", Group.IMPORT, call -> call.newId = Unicode.checked(id, "the new execution's id"));
  }

  /** Imports: reads and checks all of the file, and that the id is free, but stores nothing. */
  public static Option checkOnly() {
    return new Option("checkOnly", Group.IMPORT, call -> call.checkOnly = true);
  }

  /** Forks, exports and imports: hears how many bytes are done. */
  public static Option progress(Progress progress) {
    return new Option("progress", Group.PROGRESS, call -> call.progress = progress);
  }

  @Override
  public String toString() {
    return name;
  }

  private static String step(Object step) {
    if (step instanceof String || step instanceof Integer || step instanceof Long) {
      return Unicode.checked(step.toString(), "a path's step");
    }
    throw RunvarsException.invalidRequest("a path's step must be a String, an Integer or a Long, not "
        + (step == null ? null : step.getClass().getName()));
  }

  private static long unsigned(long number, String what) {
    if (number < 0) {
      throw RunvarsException.invalidRequest(what + " must not be negative, but is " + number);
    }
    return number;
  }
}
