import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey } from "jose";
import { UnavailableError } from "../../core/base/errors.ts";
import { backoffMs } from "../../core/base/retry.ts";
import { causeOf } from "../../core/base/text.ts";
import { toMs } from "../../core/base/time.ts";
import { type JwtAuth, jwksUrlOf } from "../../core/define/gateway.ts";

const FRESH_MS = toMs("10m");
/** How long keys serve while no newer ones can be had. It bounds how long a key that was withdrawn is trusted. */
const USABLE_MS = toMs("24h");
const LONGEST_RETRY_AFTER_MS = toMs("5m");

/**
 * An issuer's keys. While its endpoint is down or throttles, the last keys serve, and it is asked again only after a
 * pause. A failure to get keys is reported as an outage, since a 401 would make callers discard good tokens.
 */
export function issuerKeys(auth: JwtAuth): JWTVerifyGetKey {
  const url = jwksUrlOf(auth);
  const cooldownMs = toMs(auth.jwksCooldown ?? "30s");
  const retry = { attempts: Infinity, delayMs: 1000, factor: 2, maxDelayMs: cooldownMs };
  let [fetchedAt, nextFetchAt, failures] = [-Infinity, 0, 0];
  let outage: UnavailableError | undefined;
  let fetching: Promise<void> | undefined;

  // With these settings, jose fetches only on `reload`.
  const keys = createRemoteJWKSet(new URL(url), {
    cacheMaxAge: Infinity,
    cooldownDuration: Infinity,
    async [customFetch](target, init) {
      const response = await fetch(target, init);
      if (!response.ok) nextFetchAt = Date.now() + waitAskedBy(response);
      return response;
    },
  });

  async function fetchKeys(): Promise<void> {
    try {
      await keys.reload();
      [fetchedAt, failures, outage] = [Date.now(), 0, undefined];
      nextFetchAt = fetchedAt + Math.min(cooldownMs, FRESH_MS);
    } catch (cause) {
      outage = new UnavailableError(`The keys at ${url} cannot be read: ${causeOf(cause)}`, { cause });
      nextFetchAt = Math.max(nextFetchAt, Date.now() + backoffMs(retry, ++failures));
    } finally {
      fetching = undefined;
    }
  }

  function refresh(): Promise<void> | undefined {
    if (Date.now() >= nextFetchAt) fetching ??= fetchKeys();
    return fetching;
  }

  return async (header, token) => {
    const isUsable = (): boolean => Date.now() - fetchedAt < USABLE_MS;
    const refreshed = Date.now() - fetchedAt >= FRESH_MS && refresh();
    // An endpoint that failed last time may hang, so a request waits for it only if no usable keys are left.
    if (!outage || !isUsable()) await refreshed;
    if (outage && !isUsable()) throw outage;
    try {
      return await keys(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      await refresh();
      // The token may be signed with a new key, which only the endpoint knows.
      if (outage) throw outage;
      return keys(header, token);
    }
  };
}

function waitAskedBy({ headers }: Response): number {
  const header = headers.get("retry-after") ?? "";
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Math.min(ms || 0, LONGEST_RETRY_AFTER_MS);
}
