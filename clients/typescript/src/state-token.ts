/** State tokens, by which a client notices that Redis has lost a write. */
import { LRUCache } from "lru-cache";

const REMEMBERED_EXECUTIONS = 10_000;

/** A state token that handles derived from one another share, or that a client remembers. */
export class StateToken {
  constructor(public token: string) {}

  /**
   * Takes a reply's token only if it vouches for the one held, which would otherwise never be checked.
   * It does if the call carried the one held, or if it is later in the same epoch.
   */
  follow(carried: string, replied: string): void {
    const held = this.token;
    if (replied && (held === carried || (replied > held && epochOf(replied) === epochOf(held)))) this.token = replied;
  }
}

/** What a client has seen of the executions that it used most lately, so that a new handle notices a loss too. */
export class RememberedTokens {
  readonly #tokens = new LRUCache<string, StateToken>({ max: REMEMBERED_EXECUTIONS });

  /** The execution's token, which is empty if none is remembered. This counts as a use. */
  of(execution: string): StateToken {
    let token = this.#tokens.get(execution);
    if (!token) this.#tokens.set(execution, (token = new StateToken("")));
    return token;
  }

  /** Replies to calls that are still under way do not bring the token back. */
  forget(execution: string): void {
    this.#tokens.delete(execution);
  }

  /** For an execution that has just been made, under an id that an earlier one may have had. */
  replace(execution: string, token: string): void {
    this.#tokens.set(execution, new StateToken(token));
  }
}

function epochOf(token: string): string {
  const dot = token.indexOf(".");
  return dot < 0 ? token : token.slice(0, dot);
}
