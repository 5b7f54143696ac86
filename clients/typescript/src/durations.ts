/** Durations, given as milliseconds or as text. */

/** Milliseconds, or text such as `"500ms"`, `"1m30s"` or `"7d"`. */
export type Duration = number | string;

const UNIT_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const PART = /(\d{1,9}(?:\.\d{1,9})?) ?(ms|[dhms]) ?/g;
const PARTS = new RegExp(`^(?:${PART.source})+$`);
/** Node's timers fire at once when given more than 2^31 ms. */
export const LONGEST_TIMEOUT_MS = 24 * UNIT_MS.d;

/** Throws a RangeError that names `what` unless the duration is well-formed and not negative. */
export function milliseconds(duration: Duration, what: string): number {
  const ms = typeof duration === "string" ? parse(duration.trim().toLowerCase()) : duration;
  if (Number.isFinite(ms) && ms >= 0) return ms;
  const shown = typeof duration === "string" ? JSON.stringify(duration) : duration;
  throw new RangeError(`${what} is ${shown}, which is not a duration such as 500ms, 30s or 1m30s.`);
}

/** Like `milliseconds`, for a time that can't be 0. */
export function positiveMilliseconds(duration: Duration, what: string): number {
  const ms = milliseconds(duration, what);
  if (ms > 0) return ms;
  throw new RangeError(`${what} must be more than 0.`);
}

/** Like `positiveMilliseconds`, for a time that one timer must be able to wait. */
export function timeoutMilliseconds(duration: Duration, what: string): number {
  const ms = positiveMilliseconds(duration, what);
  if (ms <= LONGEST_TIMEOUT_MS) return ms;
  throw new RangeError(`${what} must be at most 24 days.`);
}

function parse(text: string): number {
  if (text !== "0" && !PARTS.test(text)) return NaN;
  let total = 0;
  for (const [, count, unit] of text.matchAll(PART)) total += Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS];
  return total;
}
