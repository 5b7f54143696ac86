import { getDefaultHighWaterMark, setDefaultHighWaterMark } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

import type { ClientReadableStream, ServiceError } from "@grpc/grpc-js";

import { RunvarsError } from "../errors.js";
import { WatchRequest, type WatchResponse } from "../gen/runvars/v1/history.js";
import { VariableServiceService } from "../gen/runvars/v1/service.js";
import { backoffMs } from "./backoff.js";
import { type Connection, statedError } from "./connection.js";
import { StrictWriter } from "./frames.js";

/** Opens a stream that reads one reply ahead. gRPC has no option for that, and would take Node's default of 16. */
function open(connection: Connection, request: Buffer): ClientReadableStream<WatchResponse> {
  const { path, responseDeserialize } = VariableServiceService.watch;
  const headers = connection.headers();
  const usual = getDefaultHighWaterMark(true);
  setDefaultHighWaterMark(true, 1);
  try {
    return connection.forWatches.makeServerStreamRequest(path, (b: Buffer) => b, responseDeserialize, request, headers);
  } finally {
    setDefaultHighWaterMark(true, usual);
  }
}

/**
 * A watch's replies, over as many streams as it takes, until one ends with OK or `stop` aborts.
 * `onBreak` hears of each stream that is replaced.
 */
export async function* watchReplies(
  connection: Connection,
  first: WatchRequest,
  stop: AbortSignal,
  onBreak: (why: RunvarsError) => void,
): AsyncGenerator<WatchResponse, void> {
  const request = { ...first };
  for (let failures = 0; ; failures++) {
    const bytes = Buffer.from(WatchRequest.encode(request, new StrictWriter()).finish());
    let stream: ClientReadableStream<WatchResponse> | undefined;
    const cancel = () => stream?.cancel();
    stop.addEventListener("abort", cancel);
    try {
      stream = open(connection, bytes);
      stream.on("error", () => undefined); // Cancelling raises one, perhaps after the loop has gone.
      for await (const reply of stream as AsyncIterable<WatchResponse>) {
        if (reply.events.length > 0 || reply.revision !== request.afterRevision) failures = 0;
        request.afterRevision = reply.revision;
        request.stateToken = reply.stateToken || request.stateToken;
        yield reply;
      }
      return;
    } catch (error) {
      if (stop.aborted) return;
      if (error instanceof RunvarsError) throw error;
      const ended = error as ServiceError;
      const refusal = connection.refusal(ended);
      if (refusal) throw refusal;
      onBreak(statedError(ended) ?? connection.unreachable(ended.details));
    } finally {
      stop.removeEventListener("abort", cancel);
      cancel();
    }
    try {
      await sleep(backoffMs(failures), undefined, { signal: stop });
    } catch {
      return;
    }
  }
}
