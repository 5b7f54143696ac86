/** A client's options, each from its argument, its environment variable or its default. */
import { hostname } from "node:os";

import { type Duration, timeoutMilliseconds } from "./durations.js";

/** An option that is left out comes from the environment variable named beside it. */
export interface ClientOptions {
  /** `HOST:PORT` or `unix:PATH`. RUNVARS_ADDRESS, or 127.0.0.1:7411. */
  address?: string;
  /** How long a call may take, resends included. RUNVARS_TIMEOUT, or 30 seconds. */
  timeout?: Duration;
  /** Who writes, for history. RUNVARS_CALLER, or `host:pid`. */
  caller?: string;
  /** A file whose first line is the bearer token, read for each new stream. RUNVARS_TOKEN_FILE. */
  tokenFile?: string;
  /** Use TLS, with the roots that Node trusts unless a CA is given. The next three imply it. RUNVARS_TLS. */
  tls?: boolean;
  /** The CA that signed the sidecar's certificate. RUNVARS_TLS_CA_FILE. */
  tlsCaFile?: string;
  /** A certificate to show the sidecar. RUNVARS_CLIENT_CERT_FILE. */
  clientCertFile?: string;
  /** That certificate's key. RUNVARS_CLIENT_KEY_FILE. */
  clientKeyFile?: string;
}

/** The options with their defaults filled in. A file that was not given is the empty string. */
export type Settings = Readonly<Required<Omit<ClientOptions, "timeout">> & { timeoutMs: number }>;

const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[^\s:/[\]]+):(\d{1,5})$/i;
const LOOPBACK = /^(localhost|\[::1\]|127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3})$/i;

/** Throws a RangeError, naming the option, if the options are malformed or unsafe. */
export function settingsFrom(options: ClientOptions, env: NodeJS.ProcessEnv): Settings {
  const variable = (name: string) => (env[name] === "" ? undefined : env[name]);
  const address = options.address ?? variable("RUNVARS_ADDRESS") ?? "127.0.0.1:7411";
  const timeout = options.timeout ?? variable("RUNVARS_TIMEOUT") ?? "30s";
  const tokenFile = options.tokenFile ?? env.RUNVARS_TOKEN_FILE ?? "";
  const tlsCaFile = options.tlsCaFile ?? env.RUNVARS_TLS_CA_FILE ?? "";
  const clientCertFile = options.clientCertFile ?? env.RUNVARS_CLIENT_CERT_FILE ?? "";
  const clientKeyFile = options.clientKeyFile ?? env.RUNVARS_CLIENT_KEY_FILE ?? "";
  const tls = (options.tls ?? tlsFlag(variable("RUNVARS_TLS"))) || Boolean(tlsCaFile || clientCertFile);

  if (Boolean(clientCertFile) !== Boolean(clientKeyFile)) {
    throw new RangeError("Give both clientCertFile (RUNVARS_CLIENT_CERT_FILE) and clientKeyFile, or neither.");
  }
  if (!staysOnThisMachine(address) && tokenFile && !tls) {
    throw new RangeError(`The token would travel to ${address} in clear. Set tls (RUNVARS_TLS) or tlsCaFile.`);
  }
  return {
    address,
    timeoutMs: timeoutMilliseconds(timeout, "timeout (RUNVARS_TIMEOUT)"),
    caller: options.caller ?? variable("RUNVARS_CALLER") ?? `${hostname()}:${process.pid}`,
    tokenFile,
    tls,
    tlsCaFile,
    clientCertFile,
    clientKeyFile,
  };
}

function tlsFlag(text = "false"): boolean {
  if (/^(true|1)$/i.test(text)) return true;
  if (/^(false|0)$/i.test(text)) return false;
  throw new RangeError(`RUNVARS_TLS is ${JSON.stringify(text)}; write true or false.`);
}

function staysOnThisMachine(address: string): boolean {
  if (/^unix:./.test(address)) return true;
  const [, host, port] = HOST_AND_PORT.exec(address) ?? [];
  if (!host || Number(port) < 1 || Number(port) > 65535) {
    throw new RangeError(`address (RUNVARS_ADDRESS) is ${JSON.stringify(address)}; write HOST:PORT or unix:PATH.`);
  }
  return LOOPBACK.test(host);
}
