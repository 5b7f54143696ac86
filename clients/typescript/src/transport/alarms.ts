/** Timers and abort listeners for calls that wait. */
import type { Deadline } from "./call.js";

const TICK_MS = 10;

interface Group<Call> {
  readonly calls: Set<Call>;
  readonly disarm: () => void;
}

/**
 * Tells when callers stop waiting. Deadlines within one tick share a timer, and calls with one
 * signal share a listener: Node takes linear time to add a listener, and warns past ten.
 */
export class Alarms<Call extends { readonly deadline: Deadline }> {
  readonly #groups = new Map<number | AbortSignal, Group<Call>>();
  /** This tick's timer stays while it has no calls, or each of a lone caller's calls would set one. */
  #newestTick = 0;

  constructor(private readonly ring: (call: Call) => void) {}

  add(call: Call): void {
    const { at, signal } = call.deadline;
    const tick = Math.ceil(at / TICK_MS);
    (this.#groups.get(tick) ?? this.#armTimer(tick)).calls.add(call);
    if (signal) (this.#groups.get(signal) ?? this.#armListener(signal)).calls.add(call);
  }

  remove(call: Call): void {
    const { at, signal } = call.deadline;
    this.#leave(Math.ceil(at / TICK_MS), call);
    if (signal) this.#leave(signal, call);
  }

  #armTimer(tick: number): Group<Call> {
    const previous = this.#newestTick;
    this.#newestTick = tick;
    this.#dropIfEmpty(previous);
    const timer = setTimeout(() => this.#fire(tick), Math.max(1, Math.ceil(tick * TICK_MS - performance.now())));
    timer.unref();
    return this.#open(tick, () => clearTimeout(timer));
  }

  #armListener(signal: AbortSignal): Group<Call> {
    const listener = () => this.#fire(signal);
    signal.addEventListener("abort", listener);
    return this.#open(signal, () => signal.removeEventListener("abort", listener));
  }

  #open(key: number | AbortSignal, disarm: () => void): Group<Call> {
    const group = { calls: new Set<Call>(), disarm };
    this.#groups.set(key, group);
    return group;
  }

  #fire(key: number | AbortSignal): void {
    for (const call of this.#groups.get(key)?.calls ?? []) this.ring(call);
    this.#dropIfEmpty(key);
  }

  #leave(key: number | AbortSignal, call: Call): void {
    this.#groups.get(key)?.calls.delete(call);
    if (key !== this.#newestTick) this.#dropIfEmpty(key);
  }

  #dropIfEmpty(key: number | AbortSignal): void {
    const group = this.#groups.get(key);
    if (group?.calls.size !== 0) return;
    group.disarm();
    this.#groups.delete(key);
  }
}
