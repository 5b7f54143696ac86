/** Waits for an expression to be true. */
import { RunvarsError } from "./errors.js";
import { WaitUntilRequest, type WaitUntilResponse } from "./gen/runvars/v1/evaluation.js";
import { VariableServiceService } from "./gen/runvars/v1/service.js";
import { decode, type Json } from "./json.js";
import { Expression } from "./operands.js";
import type { EvaluateOptions, Place } from "./place.js";
import { printable } from "./printable.js";
import { encodeRequest } from "./transport/frames.js";
import { type Revision, revisionAfter, Subscription } from "./transport/subscription.js";

/** The moment at which an expression was true. */
export interface WaitResult {
  /** What the expression gave: anything but false, null, 0, "", [] and {}. */
  value: Json;
  /** Its exact text. */
  valueJson: string;
  /** For `atRevision`, to see the variables as they were then. */
  revision: number;
}

export async function waitUntil(
  place: Place,
  until: string | Expression,
  options: EvaluateOptions,
): Promise<WaitResult> {
  place.pipeline.admit(options);
  const expression = until instanceof Expression ? until.expression : until;
  const context = { ...place.context(options), ...place.streamTokens() };
  const request = ({ revision, stateToken }: Partial<Revision> = {}) =>
    encodeRequest(WaitUntilRequest, {
      context: { ...context, ...(stateToken && { stateToken }) },
      expression,
      afterRevision: revision,
    });
  const kind = { noun: "wait", method: VariableServiceService.waitUntil, request, positionAfter: revisionAfter };
  const subscription = new Subscription<WaitUntilResponse, Revision>(place.pipeline.connection, kind, options);
  for await (const { met, valueJson, revision } of subscription.replies()) {
    if (met) return printable({ value: decode(valueJson), valueJson, revision });
  }
  throw new RunvarsError("INTERNAL", "The sidecar ended the wait with no answer.");
}
