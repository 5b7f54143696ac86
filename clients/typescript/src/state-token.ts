/** The state token that handles derived from one another share. */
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

function epochOf(token: string): string {
  const dot = token.indexOf(".");
  return dot < 0 ? token : token.slice(0, dot);
}
