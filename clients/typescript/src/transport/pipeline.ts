/** Carries unary calls over the Pipeline stream. */
import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";

import { type Duration, timeoutMilliseconds } from "../durations.js";
import { clientClosed, reasonNamed, RunvarsError } from "../errors.js";
import { type Error as Refusal, ErrorReason } from "../gen/runvars/v1/error.js";
import type { Reply } from "../gen/runvars/v1/pipeline.js";
import { Alarms } from "./alarms.js";
import { type Deadline, type Effect, PendingCall } from "./call.js";
import type { Connection } from "./connection.js";
import { encodeBody, encodeFrame, FRAME_BYTES, FRAME_CALLS, type Request, type Response, type Rpc } from "./frames.js";
import { Lane } from "./lane.js";
import { Link } from "./link.js";
import { Window } from "./window.js";

/** What every call takes. */
export interface WaitOptions {
  /** How long this call may take, in place of the client's timeout. */
  timeout?: Duration;
  /** Rejects the call with the signal's reason. A write that was already sent may still be applied. */
  signal?: AbortSignal;
}

/** A resend needs this long for its answer, or a third of the call's time if that is less. */
const RESEND_MARGIN_MS = 300;

const EFFECTS: Record<Rpc, Effect> = {
  set: "write",
  increment: "write",
  append: "write",
  merge: "write",
  delete: "write",
  apply: "write",
  closeScope: "write",
  recordLifecycle: "write",
  define: "write",
  runTask: "write",
  deleteExecution: "unrepeatable",
  read: "read",
  getExecution: "read",
  evaluate: "read",
  checkGraph: "read",
  listExecutions: "read",
  getHistory: "read",
  diagnose: "read",
};

/** Batches calls into frames, and resends them so that each is applied at most once. See pipeline.proto. */
export class Pipeline {
  readonly #clientId = randomUUID();
  readonly #link: Link;
  readonly #alarms = new Alarms<PendingCall>((call) => this.#abandon(call));
  /** Every pending call, in sequence order. Each is in flight or waits in its lane. */
  readonly #calls = new Map<number, PendingCall>();
  readonly #lanes = new Map<string, Lane>();
  readonly #window = new Window();
  #cancelled: number[] = [];
  #sequence = 0;
  #flushDue = false;
  #closing = false;
  #drained: (() => void) | undefined;

