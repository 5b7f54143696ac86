/** The gRPC channels to a sidecar, their credentials, and why a stream ended. */
import { readFileSync } from "node:fs";

import { Client, credentials, Metadata, status, type StatusObject } from "@grpc/grpc-js";

import { messageOf, reasonNamed, RunvarsError } from "../errors.js";
import type { Settings } from "../options.js";
import { FIRST_DELAY_MS, LONGEST_DELAY_MS } from "./backoff.js";

/** A client's gRPC channels. Each connects when its first stream opens. */
export class Connection {
  readonly forCalls: Client;
  /** Watches, waits and copies have their own channel, so that they can't use up the streams that one connection may have. */
  readonly forLongCalls: Client;
  /** Ends each of those that is open, which closing the channel alone would leave running. */
  readonly longCalls = new Set<() => void>();
  #hadToken = false;

  constructor(readonly settings: Settings) {
    const { address, tls, tlsCaFile, clientKeyFile, clientCertFile } = settings;
    const contents = (path: string) => (path ? readFileSync(path) : null);
    const security = tls
      ? credentials.createSsl(contents(tlsCaFile), contents(clientKeyFile), contents(clientCertFile))
      : credentials.createInsecure();
    const target = address.startsWith("unix:") ? address : `dns:${address}`;
    const options = {
      "grpc.enable_channelz": 0,
      "grpc.enable_http_proxy": 0,
      // gRPC's own retries would buffer every frame, and resend some without saying so.
      "grpc.enable_retries": 0,
      "grpc.initial_reconnect_backoff_ms": FIRST_DELAY_MS,
      "grpc.max_reconnect_backoff_ms": LONGEST_DELAY_MS,
      "grpc.dns_min_time_between_resolutions_ms": LONGEST_DELAY_MS,
      // Finds a peer that has vanished, with pings too rare for a server to object to.
      "grpc.keepalive_time_ms": 360_000,
      "grpc.service_config_disable_resolution": 1,
      "grpc.use_local_subchannel_pool": 1,
    };
    this.forCalls = new Client(target, security, options);
    // Even with no retries, a message that fits in their buffer would be reported as sent before it was.
    this.forLongCalls = new Client(target, security, { ...options, "grpc.per_rpc_retry_buffer_size": 0 });
  }

  /**
   * The headers of a new stream. If the token file gives no token, it throws BAD_TOKEN or, if it once did,
   * a ServiceError that counts as a broken stream.
   */
  headers(): Metadata {
    const headers = new Metadata();
    if (!this.settings.tokenFile) return headers;
    try {
      headers.set("authorization", `Bearer ${readToken(this.settings.tokenFile)}`);
    } catch (error) {
      if (!this.#hadToken) throw error;
      // A file may be gone for a moment while it is rotated.
      const details = messageOf(error);
      throw Object.assign(new Error(details), { code: status.UNAVAILABLE, details, metadata: new Metadata() });
    }
    this.#hadToken = true;
    return headers;
  }

  close(): void {
    for (const cutOff of this.longCalls) cutOff();
    this.forCalls.close();
    this.forLongCalls.close();
  }

  unreachable(detail: string): RunvarsError {
    return new RunvarsError("STORE_UNAVAILABLE", `Can't reach the sidecar at ${this.settings.address}: ${detail}`);
  }

  /** Why a stream ended, if opening another would not help. */
  refusal(ended: StatusObject): RunvarsError | undefined {
    const stated = statedError(ended);
    if (stated) return stated.reason === "STORE_UNAVAILABLE" || stated.reason === "OVERLOADED" ? undefined : stated;
    if (ended.code === status.UNAUTHENTICATED) return new RunvarsError("BAD_TOKEN", ended.details);
    if (ended.code !== status.UNIMPLEMENTED) return undefined;
    return new RunvarsError(
      "STORE_UNAVAILABLE",
      `The server at ${this.settings.address} does not have this call. It is an older sidecar, or another service.`,
    );
  }
}

/** Why a stream ended, if the sidecar itself said so. */
export function statedError({ details, metadata }: StatusObject): RunvarsError | undefined {
  const [reason] = metadata.get("runvars-reason");
  return reason === undefined ? undefined : new RunvarsError(reasonNamed(String(reason)), details);
}

function readToken(path: string): string {
  let token: string | undefined;
  try {
    const text = readFileSync(path, "utf8").replace(/(^|\s)#.*/g, "");
    token = text.trim().split("\n", 1)[0]?.trim();
  } catch (error) {
    throw new RunvarsError("BAD_TOKEN", `Can't read the token file: ${messageOf(error)}`);
  }
  // gRPC would refuse other characters too, but with the token in its message.
  if (token && /^[ -~]+$/.test(token)) return token;
  throw new RunvarsError("BAD_TOKEN", `${path} must start with a token of printable ASCII.`);
}
