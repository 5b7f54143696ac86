/** Decides which execution's call is sent next. */
import type { PendingCall } from "./call.js";
import { MIB } from "./frames.js";
import type { Lane } from "./lane.js";

const WINDOW_BYTES = 8 * MIB;
const RESERVE_BYTES = 8 * MIB;
const CALL_COST = 8 * 1024;
const SMALL_CALL_BYTES = 16 * 1024;

/** Lanes that wait for their turn. They are linked, since a Set is slow to give its first after many deletions. */
export class Line {
  first: Lane | undefined;
  #last: Lane | undefined;

  push(lane: Lane): void {
    lane.line = this;
    lane.ahead = this.#last;
    if (this.#last) this.#last.behind = lane;
    else this.first = lane;
    this.#last = lane;
  }

  remove(lane: Lane): void {
    const { ahead, behind } = lane;
    if (ahead) ahead.behind = behind;
    else this.first = behind;
    if (behind) behind.ahead = ahead;
    else this.#last = ahead;
    lane.line = lane.ahead = lane.behind = undefined;
  }
}

/** Shares the room on the stream among executions, by "The window" in pipeline.proto. */
export class Window {
  #free = WINDOW_BYTES;
  #freeInReserve = RESERVE_BYTES;
  /** The lanes with nothing on the stream and a small call to send. */
  readonly #quiet = new Line();
  readonly #others = new Line();
  #lastWasQuiet = false;
  #othersGoFirst = false;

  /** Keeps a lane that has changed in line only while it may send. It keeps its place if the line is the right one. */
  review(lane: Lane): void {
    const call = lane.next();
    const line = call && (lane.held === 0 && call.body.length <= SMALL_CALL_BYTES ? this.#quiet : this.#others);
    if (lane.line === line) return;
    lane.line?.remove(lane);
    line?.push(lane);
  }

  /** The call that goes next, if there is room for one. */
  nextTurn(): PendingCall | undefined {
    const other = this.#firstWithRoom();
    const quiet = this.#quiet.first;
    if (!quiet || (other && this.#othersGoFirst)) return other?.next();
    return (this.#freeInReserve > 0 || (this.#free > 0 && !other) ? quiet : other)?.next();
  }

  /** The next call did not fit. Small calls must not keep a large one out of every frame. */
  frameIsFull(): void {
    this.#othersGoFirst = this.#lastWasQuiet;
  }

  /** Counts the call whose turn it is as on the stream, and takes its lane out of the line. */
  admit(call: PendingCall): void {
    const { lane } = call;
    this.#lastWasQuiet = lane.line === this.#quiet;
    this.#othersGoFirst = false;
    call.inReserve = this.#lastWasQuiet && this.#freeInReserve > 0;
    this.#charge(call, call.body.length + CALL_COST);
    lane.line?.remove(lane);
  }

  /** Gives back the room of a call that has left the stream. */
  release(call: PendingCall): void {
    this.#charge(call, -call.body.length - CALL_COST);
  }

  #charge(call: PendingCall, cost: number): void {
    call.lane.held += cost;
    if (call.inReserve) this.#freeInReserve -= cost;
    else this.#free -= cost;
  }

  #firstWithRoom(): Lane | undefined {
    for (let lane = this.#others.first; lane && this.#free > 0; lane = this.#others.first) {
      if (lane.held < this.#free) return lane;
      this.#others.remove(lane); // It has its share, and lines up again when one of its calls is answered.
    }
    return undefined;
  }
}
