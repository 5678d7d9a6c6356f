import { createHash, timingSafeEqual } from "node:crypto";
import { ConfigError } from "../../core/base/errors.ts";
import { GATEWAY_OPTIONS } from "../../core/checks/gateway.ts";
import { isLoopbackHost } from "../../core/define/gateway.ts";
import { jwtVerifier } from "../../gateway/auth/jwt.ts";
import { isProxied } from "../../gateway/auth/loopback.ts";
import { Refusal } from "../../gateway/refusal.ts";

export interface AccessOptions {
  host: string;
  /** The origins of the Temporal UI. */
  origin?: readonly string[] | undefined;
  /** A shared secret, for Temporal's CLI. */
  token?: string | undefined;
  issuer?: string | undefined;
  audience?: string | undefined;
  jwksUrl?: string | undefined;
  /** Each is `name=value`, and a JWT must have them all. A claim that is a list must hold the value. */
  claim?: readonly string[] | undefined;
}

const SHORTEST_TOKEN = 32;

/** Returns the check of a request, which throws a Refusal. Whoever passes it can read everything. */
export function accessCheck(options: AccessOptions): (request: Request) => Promise<void> {
  checkOptions(options);
  const { token, issuer, audience, jwksUrl, claim = [] } = options;
  const verify = issuer ? jwtVerifier([{ issuer, audience, jwksUrl, algorithms: ["RS256", "ES256"] }]) : undefined;
  return async (request) => {
    if (!token && !verify) return checkLocal(request.headers);
    if (token && isSame(request.headers.get("authorization") ?? "", `Bearer ${token}`)) return;
    if (!verify) throw new Refusal("unauthenticated", "Send OUTLAST_CODEC_TOKEN, as `Authorization: Bearer <token>`.");
    const { claims } = await verify(request);
    for (const [name = "", ...value] of claim.map((each) => each.split("="))) {
      if ([claims[name]].flat().some((each) => each !== undefined && String(each) === value.join("="))) continue;
      throw new Refusal("forbidden", `The token lacks the value of "${name}" that reading payloads takes.`);
    }
  };
}

function checkLocal(headers: Headers): void {
  // A site can point its own name at 127.0.0.1, and a proxy on this machine makes every caller look local.
  const host = (headers.get("host") ?? "").replace(/:\d+$/, "");
  if (isLoopbackHost(host) && !isProxied(headers)) return;
  const fix = "Call it as localhost or 127.0.0.1, and not through a proxy.";
  throw new Refusal("forbidden", `With no authentication, the codec server serves only its own machine. ${fix}`);
}

function checkOptions({ host, origin, token, issuer, audience, jwksUrl, claim }: AccessOptions): void {
  if (!token && !issuer && !isLoopbackHost(host)) {
    const fix = "Set OUTLAST_CODEC_TOKEN, or give --issuer and --audience.";
    throw new ConfigError(
      `The codec server decrypts for anyone who reaches it, so on ${host} it needs a login. ${fix}`,
    );
  }
  if (token && token.length < SHORTEST_TOKEN) {
    throw new ConfigError(
      `OUTLAST_CODEC_TOKEN needs ${SHORTEST_TOKEN} characters. Make one with: openssl rand -hex 32`,
    );
  }
  if (!GATEWAY_OPTIONS.cors.safeParse(origin).success) {
    throw new ConfigError("--origin takes the UI's origin with no path, like https://cloud.temporal.io.");
  }
  if (!issuer && (audience || jwksUrl || claim))
    throw new ConfigError("--audience, --jwks-url and --claim need --issuer.");
  if (issuer && !audience) throw new ConfigError("--issuer needs --audience, or any application's tokens would pass.");
  if (issuer && !GATEWAY_OPTIONS.auth.safeParse({ issuer, audience, jwksUrl }).success) {
    throw new ConfigError("The issuer's keys must come over https. Say where they are with --jwks-url.");
  }
  if (claim?.some((each) => !/^[^=]+=./.test(each))) {
    throw new ConfigError("--claim takes name=value, like groups=operators.");
  }
}

function isSame(one: string, other: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(one), digest(other));
}
