/** A gRPC stream as promises and an async iterator. */
import { getDefaultHighWaterMark, setDefaultHighWaterMark } from "node:stream";

import type { Client, ClientDuplexStream, Metadata } from "@grpc/grpc-js";

export interface Method<Reply> {
  path: string;
  responseDeserialize: (bytes: Buffer) => Reply;
}

/**
 * One gRPC stream of any kind, with backpressure both ways. All kinds are the same on the wire, and only as a duplex
 * one does gRPC tell when a request has been sent. Iterating throws a ServiceError unless the stream ends with OK.
 */
export class Stream<Reply> implements AsyncIterable<Reply> {
  readonly #grpc: ClientDuplexStream<Uint8Array, Reply>;
  #ended = false;
  #settleWrite: ((sent: boolean) => void) | undefined;

  constructor(channel: Client, { path, responseDeserialize }: Method<Reply>, headers: Metadata) {
    // Reads one reply ahead. gRPC has no option for that, and would take Node's default of 16.
    const usual = getDefaultHighWaterMark(true);
    setDefaultHighWaterMark(true, 1);
    try {
      this.#grpc = channel.makeBidiStreamRequest(path, asBuffer, responseDeserialize, headers);
    } finally {
      setDefaultHighWaterMark(true, usual);
    }
    this.#grpc.on("error", () => undefined); // Cancelling raises one, perhaps after the loop has gone.
    this.#grpc.on("status", () => {
      this.#ended = true;
      this.#settleWrite?.(false);
    });
  }

  /** Waits until the message is on the connection, or gives false if the stream ends first. Write one at a time. */
  write(message: Uint8Array): Promise<boolean> {
    return new Promise((resolve) => {
      this.#settleWrite = resolve;
      if (this.#ended) resolve(false);
      else this.#grpc.write(message, (error: unknown) => resolve(!error));
    });
  }

  /** Says that no more messages follow. */
  end(): void {
    this.#grpc.end();
  }

  cancel(): void {
    this.#ended = true;
    this.#grpc.cancel();
  }

  [Symbol.asyncIterator](): AsyncIterator<Reply> {
    return this.#grpc[Symbol.asyncIterator]() as AsyncIterator<Reply>;
  }
}

function asBuffer({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}

/** Sends a stream's only request. */
export function sending(request: Uint8Array, sent?: () => void) {
  return async (stream: Stream<unknown>): Promise<void> => {
    const written = stream.write(request);
    stream.end();
    if (await written) sent?.();
  };
}
