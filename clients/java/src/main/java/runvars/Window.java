package runvars;

import java.util.LinkedHashSet;
import java.util.Set;

/** Shares the room on the stream among executions, by "The window" in pipeline.proto. */
final class Window {
  private static final int WINDOW_BYTES = 8 << 20;
  private static final int RESERVE_BYTES = 8 << 20;
  private static final int CALL_COST = 8 << 10;
  private static final int SMALL_CALL_BYTES = 16 << 10;

  /** The line of lanes with nothing on the stream and a small call to send. */
  private final Set<Lane> quiet = new LinkedHashSet<>();

  private final Set<Lane> others = new LinkedHashSet<>();
  private int free = WINDOW_BYTES;
  private int freeInReserve = RESERVE_BYTES;
  private boolean lastWasQuiet;
  private boolean othersGoFirst;

  boolean hasLine() {
    return !quiet.isEmpty() || !others.isEmpty();
  }

  /** Has a lane wait with its next call. It keeps its place if it is in the right line. */
  void lineUp(Lane lane) {
    Set<Lane> line = lane.held == 0 && lane.next().size <= SMALL_CALL_BYTES ? quiet : others;
    if (lane.line != line) {
      leaveLine(lane);
      line.add(lane);
      lane.line = line;
    }
  }

  void leaveLine(Lane lane) {
    if (lane.line != null) {
      lane.line.remove(lane);
      lane.line = null;
    }
  }

  /** The lane whose call goes next, or null if there is room for none. */
  Lane nextTurn() {
    Lane other = firstWithRoom();
    if (quiet.isEmpty() || other != null && othersGoFirst) {
      return other;
    }
    return freeInReserve > 0 || free > 0 && other == null ? quiet.iterator().next() : other;
  }

  /** Notes that the next call did not fit. Small calls must not keep a large one out of every frame. */
  void frameIsFull() {
    othersGoFirst = lastWasQuiet;
  }

  /** Counts the call whose turn it is as on the stream, and takes its lane out of the line. */
  void admit(PendingCall call) {
    lastWasQuiet = call.lane.line == quiet;
    othersGoFirst = false;
    call.inReserve = lastWasQuiet && freeInReserve > 0;
    charge(call, call.size + CALL_COST);
    leaveLine(call.lane);
  }

  /** Gives back the room of a call that has left the stream. */
  void release(PendingCall call) {
    charge(call, -call.size - CALL_COST);
  }

  private void charge(PendingCall call, int cost) {
    call.lane.held += cost;
    if (call.inReserve) {
      freeInReserve -= cost;
    } else {
      free -= cost;
    }
  }

  private Lane firstWithRoom() {
    while (!others.isEmpty() && free > 0) {
      Lane lane = others.iterator().next();
      if (lane.held < free) {
        return lane;
      }
      leaveLine(lane); // It has its share, and lines up again when one of its calls is answered.
    }
    return null;
  }
}
