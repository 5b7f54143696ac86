/** The delay before another attempt. */

export const FIRST_DELAY_MS = 10;
export const LONGEST_DELAY_MS = 1000;

/** How long to wait after that many earlier failures in a row. Jitter keeps clients from returning together. */
export function backoffMs(failures: number): number {
  return Math.min(2 * FIRST_DELAY_MS * 2 ** failures, LONGEST_DELAY_MS) * (0.5 + Math.random() / 2);
}
