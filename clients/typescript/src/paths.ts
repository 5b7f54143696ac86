/** Paths into a variable's value. */
import { RunvarsError } from "./errors.js";

/** Steps into a value: a key in an object, or an index in an array, from the end if negative. */
export type Path = readonly (string | number)[];

export interface PathOptions {
  /** Further steps after those in the name. They are taken exactly, so a key may hold dots. */
  path?: Path;
}

export function wirePath(path: Path = []): string[] {
  if (Array.isArray(path) && path.every((step) => typeof step === "string" || Number.isSafeInteger(step))) {
    return path.map(String);
  }
  throw new RunvarsError("INVALID_REQUEST", "path must be an array of strings and whole numbers.");
}
