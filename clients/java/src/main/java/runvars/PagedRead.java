package runvars;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import runvars.v1.Call;
import runvars.v1.ErrorReason;
import runvars.v1.ReadRequest;
import runvars.v1.ReadResponse;
import runvars.v1.Variable;

/** Follows a read's pages and joins them into one snapshot. */
final class PagedRead {
  private static final int MOST_RESTARTS = 4;

  private final Invocation<?> invocation;
  private final ReadRequest request;
  private final Consumer<Snapshot> onSnapshot;
  private final Consumer<RunvarsException> onError;

  private final List<Snapshot.Variable> variables = new ArrayList<>();
  private final Set<String> missing = new LinkedHashSet<>();
  private final Map<String, Long> missingRevisions = new LinkedHashMap<>();
  private final List<String> pieces = new ArrayList<>();
  private int restarts;

  PagedRead(Invocation<?> invocation, ReadRequest request, Consumer<Snapshot> onSnapshot,
      Consumer<RunvarsException> onError) {
    this.invocation = invocation;
    this.request = request;
    this.onSnapshot = onSnapshot;
    this.onError = onError;
  }

  void start() {
    fetch("");
  }

  private void fetch(String pageToken) {
    ReadRequest.Builder page = request.toBuilder().setPageToken(pageToken);
    invocation.stamp(page.getContextBuilder());
    invocation.send(Call.newBuilder().setRead(page), reply -> add(reply.getRead()), this::refused);
  }

  private void add(ReadResponse page) {
    missing.addAll(page.getMissingList());
    for (int index = 0; index < page.getMissingRevisionsCount(); index++) {
      missingRevisions.put(page.getMissing(index), page.getMissingRevisions(index));
    }
    for (Variable variable : page.getVariablesList()) {
      pieces.add(variable.getValueJson());
      if (!variable.getContinues()) {
        Value value = new Value(String.join("", pieces));
        pieces.clear();
        variables.add(new Snapshot.Variable(
            variable.getName(), value, variable.getScopeList(), variable.getRevision(), variable.getMasked()));
      }
    }
    if (page.getNextPageToken().isEmpty()) {
      onSnapshot.accept(snapshot(page));
    } else {
      fetch(page.getNextPageToken());
    }
  }

  private void refused(RunvarsException error) {
    boolean snapshotIsGone = error.reason() == ErrorReason.ERROR_REASON_HISTORY_TRIMMED;
    if (!snapshotIsGone || request.hasAtRevision() || restarts == MOST_RESTARTS) {
      onError.accept(error);
      return;
    }
    restarts++;
    variables.clear();
    missing.clear();
    missingRevisions.clear();
    pieces.clear();
    start();
  }

  private Snapshot snapshot(ReadResponse lastPage) {
    Map<String, Value> visible = new LinkedHashMap<>();
    for (Snapshot.Variable variable : variables) {
      if (variable.scope().size() <= request.getContext().getScopeCount()) {
        visible.put(variable.name(), variable.value());
      }
    }
    return new Snapshot(
        Collections.unmodifiableMap(visible),
        List.copyOf(variables),
        List.copyOf(missing),
        lastPage.getRevision(),
        lastPage.getState(),
        Collections.unmodifiableMap(missingRevisions),
        lastPage.getTruncated());
  }
}