  constructor(readonly connection: Connection) {
    this.#link = new Link(connection, {
      writable: () => this.#flushSoon(),
      replied: (reply) => this.#answer(reply),
      broke: (refusal) => this.#recover(refusal),
    });
  }

  /** Admits one operation, which may take several calls, and starts its clock. */
  deadline(options: WaitOptions): Deadline {
    this.admit(options);
    return this.nextDeadline(options);
  }

  /** A fresh timeout for a further call of an operation that was admitted. */
  nextDeadline({ timeout, signal }: WaitOptions): Deadline {
    const ms = timeout === undefined ? this.connection.settings.timeoutMs : timeoutMilliseconds(timeout, "timeout");
    const at = performance.now() + ms;
    return { at, resendUntil: at - Math.min(ms / 3, RESEND_MARGIN_MS), signal };
  }

  /** Throws if the client is closed or the caller has already gone. */
  admit({ signal }: WaitOptions): void {
    if (this.#closing) throw clientClosed();
    signal?.throwIfAborted();
  }

  async call<R extends Rpc>(rpc: R, execution: string, request: Request<R>, deadline: Deadline): Promise<Response<R>> {
    deadline.signal?.throwIfAborted();
    const body = encodeBody(rpc, request);
    const reply = await new Promise<Reply>((resolve, reject) => {
      const lane = this.#laneOf(execution);
      const call = new PendingCall(++this.#sequence, lane, EFFECTS[rpc], body, deadline, resolve, reject);
      this.#calls.set(call.sequence, call);
      lane.calls.push(call);
      lane.enqueue(call);
      this.#window.review(lane);
      this.#alarms.add(call);
      this.#flushSoon();
    });
    const response = reply[rpc];
    if (response) return response;
    throw new RunvarsError("INTERNAL", `The sidecar's reply is not one to ${rpc}.`);
  }

  /** Refuses new operations, and waits for `operations`, which may make more calls, and for the pending ones. */
  async close(operations: Promise<void>): Promise<void> {
    this.#closing = true;
    await operations;
    do {
      if (this.#calls.size > 0) await new Promise<void>((resolve) => (this.#drained = resolve));
      await setImmediate(); // An operation that has just got a page is about to ask for the next.
    } while (this.#calls.size > 0);
    this.#link.close();
  }

  #laneOf(execution: string): Lane {
    let lane = this.#lanes.get(execution);
    if (!lane) this.#lanes.set(execution, (lane = new Lane(execution, this.#wake)));
    return lane;
  }

  readonly #wake = (lane: Lane): void => {
    this.#window.review(lane);
    this.#flushSoon();
  };

  /** The next tick follows the promise jobs, so all callers that one frame of replies woke share a frame. */
  #flushSoon(): void {
    if (this.#flushDue) return;
    this.#flushDue = true;
    process.nextTick(this.#flush);
  }

  readonly #flush = (): void => {
    this.#flushDue = false;
    if (this.#calls.size > 0) this.#link.want();
    if (!this.#link.writable) return;
    const now = performance.now();
    const calls = this.#nextCalls(now);
    if (calls.length === 0 && this.#cancelled.length === 0) return;
    this.#link.write(encodeFrame(this.#clientId, calls, this.#cancelled, now));
    this.#cancelled = [];
  };

  #nextCalls(now: number): PendingCall[] {
    const calls: PendingCall[] = [];
    let bytes = 0;
    for (let call = this.#window.nextTurn(); call; call = this.#window.nextTurn()) {
      if (call.deadline.at <= now || call.tooLateToResend(now)) {
        this.#abandon(call);
        continue;
      }
      if (calls.length === FRAME_CALLS || (bytes > 0 && bytes + call.body.length > FRAME_BYTES)) {
        this.#window.frameIsFull();
        break;
      }
      call.inFlight = true;
      call.firstSentAt ??= now;
      this.#window.admit(call);
      call.lane.sentNext();
      this.#window.review(call.lane);
      bytes += call.body.length;
      calls.push(call);
    }
    return calls;
  }

  #answer(reply: Reply): void {
    const call = this.#calls.get(reply.sequence);
    if (!call?.inFlight) return;
    if (reply.error?.resend) call.lane.refused(call);
    else call.lane.answered();
    this.#land(call);
    if (reply.error) {
      this.#refuse(call, reply.error);
    } else {
      this.#settle(call);
      call.resolve(reply);
    }
  }

  #refuse(call: PendingCall, { reason, message, metadata, resend }: Refusal): void {
    const error = new RunvarsError(reasonNamed(ErrorReason[reason]), message, metadata);
    if (error.reason === "DEADLINE_EXCEEDED") {
      this.#fail(call, call.late());
    } else if (!resend) {
      this.#fail(call, error);
    } else {
      call.setback = call.lane.setback = error;
      if (error.reason === "OUTCOME_UNKNOWN") call.doubt();
      if (!call.mayBeResent || call.tooLateToResend(performance.now())) this.#fail(call, call.late());
      else this.#window.review(call.lane);
    }
  }

  /** Lines all pending calls up again for the next stream, except those that must fail now. */
  #recover(refusal: RunvarsError | undefined): void {
    this.#cancelled = [];
    for (const lane of this.#lanes.values()) lane.restart();
    for (const call of this.#calls.values()) {
      if (call.inFlight) {
        this.#land(call);
        call.doubt();
      }
      if (refusal) {
        this.#fail(call, call.failure(refusal));
      } else if (call.mayBeResent) {
        call.lane.enqueue(call);
      } else {
        this.#fail(call, call.unknown("the connection to the sidecar broke"));
      }
    }
    for (const lane of this.#lanes.values()) this.#window.review(lane);
    this.#flushSoon();
  }

  /** The caller has stopped waiting, or has too little time left for a resend. */
  #abandon(call: PendingCall): void {
    if (call.inFlight) {
      this.#land(call);
      call.doubt();
      this.#cancelled.push(call.sequence);
    }
    const { signal } = call.deadline;
    this.#fail(call, signal?.aborted ? signal.reason : call.late(this.#link.outage()));
    this.#flushSoon(); // The call behind it may be one that can go.
  }

  #land(call: PendingCall): void {
    call.inFlight = false;
    this.#window.release(call);
    call.lane.landed();
  }

  #fail(call: PendingCall, error: unknown): void {
    this.#settle(call);
    call.reject(error);
  }

  #settle(call: PendingCall): void {
    call.settled = true;
    this.#calls.delete(call.sequence);
    this.#alarms.remove(call);
    if (!call.lane.calls.first()) {
      call.lane.reset();
      this.#lanes.delete(call.lane.execution);
    }
    this.#window.review(call.lane);
    if (this.#calls.size === 0) this.#drained?.();
  }
}
