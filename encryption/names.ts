import { createHmac } from "node:crypto";
import { hashText } from "../core/base/hash.ts";
import { canonicalJson } from "../core/base/json.ts";
import { fingerprintOf, keyringOf } from "./keyring.ts";
import type { Keys } from "./keys.ts";

/** Hashes for workflow ids, which no codec can reach. Under encryption they are keyed, so no guess can be confirmed. */
export interface Names {
  readonly areKeyed: boolean;
  /** First the hash that this process writes, then those that a process with another of its keys, or none, writes. */
  of(...values: unknown[]): [own: string, ...others: string[]];
  /** The same, with each keyed hash behind `namePrefixOf` its key, so that Temporal can list what a key has named. */
  prefixed(...values: unknown[]): string[];
}

/** `key` is named as in a `Keyring`. */
export function namePrefixOf(key: string): string {
  return `${fingerprintOf(key)}/`;
}

export function namesUnder(keys: Keys | undefined, encrypt: boolean): Names {
  const secrets = [...(keys?.derive("workflow id").values() ?? [])];
  const prefixes = keyringOf(keys, encrypt).opens.map(namePrefixOf);
  function hashes(values: unknown[], before: string[]): [string, ...string[]] {
    const text = canonicalJson(values);
    const keyed = secrets.map(
      (key, at) => (before[at] ?? "") + createHmac("sha256", key).update(text).digest("hex").slice(0, 32),
    );
    return (encrypt ? [...keyed, hashText(text)] : [hashText(text), ...keyed]) as [string, ...string[]];
  }
  return {
    areKeyed: encrypt,
    of: (...values) => hashes(values, []),
    prefixed: (...values) => hashes(values, prefixes),
  };
}
