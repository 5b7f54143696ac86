/** Changes a value with the caller's function, and starts again after a conflict. */
import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";

import { Editable } from "./digits.js";
import { encode } from "./encode.js";
import { hasReason, RunvarsError } from "./errors.js";
import { type DecimalsOptions, decodeAs, decodeExact, type ExactJson, RawJson } from "./json.js";
import { mutate } from "./mutations.js";
import type { PathOptions } from "./paths.js";
import type { KeyOptions, Place, ReasonOptions } from "./place.js";
import { readWithin } from "./reads.js";
import { Alarms } from "./transport/alarms.js";
import { backoffMs } from "./transport/backoff.js";
import type { Deadline } from "./transport/call.js";
import { Turns } from "./turns.js";

export interface UpdateOptions extends ReasonOptions, PathOptions, DecimalsOptions {
  /** Read and write in the handle's own scope, and not in the nearest one that holds the name. */
  local?: boolean;
}

type Edit = (value: unknown) => unknown;
type Options = UpdateOptions & KeyOptions & { default?: unknown };

/** An update that has begun. */
interface Update {
  /** What it updates, and from which scope. */
  readonly target: string;
  /** The updates from inside whose functions it was called. */
  readonly within: readonly Update[];
  ended: boolean;
}

interface Waiter {
  readonly deadline: Deadline;
  giveUp(): void;
}

/** A client's updates. Those of one variable take turns, since all but one of them would meet a conflict. */
export class Updates {
  readonly #turns = new Turns();
  readonly #alarms = new Alarms<Waiter>((waiter) => waiter.giveUp());
  readonly #current = new AsyncLocalStorage<Update>();
  readonly #pending = new Set<Promise<unknown>>();

  async run(place: Place, name: string, edit: Edit, options: Options): Promise<ExactJson> {
    const running = this.#inTurn(place, name, edit, options);
    this.#pending.add(running);
    try {
      return await running;
    } finally {
      this.#pending.delete(running);
      // While it is on, it slows every promise in the process.
      if (this.#pending.size === 0) this.#current.disable();
    }
  }

  /** Waits for the updates that have begun. */
  async ended(): Promise<void> {
    await Promise.allSettled(this.#pending);
  }

  async #inTurn(place: Place, name: string, edit: Edit, options: Options): Promise<ExactJson> {
    const deadline = place.pipeline.deadline(options);
    refuseMisuse(name, edit, options);
    const variable = [place.execution, options.local ? place.scope : [], name.split(".", 1)[0]];
    const update = this.#begin(JSON.stringify([variable, place.scope]), name);
    // Each depth of nesting has its own lines. An update then waits only for deeper ones, so there is no deadlock.
    const { ready, leave } = this.#turns.join(JSON.stringify([variable, update.within.length]));
    const inTime: Edit = (value) => {
      const edited = this.#current.run(update, edit, value);
      return this.#wait(Promise.resolve(edited), deadline, "its function ran");
    };
    try {
      await this.#wait(ready, toStart(deadline), "it waited for this client's earlier updates of the variable");
      return decodeAs(await this.#retry(place, name, inTime, options, deadline), options);
    } finally {
      update.ended = true;
      leave();
    }
  }

  #begin(target: string, name: string): Update {
    const caller = this.#current.getStore();
    const within = caller ? [...caller.within, caller].filter(({ ended }) => !ended) : [];
    if (within.some((outer) => outer.target === target)) {
      const message = `An update's function can't update the same variable, \`${name}\`. Return the new value instead.`;
      throw new RunvarsError("INVALID_REQUEST", message);
    }
    return { target, within, ended: false };
  }

  /** Gives the text that was written. */
  async #retry(place: Place, name: string, edit: Edit, options: Options, deadline: Deadline): Promise<string> {
    const { path, local, mustExist, reason, secret } = options;
    let conflict: RunvarsError | undefined;
    for (let conflicts = 0; ; conflicts++) {
      let writing = false;
      try {
        const snapshot = await readWithin(place, [name], { path, localOnly: local, mustExist }, () => deadline);
        const [variable] = snapshot.variables;
        if (variable?.masked) throw onlyMask(name);
        const ifRevision = variable?.revision ?? snapshot.missingRevisions[0] ?? 0;
        const text = await editedText(variable?.valueJson, edit, options);
        writing = true;
        const set = { operation: "set", name, path, local, ifRevision, value: new RawJson(text) } as const;
        await mutate(place, set, { mustExist, reason, secret }, deadline);
        return text;
      } catch (error) {
        if (conflict && hasReason(error, "DEADLINE_EXCEEDED") && performance.now() >= deadline.resendUntil) {
          throw conflict;
        }
        if (!writing || !hasReason(error, "REVISION_MISMATCH")) throw error;
        conflict = error;
      }
      await this.#wait(sleep(backoffMs(conflicts), undefined, { ref: false }), toStart(deadline), conflict);
    }
  }

  /** Follows a promise until the caller stops waiting. `late` is the error then, or says what took the time. */
  #wait<T>(promise: Promise<T>, deadline: Deadline, late: string | RunvarsError): Promise<T> {
    return new Promise((resolve, reject) => {
      const { signal } = deadline;
      const giveUp = () => {
        this.#alarms.remove(waiter);
        reject(signal?.aborted ? (signal.reason as Error) : typeof late === "string" ? outOfTime(late) : late);
      };
      const waiter = { deadline, giveUp };
      this.#alarms.add(waiter);
      promise.finally(() => this.#alarms.remove(waiter)).then(resolve, reject);
      if (signal?.aborted) giveUp();
    });
  }
}

/** The default goes through JSON too, so that a function which changes it in place gets a new one each time. */
async function editedText(stored: string | undefined, edit: Edit, options: Options): Promise<string> {
  const text = stored ?? (options.default === undefined ? undefined : encode(options.default));
  const editable = text === undefined || options.decimals ? undefined : new Editable(text);
  const edited = await edit(editable ? editable.value : text && decodeExact(text));
  if (edited === undefined) {
    throw new RunvarsError("INVALID_VALUE", "An update's function returned undefined. It must return the new value.");
  }
  return editable ? editable.encode(edited) : encode(edited);
}

function refuseMisuse(name: unknown, edit: unknown, { idempotencyKey }: Options): void {
  if (typeof name !== "string" || typeof edit !== "function") {
    throw new RunvarsError("INVALID_REQUEST", "`update` takes a name, which can't be a template, and a function.");
  }
  if (idempotencyKey) {
    throw new RunvarsError(
      "INVALID_REQUEST",
      "`update` takes no idempotency key, since a repeat would compute another value. " +
        "Use increment, merge, or set with an Expression.",
    );
  }
}

/** How long an attempt may wait to start. One that started at the last moment could end as OUTCOME_UNKNOWN. */
function toStart(deadline: Deadline): Deadline {
  return { ...deadline, at: deadline.resendUntil };
}

function onlyMask(name: string): RunvarsError {
  return new RunvarsError("PERMISSION_DENIED", `\`${name}\` is secret, and a read-only token can't read or update it.`);
}

function outOfTime(doing: string): RunvarsError {
  return new RunvarsError("DEADLINE_EXCEEDED", `The update's time ran out while ${doing}. Nothing was written.`);
}
