import { createHmac } from "node:crypto";
import { hashText } from "../core/base/hash.ts";
import { canonicalJson } from "../core/base/json.ts";
import { keyFingerprintOf, keyringOf } from "./keyring.ts";
import type { Keys } from "./keys.ts";

/** Hashes for workflow ids, which no codec can reach. Under encryption they are keyed, so no guess can be confirmed. */
export interface Names {
  readonly areKeyed: boolean;
  /** First the hash that this process writes, then those that a process with another of its keys, or none, writes. */
  of(...values: unknown[]): [own: string, ...others: string[]];
  /**
   * For each hash that `of` gives, `namePrefixOf` its key, or "" if it has none. With that in a workflow id, Temporal
   * can list what a key has named.
   */
  readonly prefixes: readonly string[];
}

/** `key` is named as in a `Keyring`. */
export function namePrefixOf(key: string): string {
  return `${keyFingerprintOf(key)}/`;
}

export function namesUnder(keys: Keys | undefined, encrypt: boolean): Names {
  const secrets = [...(keys?.derive("workflow id").values() ?? [])];
  const ownFirst = (clear: string, keyed: string[]): [string, ...string[]] =>
    (encrypt ? [...keyed, clear] : [clear, ...keyed]) as [string, ...string[]];
  return {
    areKeyed: encrypt,
    of(...values) {
      const text = canonicalJson(values);
      const keyed = secrets.map((key) => createHmac("sha256", key).update(text).digest("hex").slice(0, 32));
      return ownFirst(hashText(text), keyed);
    },
    prefixes: ownFirst("", keyringOf(keys, encrypt).opens.map(namePrefixOf)),
  };
}
