import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import type { TLSConfig } from "@temporalio/client";
import { ConfigError, UnavailableError } from "../core/base/errors.ts";
import { type ResolvedSettings, switchIn, type TlsOptions, unreachableMessage } from "../core/base/settings.ts";
import { causeOf } from "../core/base/text.ts";
import { GRPC } from "./grpc.ts";

type Env = Record<string, string | undefined>;

/** The TLS settings and the API key, for both the client's connection and the worker's native one. */
export interface Security {
  tls: TLSConfig | false;
  apiKey: string | undefined;
}

/** Each part's variable, without `_PATH` or `_DATA`, and the older one that Temporal's CLI also reads. */
const VARIABLES = {
  ca: ["TEMPORAL_TLS_SERVER_CA_CERT", "TEMPORAL_TLS_CA"],
  cert: ["TEMPORAL_TLS_CLIENT_CERT", "TEMPORAL_TLS_CERT"],
  key: ["TEMPORAL_TLS_CLIENT_KEY", "TEMPORAL_TLS_KEY"],
} as const;
const REFUSED = [GRPC.permissionDenied, GRPC.unauthenticated];
const TLS_TROUBLE = /certificate|alert|ssl|handshake|corrupt message/i;

/** TLS is on once there is an API key or any TLS setting, unless it is turned off. No error shows a secret. */
export function securityOf(settings: ResolvedSettings, env: Env): Security {
  const { apiKey } = settings;
  if (apiKey && !/^[\x21-\x7e]+$/.test(apiKey)) {
    throw new ConfigError(
      "TEMPORAL_API_KEY has a space, a line break or a character that is not ASCII. Copy it again.",
    );
  }
  const wanted = settings.tls ?? switchIn(env, "TEMPORAL_TLS");
  if (wanted === false) return { tls: false, apiKey };
  const given = typeof wanted === "object" ? wanted : tlsIn(env);
  const isOn = wanted || apiKey || Object.values(given).some(Boolean);
  return { tls: isOn ? configOf(given) : false, apiKey };
}

/** The error for a connection or a first request that failed. It is a ConfigError if waiting will not help. */
export function connectionError(settings: ResolvedSettings, security: Security, cause: unknown): Error {
  const known = securityError(settings, security, cause);
  const tls = security.tls
    ? "TLS is on: check that the server expects it, and whether it wants a client certificate."
    : "If it expects TLS, set TEMPORAL_TLS=true.";
  const isRemote = !/^(localhost|127\.0\.0\.1|\[::1\])(:|$)/.test(settings.address);
  const message = `${unreachableMessage(settings)}${security.tls || isRemote ? ` ${tls}` : ""}`;
  return known ?? new UnavailableError(message, { cause });
}

export function securityError(
  { address, namespace }: ResolvedSettings,
  { tls, apiKey }: Security,
  cause: unknown,
): ConfigError | undefined {
  const said = causeOf(cause, 400);
  const text = apiKey ? said.replaceAll(apiKey, "***") : said;
  const { code } = (cause ?? {}) as { code?: number };
  // The worker's native connection gives the status only in words.
  if (REFUSED.includes(code ?? 0) || /not have (valid authentication|permission)/.test(text)) {
    const fix = apiKey ? `Check TEMPORAL_API_KEY, and its access to "${namespace}".` : "Set TEMPORAL_API_KEY.";
    return new ConfigError(`Temporal at ${address} refused access. ${fix} The cause: ${text}`);
  }
  if (!tls || !TLS_TROUBLE.test(text)) return undefined;
  const names = `${VARIABLES.ca[0]}_PATH, TEMPORAL_TLS_SERVER_NAME and ${VARIABLES.cert[0]}_PATH`;
  const fix = `Check ${names}, or set TEMPORAL_TLS=false for a server without TLS.`;
  return new ConfigError(`TLS with Temporal at ${address} failed. ${fix} The cause: ${text}`);
}

function tlsIn(env: Env): TlsOptions {
  if (switchIn(env, "TEMPORAL_TLS_DISABLE_HOST_VERIFICATION")) {
    const fix = "Unset it, and set TEMPORAL_TLS_SERVER_NAME to the name in the server's certificate.";
    throw new ConfigError(`TEMPORAL_TLS_DISABLE_HOST_VERIFICATION is not supported. ${fix}`);
  }
  const [ca, cert, key] = Object.values(VARIABLES).map(([name, older]) => pemIn(env, name, older));
  return { ca, cert, key, serverName: env.TEMPORAL_TLS_SERVER_NAME };
}

function pemIn(env: Env, name: string, older: string): string | Uint8Array | undefined {
  const [path, data] = [
    [`${name}_PATH`, older],
    [`${name}_DATA`, `${older}_DATA`],
  ].map((names) => names.find((each) => env[each]));
  if (path && data) throw new ConfigError(`${path} and ${data} are both set. Keep one.`);
  if (!path) return data && env[data];
  try {
    return readFileSync(env[path] as string);
  } catch (error) {
    // Node's message quotes the value, which may be a key that belongs in the other variable.
    const { code } = error as NodeJS.ErrnoException;
    throw new ConfigError(`The file in ${path} cannot be read (${code}). PEM text itself goes in ${name}_DATA.`);
  }
}

function configOf({ ca, cert, key, serverName }: TlsOptions): TLSConfig {
  const pair = `${VARIABLES.cert[0]}_PATH and ${VARIABLES.key[0]}_PATH (tls.cert and tls.key)`;
  if (!cert !== !key) throw new ConfigError(`A client certificate needs its key. Set both ${pair}.`);
  const clientCertPair = cert && key ? { crt: Buffer.from(cert), key: Buffer.from(key) } : undefined;
  const serverRootCACertificate = ca ? Buffer.from(ca) : undefined;
  if (clientCertPair) {
    const problem = `${pair} must be a PEM certificate and its key, with no passphrase`;
    checked(problem, () => createSecureContext({ cert: clientCertPair.crt, key: clientCertPair.key }));
  }
  if (serverRootCACertificate) {
    const problem = `${VARIABLES.ca[0]}_PATH (tls.ca) must be a PEM certificate`;
    checked(problem, () => new X509Certificate(serverRootCACertificate.toString()));
  }
  return { serverNameOverride: serverName || undefined, serverRootCACertificate, clientCertPair };
}

function checked(problem: string, parse: () => unknown): void {
  try {
    parse();
  } catch (error) {
    throw new ConfigError(`${problem}: ${causeOf(error)}`);
  }
}
