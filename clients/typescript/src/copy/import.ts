/** Makes an execution from a file that an export wrote. */
import { Readable } from "node:stream";

import { outcomeUnknown, present, RunvarsError } from "../errors.js";
import { ImportRequest, type ImportResponse } from "../gen/runvars/v1/copy.js";
import { VariableServiceService } from "../gen/runvars/v1/service.js";
import { encodeRequest } from "../transport/frames.js";
import { BrokenStream, LongCall } from "../transport/long-call.js";
import type { Pipeline } from "../transport/pipeline.js";
import type { Stream } from "../transport/stream.js";
import type { CopyOptions } from "./options.js";

/** An export's bytes: all at once, or from a readable stream or any other async iterable. Text counts as UTF-8. */
export type ImportSource = Uint8Array | AsyncIterable<Uint8Array | string>;

export interface ImportOptions extends CopyOptions {
  /** The id to give the execution, which must be free. Left out, it keeps the one in the file. */
  id?: string;
  /** Check all of the file, and that the id is free, but store nothing. */
  checkOnly?: boolean;
}

const PART_BYTES = 256 * 1024;
/**
 * Node half-closes a stream just before it cancels it, which the sidecar could take for the end of the file. So the
 * last bytes are held back until the source has ended well, and until then the sidecar has only a file that is cut off.
 */
const HELD_BYTES = 64;

export async function importFrom(
  pipeline: Pipeline,
  source: ImportSource,
  options: ImportOptions,
): Promise<ImportResponse> {
  pipeline.admit(options);
  if (!(source instanceof Uint8Array || Symbol.asyncIterator in Object(source))) throw notBytes();
  const opening = message(new Uint8Array(), options);
  const call = new LongCall(pipeline.connection, "import", options);
  const stream = source instanceof Readable ? source : undefined;
  // A file that can't be opened says so at once, before it is read.
  stream?.on("error", call.fail);
  try {
    return await new Import(call, opening, source, options).run();
  } finally {
    call.close();
    stream?.destroy();
  }
}

class Import {
  /** The source is left alone until a stream has a connection, since it can be read only once. */
  #stage: "connecting" | "sending" | "sent" = "connecting";

  constructor(
    private readonly call: LongCall,
    private readonly opening: Uint8Array,
    private readonly source: ImportSource,
    private readonly options: ImportOptions,
  ) {}

  async run(): Promise<ImportResponse> {
    this.call.startClock();
    for (let failures = 0; ; failures++) {
      try {
        let response: ImportResponse | undefined;
        for await (response of this.call.replies(VariableServiceService.import, this.#send)) break;
        return present(response);
      } catch (error) {
        if (!(error instanceof BrokenStream && this.#stage === "connecting")) throw this.#explain(error);
      }
      await this.call.backOff(failures);
    }
  }

  /** Runs beside the wait for the reply, which may be an early refusal. If it throws, the stream is cancelled. */
  readonly #send = async (stream: Stream<ImportResponse>): Promise<void> => {
    if (!(await stream.write(this.opening))) return;
    this.#stage = "sending";
    this.call.reached();
    this.call.stopClock();
    let bytes = 0;
    for await (const { data, last } of partsOf(this.source)) {
      bytes += data.length;
      if (!this.call.signal.aborted) this.options.onProgress?.({ bytes, expectedBytes: undefined });
      if (last) this.#stage = "sent";
      this.call.startClock();
      if (!(await stream.write(message(data)))) return;
      this.call.stopClock();
    }
    this.call.startClock();
    stream.end();
  };

  #explain(error: unknown): unknown {
    const broken = error instanceof BrokenStream;
    const cause = broken ? error.error : error;
    const unanswered = broken ? !error.stated : this.call.gaveUp;
    if (!unanswered || this.#stage !== "sent" || this.options.checkOnly) return cause;
    return outcomeUnknown("The execution may or may not have been imported", cause);
  }
}

function message(data: Uint8Array, { id = "", checkOnly = false }: ImportOptions = {}): Uint8Array {
  return encodeRequest(ImportRequest, { data, execution: id, checkOnly });
}

async function* partsOf(source: ImportSource): AsyncGenerator<{ data: Uint8Array; last: boolean }, void> {
  let held: Uint8Array = new Uint8Array();
  for await (const chunk of source instanceof Uint8Array ? [source] : source) {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    if (!(bytes instanceof Uint8Array)) throw notBytes();
    for (let start = 0; start < bytes.length; start += PART_BYTES) {
      const joined = Buffer.concat([held, bytes.subarray(start, start + PART_BYTES)]);
      held = joined.subarray(-HELD_BYTES);
      if (joined.length > HELD_BYTES) yield { data: joined.subarray(0, -HELD_BYTES), last: false };
    }
  }
  yield { data: held, last: true };
}

function notBytes(): RunvarsError {
  return new RunvarsError(
    "INVALID_REQUEST",
    "An import takes bytes or a stream of them, such as createReadStream(path).",
  );
}
