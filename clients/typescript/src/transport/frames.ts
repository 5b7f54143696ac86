/** The bytes of calls and frames. Protobuf merges concatenated messages, so a request is encoded only once. */

import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

import { RunvarsError } from "../errors.js";
import { Call, PipelineRequest, type Reply } from "../gen/runvars/v1/pipeline.js";
import type { PendingCall } from "./call.js";
import { activeTrace } from "./trace.js";

/** A unary RPC, by the name of its field in a call and in a reply. */
export type Rpc = Exclude<keyof Reply, "sequence" | "error">;
export type Request<R extends Rpc> = NonNullable<Call[R]>;
export type Response<R extends Rpc> = NonNullable<Reply[R]>;

export const MIB = 1024 * 1024;
export const FRAME_BYTES = MIB;
export const FRAME_CALLS = 512;
/** Leaves room under gRPC's 4 MiB for the rest of the frame. */
const MAX_CALL_BYTES = 4 * MIB - 64 * 1024;
const CALLS_FIELD = 2;

/** Refuses what the stock writer would coerce, which could make two different ids the same. */
class StrictWriter extends BinaryWriter {
  override string(value: unknown): this {
    if (typeof value !== "string") {
      throw new RunvarsError("INVALID_REQUEST", `An id, name, scope or other text is of type ${typeof value}.`);
    }
    if (!value.isWellFormed()) {
      throw new RunvarsError("INVALID_REQUEST", "An id, name, scope or other text has half a surrogate pair.");
    }
    return super.string(value);
  }

  override uint64(value: number): this {
    if (Number.isSafeInteger(value) && value >= 0) return super.uint64(value);
    throw new RunvarsError(
      "INVALID_REQUEST",
      `A revision or limit is ${value}; it must be a whole number, and not negative.`,
    );
  }

  override int64(value: number): this {
    if (Number.isSafeInteger(value)) return super.int64(value);
    throw new RunvarsError("INVALID_REQUEST", `An offset is ${value}; it must be a whole number.`);
  }
}

let idleWriter: BinaryWriter | undefined;

/** Encodes on a reused buffer, which is let go if it has grown large or holds half a message. */
function written(write: (writer: BinaryWriter) => void): Uint8Array {
  const writer = idleWriter ?? new StrictWriter();
  idleWriter = undefined;
  write(writer);
  const bytes = writer.finish();
  if (bytes.length <= FRAME_BYTES) idleWriter = writer;
  return bytes;
}

function callHeader(sequence: number, lowestUnanswered: number, resentAfterMs: number, timeoutMs: number): Call {
  return { sequence, lowestUnanswered, resentAfterMs, timeoutMs, traceparent: "", tracestate: "" };
}

/** The part of a call that never changes: the request, and the caller's trace context. */
export function encodeBody<R extends Rpc>(rpc: R, request: Request<R>): Uint8Array {
  const call = callHeader(0, 0, 0, 0);
  call[rpc] = request;
  return encodeRequest(Call, Object.assign(call, activeTrace()));
}

/** Throws LIMIT_EXCEEDED if gRPC could not carry the message. */
export function encodeRequest<T>(type: { encode(message: T, writer: BinaryWriter): unknown }, message: T): Uint8Array {
  const body = written((writer) => type.encode(message, writer));
  if (body.length <= MAX_CALL_BYTES) return body;
  throw new RunvarsError(
    "LIMIT_EXCEEDED",
    `The request is ${body.length} bytes, over the ${MAX_CALL_BYTES} that a call can carry; store a reference instead.`,
    { limit: String(MAX_CALL_BYTES), size: String(body.length) },
  );
}

export function encodeFrame(clientId: string, calls: PendingCall[], cancelled: number[], now: number): Buffer {
  const frame = written((writer) => {
    PipelineRequest.encode({ clientId, calls: [], cancelled }, writer);
    for (const call of calls) {
      const lowest = (call.lane.calls.first() ?? call).sequence;
      const resentAfterMs = call.inDoubt ? Math.max(1, Math.ceil(now - (call.firstSentAt ?? now))) : 0;
      const timeoutMs = Math.max(1, Math.ceil(call.deadline.at - now));
      writer.tag(CALLS_FIELD, WireType.LengthDelimited).fork();
      Call.encode(callHeader(call.sequence, lowest, resentAfterMs, timeoutMs), writer)
        .raw(call.body)
        .join();
    }
  });
  return Buffer.from(frame.buffer, frame.byteOffset, frame.length);
}
