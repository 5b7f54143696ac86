/** The context of a call: its execution, scope, node, tokens and shared options. */
import { encode, encodeIfAny } from "./encode.js";
import { present } from "./errors.js";
import type { CallContext, JqInputs } from "./gen/runvars/v1/context.js";
import { type RememberedTokens, StateToken } from "./state-token.js";
import type { Deadline } from "./transport/call.js";
import type { Request, Response, Rpc } from "./transport/frames.js";
import type { Pipeline, WaitOptions } from "./transport/pipeline.js";

/** What a call on an execution takes. */
export interface CallOptions extends WaitOptions {
  /** Fail with EXECUTION_NOT_FOUND when the execution does not exist. */
  mustExist?: boolean;
}

/** What templates, expressions and jq programs see besides the execution's state. */
export interface EvaluateOptions extends CallOptions {
  /** `data` and `row` in templates and expressions. */
  data?: unknown;
  /** `.` in jq programs. */
  taskInput?: unknown;
  /** `$env` in jq programs. */
  env?: Record<string, string>;
  /** Further `$names` for jq programs, such as a loop's item and index. */
  bindings?: Record<string, unknown>;
}

/** What an evaluation that stores nothing takes. */
export interface PeekOptions extends EvaluateOptions {
  /** Evaluate as an observer: the lifetime is not renewed, an ended execution is no error, and a secret is refused. */
  peek?: boolean;
}

/** What every write takes. */
export interface ReasonOptions extends CallOptions {
  /** Why, for people to read in history. */
  reason?: string;
  /**
   * Makes each variable that the call writes secret, until it is deleted. With `start` or `run`, it is the `input`.
   * Workers read a secret as usual, and observers get a mask.
   */
  secret?: boolean;
}

/** What makes a write safe in a step that may run again. */
export interface KeyOptions extends ReasonOptions {
  /** A repeat with the same scope, node and key gets the first result and changes nothing. */
  idempotencyKey?: string;
  /** Let a repeat of the key carry other operands and data. */
  firstWins?: boolean;
}

type StatefulRpc = { [R in Rpc]: Response<R> extends { stateToken: string } ? R : never }[Rpc];

/** Where a handle calls from. Handles derived from one another share `state`, and a client's share `remembered`. */
export class Place {
  constructor(
    readonly pipeline: Pipeline,
    readonly remembered: RememberedTokens,
    readonly execution: string,
    readonly scope: string[],
    readonly node: string,
    readonly state: StateToken,
  ) {}

  /** The same execution, from another scope or node. */
  moved(scope: string[], node: string): Place {
    return new Place(this.pipeline, this.remembered, this.execution, scope, node, this.state);
  }

  /** The top of another execution, on the same client. */
  elsewhere(execution: string, stateToken: string): Place {
    return new Place(this.pipeline, this.remembered, execution, [], "", new StateToken(stateToken));
  }

  context(options: KeyOptions & EvaluateOptions): CallContext {
    return {
      execution: this.execution,
      scope: this.scope,
      node: this.node,
      caller: this.pipeline.connection.settings.caller,
      idempotencyKey: options.idempotencyKey ?? "",
      firstWins: options.firstWins ?? false,
      mustExist: options.mustExist ?? false,
      stateToken: this.state.token,
      rememberedToken: "",
      dataJson: encodeIfAny(options.data),
      jq: jqInputs(options),
      reason: options.reason ?? "",
      secret: options.secret ?? false,
    };
  }

  /** The tokens that a watch, a wait or a fork starts with. None follows the tokens of its replies. */
  streamTokens(): Pick<CallContext, "stateToken" | "rememberedToken"> {
    const { token } = this.remembered.of(this.execution);
    return { stateToken: this.state.token, rememberedToken: token === this.state.token ? "" : token };
  }

  /** Makes a call with the token that the client remembers, and follows its reply's token. */
  async call<R extends StatefulRpc>(rpc: R, request: Request<R>, deadline: Deadline): Promise<Response<R>> {
    const context = present(request.context);
    const remembered = this.remembered.of(this.execution);
    const carried = remembered.token;
    if (carried !== context.stateToken) context.rememberedToken = carried;
    const response = await this.pipeline.call(rpc, this.execution, request, deadline);
    this.state.follow(context.stateToken, response.stateToken);
    // A peek may show a write that no replica has yet, whose loss would be no fault.
    if (!("peek" in request && request.peek)) remembered.follow(carried, response.stateToken);
    return response;
  }
}

function jqInputs({ taskInput, env, bindings }: EvaluateOptions): JqInputs | undefined {
  if (taskInput === undefined && !env && !bindings) return undefined;
  const given = Object.entries(bindings ?? {}).filter(([, item]) => item !== undefined);
  const bindingsJson = Object.fromEntries(given.map(([name, item]) => [name, encode(item)]));
  return { taskInputJson: encodeIfAny(taskInput), env: env ?? {}, bindingsJson };
}
