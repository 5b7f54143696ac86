/** An execution's labels. */
import { RunvarsError } from "./errors.js";

/** Text by which executions can be found, such as `{ order: "8841" }`. */
export type Labels = Readonly<Record<string, string>>;

/** A copy of the labels. A `Map`, from untyped code, would pass for none, and a listing would then match everything. */
export function wireLabels(labels: unknown = {}): Record<string, string> {
  if (Object.prototype.toString.call(labels) !== "[object Object]") {
    throw new RunvarsError("INVALID_REQUEST", 'labels must be a plain object, such as { order: "8841" }.');
  }
  for (const [key, value] of Object.entries(labels as object)) {
    if (typeof value !== "string") {
      throw new RunvarsError(
        "INVALID_REQUEST",
        `The label \`${key}\` is of type ${typeof value}; it must be a string.`,
      );
    }
  }
  return { ...(labels as Labels) };
}
