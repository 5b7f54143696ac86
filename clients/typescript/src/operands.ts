/** The wrappers that ask the sidecar to evaluate something. Every other value is stored as it is. */

import type { Operand } from "./gen/runvars/v1/mutation.js";
import { encode } from "./json.js";

/** JSON with `{{ placeholders }}`, or else a bare string. As a variable's name it is rendered to text. */
export class Template {
  constructor(readonly template: string) {}
}

/** A template whose result is always a string. */
export class Text {
  constructor(readonly textTemplate: string) {}
}

/** An expression in Jinja's syntax, such as `sum(vars.scores)`. */
export class Expression {
  constructor(readonly expression: string) {}
}

/** A value in which each string that is wholly `${ ... }` is a jq program. */
export class Jq {
  constructor(readonly document: unknown) {}
}

export function operandOf(value: unknown): Operand {
  if (value instanceof Template) return { template: value.template };
  if (value instanceof Text) return { textTemplate: value.textTemplate };
  if (value instanceof Expression) return { expression: value.expression };
  if (value instanceof Jq) return { jqJson: encode(value.document) };
  return { json: encode(value) };
}
