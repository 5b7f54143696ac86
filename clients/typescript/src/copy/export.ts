/** Writes an execution to a stream, as a file that an import reads. */
import { pipeline } from "node:stream/promises";

import { RunvarsError } from "../errors.js";
import { ExportRequest } from "../gen/runvars/v1/copy.js";
import { VariableServiceService } from "../gen/runvars/v1/service.js";
import type { Place } from "../place.js";
import { encodeRequest } from "../transport/frames.js";
import { BrokenStream, LongCall } from "../transport/long-call.js";
import { sending } from "../transport/stream.js";
import type { CopyOptions } from "./options.js";

export interface ExportOptions extends CopyOptions {
  /** Put the values of secrets in the file, in the clear. */
  includeSecrets?: boolean;
}

export interface ExportResult {
  /** Whether the run has secrets whose values are not in the file. After an import they give SECRET_WITHHELD. */
  secretsLeftOut: boolean;
}

export async function exportTo(
  place: Place,
  destination: NodeJS.WritableStream,
  options: ExportOptions,
): Promise<ExportResult> {
  place.pipeline.admit(options);
  if (typeof (destination as Partial<NodeJS.WritableStream> | undefined)?.write !== "function") {
    throw new RunvarsError("INVALID_REQUEST", "An export goes to a writable stream, such as createWriteStream(path).");
  }
  const { includeSecrets = false } = options;
  const request = encodeRequest(ExportRequest, { execution: place.execution, includeSecrets });
  const call = new LongCall(place.pipeline.connection, "export", options);
  // Node's pipeline would notice this only with the next part.
  destination.on("error", call.fail);
  try {
    const result = { secretsLeftOut: false };
    await pipeline(parts(call, request, options, result), destination, { signal: call.signal });
    return result;
  } catch (error) {
    call.throwIfFailed();
    throw error;
  } finally {
    destination.off("error", call.fail);
    call.close();
  }
}

/** The file's bytes. It fills in `result`. A broken stream is replaced only while there have been none. */
async function* parts(
  call: LongCall,
  request: Uint8Array,
  { onProgress }: CopyOptions,
  result: ExportResult,
): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  call.startClock();
  for (let failures = 0; ; failures++) {
    try {
      for await (const reply of call.replies(VariableServiceService.export, sending(request))) {
        const { data, expectedBytes } = reply;
        result.secretsLeftOut = reply.secretsLeftOut;
        if (data.length > 0) {
          call.stopClock();
          bytes += data.length;
          yield data;
        }
        onProgress?.({ bytes, expectedBytes });
        // Streams that open and break before any data must not keep it going for ever.
        if (bytes > 0 || failures === 0) call.startClock();
      }
      call.stopClock();
      return;
    } catch (error) {
      if (!(error instanceof BrokenStream)) throw error;
      if (bytes > 0) throw error.error;
    }
    await call.backOff(failures);
  }
}
