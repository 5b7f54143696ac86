/** The options that forks, exports and imports share. */
import type { WaitOptions } from "../transport/pipeline.js";

/** How far a fork, an export or an import has come. */
export interface Progress {
  bytes: number;
  /** About how many there are in all, which may be passed. An import can't tell. */
  expectedBytes: number | undefined;
}

/** What a fork, an export and an import take. A `timeout` is for all of one, and has no default. */
export interface CopyOptions extends WaitOptions {
  /** Is called as the copy goes on. If it throws, the call stops and rejects with that error. */
  onProgress?: (progress: Progress) => void;
}
