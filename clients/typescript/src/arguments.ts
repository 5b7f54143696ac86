/** Checks of arguments that untyped code can get wrong. */
import { RunvarsError } from "./errors.js";

/** A copy of a list. Spreading alone would take a string, from untyped code, for a list of its letters. */
export function listOf<T extends string>(items: readonly T[] | string, what: string): T[] {
  if (typeof items === "string") throw new RunvarsError("INVALID_REQUEST", `${what} must be an array of strings.`);
  return [...items];
}

/** A limit for a field of 32 bits, where 0 means none. */
export function mostOf(most: number | undefined, what: string): number {
  if (most === undefined) return 0;
  if (Number.isInteger(most) && most >= 0) return Math.min(most, 2 ** 32 - 1);
  throw new RunvarsError("INVALID_REQUEST", `${what} is ${most}; it must be a whole number, and not negative.`);
}
