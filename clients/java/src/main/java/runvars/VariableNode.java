package runvars;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import runvars.v1.Call;
import runvars.v1.DefineRequest;
import runvars.v1.DefineResponse;
import runvars.v1.Mode;
import runvars.v1.Row;
import runvars.v1.RowError;
import runvars.v1.RowValue;

/** Passes rows through a variable node, in as many calls as they need. */
final class VariableNode<R> {
  private static final int CALL_ROWS = 1000;
  private static final int CALL_BYTES = 1 << 20;

  private final Invocation<Definition<R>> invocation;
  private final DefineRequest request;
  private final List<R> rows;

  private final List<Row> encoded = new ArrayList<>();
  private final List<R> passed = new ArrayList<>();
  private final List<Value> values = new ArrayList<>();
  private final List<RowError> errors = new ArrayList<>();
  private boolean replayed = true;
  private String overwroteNode = "";

  VariableNode(Invocation<Definition<R>> invocation, DefineRequest request, List<R> rows) {
    this.invocation = invocation;
    this.request = request;
    this.rows = new ArrayList<>(rows);
  }

  void defineOnce() {
    DefineRequest.Builder call = request.toBuilder().setMode(Mode.MODE_ONCE);
    if (!rows.isEmpty()) {
      call.addRows(Row.newBuilder().setJson(Operands.json(rows.get(0))));
    }
    invocation.send(Call.newBuilder().setDefine(call), reply -> {
      add(reply.getDefine(), 0);
      Optional<Value> value = Value.unlessEmpty(reply.getDefine().getValueJson());
      if (value.isPresent()) {
        passed.addAll(rows);
        values.addAll(Collections.nCopies(rows.size(), value.get()));
      }
      finish(value, reply.getDefine());
    });
  }

  /** Checks and encodes every row first, so that a bad one is refused before any is stored. */
  void definePerRow(Function<? super R, String> keyOf) {
    Set<String> keys = new HashSet<>();
    for (R row : rows) {
      String key = Unicode.checked(keyOf.apply(row), "a row's key");
      // The sidecar would miss a repeat that falls in another call.
      if (key.isEmpty() || !keys.add(key)) {
        throw RunvarsException.invalidRequest("the key of row " + encoded.size() + " is empty or repeats another");
      }
      encoded.add(Row.newBuilder().setKey(key).setJson(Operands.json(row)).build());
    }
    sendFrom(0);
  }

  private void sendFrom(int first) {
    int end = endOfCall(first);
    DefineRequest.Builder call = request.toBuilder().setMode(Mode.MODE_PER_ROW).addAllRows(encoded.subList(first, end));
    String key = request.getContext().getIdempotencyKey();
    invocation.stamp(call.getContextBuilder()).setIdempotencyKey(key.isEmpty() ? "" : key + "/" + first);
    invocation.send(Call.newBuilder().setDefine(call), reply -> {
      add(reply.getDefine(), first);
      if (end < encoded.size()) {
        sendFrom(end);
      } else {
        finish(Optional.empty(), reply.getDefine());
      }
    });
  }

  private int endOfCall(int first) {
    int end = first;
    long bytes = 0;
    while (end < encoded.size() && end - first < CALL_ROWS) {
      bytes += encoded.get(end).getSerializedSize();
      if (bytes > CALL_BYTES && end > first) {
        break;
      }
      end++;
    }
    return end;
  }

  private void add(DefineResponse reply, int first) {
    for (RowValue row : reply.getRowsList()) {
      passed.add(rows.get(first + row.getIndex()));
      values.add(new Value(row.getValueJson()));
    }
    for (RowError error : reply.getErrorsList()) {
      errors.add(error.toBuilder().setIndex(first + error.getIndex()).build());
    }
    replayed &= reply.getReplayed();
    if (overwroteNode.isEmpty()) {
      overwroteNode = reply.getOverwroteNode();
    }
  }

  private void finish(Optional<Value> value, DefineResponse last) {
    invocation.succeed(new Definition<>(
        Collections.unmodifiableList(passed),
        List.copyOf(values),
        value,
        List.copyOf(errors),
        replayed,
        overwroteNode,
        last.getRevision()));
  }
}
