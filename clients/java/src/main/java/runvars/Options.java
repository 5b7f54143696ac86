package runvars;

import java.time.Duration;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import runvars.v1.CallContext;
import runvars.v1.GetHistoryRequest;
import runvars.v1.Lifecycle;
import runvars.v1.ListExecutionsRequest;
import runvars.v1.ReadRequest;
import runvars.v1.RecordLifecycleRequest;
import runvars.v1.RunTaskRequest;
import runvars.v1.WatchAllRequest;

/** The options of one call, gathered into the parts of its request. */
final class Options {
  enum Group {
    TIMEOUT, CONTEXT, LOCAL, PATH, CONDITION, READ, FALLBACK, DECIMALS, LIFECYCLE, WORKFLOW, START, TASK, EVENTS,
    HISTORY, LISTING, REASON, SECRET, LABELS, REVISION, DESCRIBE, FEED, FORK, EXPORT, IMPORT, PROGRESS, PEEK, PARTS
  }

  /** The kinds of call, by the options that they take. */
  enum Kind {
    PLAIN(Group.TIMEOUT),
    IN_CONTEXT(Group.TIMEOUT, Group.CONTEXT),
    EVALUATE(Group.TIMEOUT, Group.CONTEXT, Group.PEEK),
    WRITE(Group.TIMEOUT, Group.CONTEXT, Group.REASON, Group.SECRET),
    TARGET(Group.LOCAL, Group.PATH, Group.CONDITION),
    MUTATION(Group.TIMEOUT, Group.CONTEXT, Group.REASON, Group.SECRET, Group.LOCAL, Group.PATH, Group.CONDITION),
    UPDATE(Group.TIMEOUT, Group.CONTEXT, Group.REASON, Group.SECRET, Group.LOCAL, Group.PATH, Group.FALLBACK),
    READ(Group.TIMEOUT, Group.CONTEXT, Group.LOCAL, Group.PATH, Group.READ, Group.PEEK, Group.REVISION, Group.PARTS),
    GET(Group.TIMEOUT, Group.CONTEXT, Group.LOCAL, Group.PATH, Group.READ, Group.PEEK, Group.REVISION, Group.FALLBACK),
    TYPED_GET(Group.TIMEOUT, Group.CONTEXT, Group.LOCAL, Group.PATH, Group.READ, Group.PEEK, Group.REVISION,
        Group.FALLBACK, Group.DECIMALS),
    LIFECYCLE(Group.TIMEOUT, Group.CONTEXT, Group.REASON, Group.LABELS, Group.LIFECYCLE),
    START(Group.TIMEOUT, Group.CONTEXT, Group.REASON, Group.SECRET, Group.LABELS, Group.LIFECYCLE, Group.WORKFLOW,
        Group.START),
    TASK(Group.TIMEOUT, Group.CONTEXT, Group.REASON, Group.SECRET, Group.LOCAL, Group.TASK),
    WATCH(Group.TIMEOUT, Group.EVENTS),
    HISTORY(Group.TIMEOUT, Group.EVENTS, Group.HISTORY),
    LISTING(Group.TIMEOUT, Group.WORKFLOW, Group.LABELS, Group.LISTING),
    DESCRIBE(Group.TIMEOUT, Group.DESCRIBE),
    FEED(Group.TIMEOUT, Group.FEED),
    FORK(Group.TIMEOUT, Group.PROGRESS, Group.LABELS, Group.REVISION, Group.FORK),
    EXPORT(Group.TIMEOUT, Group.PROGRESS, Group.EXPORT),
    IMPORT(Group.TIMEOUT, Group.PROGRESS, Group.IMPORT);

    private final Set<Group> groups;

    Kind(Group first, Group... rest) {
      groups = EnumSet.of(first, rest);
    }
  }

  final CallContext.Builder context;
  Duration timeout;
  boolean local;
  boolean peek;
  List<String> path = List.of();
  Long ifRevision;
  Value fallback;
  boolean decimals;
  String workflow = "";
  boolean withInput;
  String beforeNode;
  boolean includeSecrets;
  String newId = "";
  boolean checkOnly;
  Progress progress = (doneBytes, expectedBytes) -> { };

  private Map<String, String> labels;
  private WatchAllRequest.Builder feed;
  private ReadRequest.Builder read;
  private RecordLifecycleRequest.Builder lifecycle;
  private RunTaskRequest.Builder task;
  private GetHistoryRequest.Builder events;
  private ListExecutionsRequest.Builder listing;

  Options(Kind kind, Option[] given, CallContext.Builder context) {
    this.context = context;
    for (Option option : given) {
      if (!kind.groups.contains(option.group)) {
        throw RunvarsException.invalidRequest("the option " + option + " does not apply here");
      }
      option.effect.accept(this);
    }
  }

  /** For a call that has no context. */
  Options(Kind kind, Option[] given) {
    this(kind, given, null);
  }

  ReadRequest.Builder read() {
    if (read == null) {
      read = ReadRequest.newBuilder();
    }
    return read;
  }

  /** The whole request for a read of these names. */
  ReadRequest readOf(List<String> names) {
    ReadRequest.Builder request = read().clone().setContext(context).setLocalOnly(local).setPeek(peek).addAllPath(path);
    names.forEach(name -> request.addNames(Mutation.checkedName(name)));
    return request.build();
  }

  RecordLifecycleRequest.Builder lifecycle() {
    if (lifecycle == null) {
      lifecycle = RecordLifecycleRequest.newBuilder();
    }
    return lifecycle;
  }

  /** The whole request for this event, which has its own field for the reason. */
  RecordLifecycleRequest.Builder lifecycleOf(Lifecycle event) {
    return lifecycle().setLifecycle(event).setWorkflow(workflow).putAllLabels(labels())
        .setReason(context.getReason()).setContext(context.clone().clearReason());
  }

  Map<String, String> labels() {
    if (labels == null) {
      labels = new HashMap<>();
    }
    return labels;
  }

  WatchAllRequest.Builder feed() {
    if (feed == null) {
      feed = WatchAllRequest.newBuilder();
    }
    return feed;
  }

  RunTaskRequest.Builder task() {
    if (task == null) {
      task = RunTaskRequest.newBuilder();
    }
    return task;
  }

  GetHistoryRequest.Builder events() {
    if (events == null) {
      events = GetHistoryRequest.newBuilder();
    }
    return events;
  }

  ListExecutionsRequest.Builder listing() {
    if (listing == null) {
      listing = ListExecutionsRequest.newBuilder();
    }
    return listing;
  }
}
