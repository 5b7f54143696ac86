/** Copies an execution to another id. */
import { randomUUID } from "node:crypto";

import { hasReason, outcomeUnknown, RunvarsError } from "../errors.js";
import { ForkRequest } from "../gen/runvars/v1/copy.js";
import { VariableServiceService } from "../gen/runvars/v1/service.js";
import { type Labels, wireLabels } from "../labels.js";
import type { Place } from "../place.js";
import { encodeRequest } from "../transport/frames.js";
import { BrokenStream, LongCall } from "../transport/long-call.js";
import { sending } from "../transport/stream.js";
import type { CopyOptions } from "./options.js";

/** With no moment named, a fork copies the present or, of a completed run, the moment before it completed. */
export interface ForkOptions extends CopyOptions {
  /** Copy the execution as it was at this revision. */
  atRevision?: number;
  /** Copy it as it was just before this node's first event. */
  beforeNode?: string;
  /** Labels to set on the copy, over those that it takes from the source. */
  labels?: Labels;
}

/** Gives the new execution's state token. */
export async function fork(place: Place, newExecution: string, options: ForkOptions): Promise<string> {
  const { resendUntil } = place.pipeline.deadline(options);
  const { atRevision, beforeNode } = options;
  if (atRevision !== undefined && beforeNode !== undefined) {
    throw new RunvarsError("INVALID_REQUEST", "A fork takes atRevision or beforeNode, not both.");
  }
  const request = encodeRequest(ForkRequest, {
    context: { ...place.context({}), ...place.streamTokens() },
    newExecution,
    atRevision,
    beforeNode,
    labels: wireLabels(options.labels),
    requestId: randomUUID(),
  });
  return new Fork(new LongCall(place.pipeline.connection, "fork", options), request, options).run(resendUntil);
}

/** Sends one request until it has an outcome. The sidecar knows a repeat by its `requestId`. */
class Fork {
  /** Whether a stream that has ended may have made the fork. */
  #inDoubt = false;
  /** How far the present stream has come. */
  #stage: "connecting" | "sent" | "begun" = "connecting";
  #mostCopied = -1;

  constructor(
    private readonly call: LongCall,
    private readonly request: Uint8Array,
    private readonly options: CopyOptions,
  ) {}

  async run(resendUntil: number): Promise<string> {
    this.#allowTime();
    try {
      for (let failures = 0; ; failures++) {
        const outcome = await this.#attempt();
        if (typeof outcome === "string") return outcome;
        await this.call.backOff(failures);
        this.call.throwIfFailed();
        // A send that got no answer in time would put in doubt what is now certain.
        if (!this.#inDoubt && performance.now() >= resendUntil) throw outcome;
      }
    } catch (error) {
      // A refusal of the request stands, since the sidecar first looks for an earlier outcome.
      const unheard = hasReason(error, "BAD_TOKEN") || hasReason(error, "STORE_UNAVAILABLE");
      const inDoubt = this.call.gaveUp ? this.#inDoubt || this.#stage !== "connecting" : unheard && this.#inDoubt;
      throw inDoubt ? outcomeUnknown("The fork may or may not have been made", error) : error;
    } finally {
      this.call.close();
    }
  }

  /** Gives the state token, or an error after which the request may be sent again. */
  async #attempt(): Promise<string | RunvarsError> {
    const send = sending(this.request, () => {
      if (this.#stage === "connecting") this.#stage = "sent";
    });
    try {
      for await (const reply of this.call.replies(VariableServiceService.fork, send)) {
        this.#stage = "begun";
        this.options.onProgress?.({ bytes: reply.copiedBytes, expectedBytes: reply.expectedBytes });
        if (reply.execution) return reply.stateToken;
        if (reply.copiedBytes > this.#mostCopied) this.#allowTime();
        this.#mostCopied = Math.max(this.#mostCopied, reply.copiedBytes);
      }
      return this.#setBack(this.call.connection.unreachable("it ended the stream."), true);
    } catch (error) {
      if (hasReason(error, "OUTCOME_UNKNOWN")) return this.#setBack(error, true);
      if (!(error instanceof BrokenStream)) throw error;
      return this.#setBack(error.error, this.#stage === "begun" || (this.#stage === "sent" && !error.stated));
    }
  }

  #setBack(error: RunvarsError, inDoubt: boolean): RunvarsError {
    this.#inDoubt ||= inDoubt;
    this.#stage = "connecting";
    return error;
  }

  /** The client's timeout bounds the time without progress, unless the call has its own. */
  #allowTime(): void {
    if (this.options.timeout === undefined) this.call.startClock();
  }
}
