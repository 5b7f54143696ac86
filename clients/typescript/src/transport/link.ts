/** Keeps a Pipeline stream open while calls need one. */
import type { ClientDuplexStream, StatusObject } from "@grpc/grpc-js";

import { RunvarsError } from "../errors.js";
import { type PipelineResponse, PipelineServiceService, type Reply } from "../gen/runvars/v1/pipeline.js";
import { backoffMs } from "./backoff.js";
import type { Connection } from "./connection.js";

export interface LinkListener {
  /** The link can take a frame. */
  writable(): void;
  replied(reply: Reply): void;
  /** The stream is gone. With a refusal, another would fare no better. */
  broke(refusal: RunvarsError | undefined): void;
}

/** One Pipeline stream at a time, opened on demand and with backoff after one that broke. */
export class Link {
  #stream: ClientDuplexStream<Buffer, PipelineResponse> | undefined;
  #accepted = false;
  #writing = false;
  #failures = 0;
  #reopening: NodeJS.Timeout | undefined;
  #notBefore = 0;
  #lastTrouble = "it has not answered.";

  constructor(
    private readonly connection: Connection,
    private readonly listener: LinkListener,
  ) {}

  /** Whether the sidecar has accepted the stream and no frame is being written. */
  get writable(): boolean {
    return this.#accepted && !this.#writing;
  }

  /** Why nothing can be sent, unless a stream is open. */
  outage(): RunvarsError | undefined {
    return this.#accepted ? undefined : this.connection.unreachable(this.#lastTrouble);
  }

  /** Makes sure that a stream is open or on its way. */
  want(): void {
    if (this.#stream ?? this.#reopening) return;
    const wait = this.#notBefore - performance.now();
    if (wait > 0) this.#reopening = setTimeout(() => this.#open(), wait);
    else this.#open();
  }

  write(frame: Buffer): void {
    const stream = this.#stream;
    this.#writing = true;
    stream?.write(frame, () => {
      if (stream !== this.#stream) return;
      this.#writing = false;
      this.listener.writable();
    });
  }

  close(): void {
    const stream = this.#stream;
    clearTimeout(this.#reopening);
    this.#forget();
    stream?.cancel();
  }

  #open(): void {
    this.#reopening = undefined;
    let headers;
    try {
      headers = this.connection.headers();
    } catch (error) {
      if (error instanceof RunvarsError) this.listener.broke(error);
      else this.#end(error as StatusObject);
      return;
    }
    const { path, responseDeserialize } = PipelineServiceService.pipeline;
    const stream = this.connection.forCalls.makeBidiStreamRequest(path, (b: Buffer) => b, responseDeserialize, headers);
    this.#stream = stream;
    stream.on("data", (frame: PipelineResponse) => {
      if (stream === this.#stream) this.#receive(frame);
    });
    stream.on("status", (status: StatusObject) => {
      if (stream === this.#stream) this.#end(status);
    });
    stream.on("error", () => undefined); // The status that follows says the same.
  }

  #receive({ replies }: PipelineResponse): void {
    this.#accepted = true;
    if (replies.length > 0) this.#failures = 0;
    for (const reply of replies) this.listener.replied(reply);
    this.listener.writable();
  }

  #end(status: StatusObject): void {
    this.#forget();
    this.#lastTrouble = status.details || "it ended the stream.";
    this.#notBefore = performance.now() + backoffMs(this.#failures++);
    this.listener.broke(this.connection.refusal(status));
  }

  #forget(): void {
    this.#stream = undefined;
    this.#accepted = this.#writing = false;
  }
}
