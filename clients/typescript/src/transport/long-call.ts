/** What watches, waits, forks, exports and imports share. See "When a stream ends" in pipeline.proto. */

import { setTimeout as sleep } from "node:timers/promises";

import type { ServiceError } from "@grpc/grpc-js";

import { LONGEST_TIMEOUT_MS, positiveMilliseconds } from "../durations.js";
import { clientClosed, RunvarsError } from "../errors.js";
import { backoffMs } from "./backoff.js";
import { type Connection, statedError } from "./connection.js";
import type { WaitOptions } from "./pipeline.js";
import { type Method, Stream } from "./stream.js";
import { activeTrace } from "./trace.js";

/** A stream ended, and another may do better. */
export class BrokenStream extends Error {
  constructor(
    readonly error: RunvarsError,
    /** Whether the sidecar itself gave that reason. */
    readonly stated: boolean,
  ) {
    super(error.message);
  }
}

/**
 * A call that has streams of its own, one at a time, in the caller's trace. It is stopped by its timeout, which has
 * no default, by its signal, by closing the client, and by the client's timeout while `startClock` has that running.
 */
export class LongCall {
  readonly #stop = new AbortController();
  readonly #callersSignal: AbortSignal | undefined;
  readonly #trace = activeTrace();
  #stream: Stream<unknown> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #clock: NodeJS.Timeout | undefined;
  #reached = false;
  /** How the last stream broke, unless one has worked since. */
  #lastBreak: RunvarsError | undefined;
  #failure: { error: unknown } | undefined;
  #gaveUp = false;

  constructor(
    readonly connection: Connection,
    /** What an error calls it. */
    private readonly noun: string,
    { timeout, signal }: WaitOptions,
  ) {
    if (timeout !== undefined) this.#expireAt(performance.now() + positiveMilliseconds(timeout, "timeout"));
    this.#callersSignal = signal;
    signal?.addEventListener("abort", this.#abort);
    connection.longCalls.add(this.#cutOff);
  }

  /** Is aborted when the call stops. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Whether it was stopped for lack of time, or because the client was closed. */
  get gaveUp(): boolean {
    return this.#gaveUp;
  }

  /** Gives the sidecar the client's timeout, from now. */
  startClock(): void {
    this.stopClock();
    if (this.signal.aborted) return;
    this.#clock = setTimeout(() => this.#giveUp(this.#trouble()), this.connection.settings.timeoutMs);
  }

  stopClock(): void {
    clearTimeout(this.#clock);
  }

  /** Notes that a stream works, so that an earlier break is no longer to blame. Each reply does this. */
  reached(): void {
    this.#reached = true;
    this.#lastBreak = undefined;
  }

  /**
   * Opens a stream, hands it to `send`, and gives its replies. They end when it ends with OK, or on `close`. Throws a
   * BrokenStream if another may help, and otherwise the refusal, or what stopped the call or made `send` fail.
   */
  async *replies<Reply>(
    method: Method<Reply>,
    send: (stream: Stream<Reply>) => Promise<void>,
  ): AsyncGenerator<Reply, void> {
    let stream: Stream<Reply> | undefined;
    try {
      this.signal.throwIfAborted();
      this.#stream = stream = this.#open(method);
      send(stream).catch(this.fail);
      for await (const reply of stream) {
        this.signal.throwIfAborted();
        this.reached();
        yield reply;
      }
    } catch (error) {
      if (!this.signal.aborted) throw error instanceof RunvarsError ? error : this.#explain(error as ServiceError);
    } finally {
      stream?.cancel();
    }
    this.throwIfFailed();
  }

  /** Ends the present stream as if it had broken. */
  dropStream(): void {
    this.#stream?.cancel();
  }

  /** Waits before the next stream, or until the call stops. */
  async backOff(failures: number): Promise<void> {
    await sleep(backoffMs(failures), undefined, { signal: this.signal }).catch(() => undefined);
  }

  /** Stops the call without an error. Every call must come to this. */
  close(): void {
    clearTimeout(this.#timer);
    this.stopClock();
    this.#callersSignal?.removeEventListener("abort", this.#abort);
    this.connection.longCalls.delete(this.#cutOff);
    this.#stop.abort();
    this.dropStream();
  }

  /** Stops the call with this error, unless it has stopped already. */
  readonly fail = (error: unknown): void => {
    if (!this.signal.aborted) this.#failure = { error };
    this.close();
  };

  throwIfFailed(): void {
    if (this.#failure) throw this.#failure.error;
  }

  #open<Reply>(method: Method<Reply>): Stream<Reply> {
    const headers = this.connection.headers();
    for (const [name, value] of Object.entries(this.#trace ?? {})) if (value) headers.set(name, value);
    return new Stream(this.connection.forLongCalls, method, headers);
  }

  #explain(ended: ServiceError): Error {
    const refusal = this.connection.refusal(ended);
    if (refusal) return refusal;
    const stated = statedError(ended);
    this.#lastBreak = stated ?? this.connection.unreachable(ended.details);
    return new BrokenStream(this.#lastBreak, stated !== undefined);
  }

  #trouble(): RunvarsError {
    const detail = this.#reached ? `the ${this.noun} has stalled.` : "it has not answered.";
    return this.#lastBreak ?? this.connection.unreachable(detail);
  }

  /** A wait may be longer than one timer can be. */
  #expireAt(deadline: number): void {
    const left = deadline - performance.now();
    const expire = () => {
      if (left > LONGEST_TIMEOUT_MS) this.#expireAt(deadline);
      else if (!this.#reached) this.#giveUp(this.#trouble());
      else this.#giveUp(new RunvarsError("DEADLINE_EXCEEDED", `The ${this.noun}'s time ran out.`));
    };
    this.#timer = setTimeout(expire, Math.min(left, LONGEST_TIMEOUT_MS));
  }

  readonly #abort = (): void => this.fail(this.#callersSignal?.reason);

  /** Replies that ended quietly would look as if the execution had. */
  readonly #cutOff = (): void => this.#giveUp(clientClosed());

  #giveUp(error: Error): void {
    this.#gaveUp = true;
    this.fail(error);
  }
}
