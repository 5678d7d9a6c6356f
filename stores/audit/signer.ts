import { createHmac, timingSafeEqual } from "node:crypto";
import { ConfigError } from "../../core/base/errors.ts";
import { canonicalJson, type Json } from "../../core/base/json.ts";
import { AUDIT_VERSION } from "../../core/wire/audit.ts";
import { HOW_TO_MAKE_A_KEY, Keys } from "../../encryption/keys.ts";
import type { Head, Link } from "./chain.ts";

const ENDING = /,"key":"([\w-]{1,32})"(,"mac":"([0-9a-f]{64})"\})$/;
const LONGEST_ENDING = 128;

interface Signed {
  link: Link;
  head: Head;
}

type Opened<T> = { value: T; mac: string } | { problem: string };

/** Signs chains and hashes arguments. The newest key of `OUTLAST_KEYS` writes, and any of them checks. */
export class Signer {
  readonly #keys: Record<keyof Signed | "arguments", ReadonlyMap<string, Buffer>>;

  constructor(setting: string | undefined) {
    if (!setting) {
      const why = "The audit trail needs OUTLAST_KEYS: without a key, anyone could rewrite it and guess its arguments.";
      throw new ConfigError(`${why} Use the workers' value. ${HOW_TO_MAKE_A_KEY}`);
    }
    const keys = new Keys(setting);
    this.#keys = {
      link: keys.derive("audit link"),
      head: keys.derive("audit head"),
      arguments: keys.derive("audit arguments"),
    };
  }

  /** JSON whose last member is the MAC of all the text before it. */
  sign<Kind extends keyof Signed>(kind: Kind, value: Signed[Kind]): { text: string; mac: string } {
    const [id, key] = this.#keys[kind].entries().next().value as [string, Buffer];
    const start = JSON.stringify({ ...value, key: id }).slice(0, -1);
    const mac = macOf(key, start);
    return { text: `${start},"mac":"${mac}"}`, mac };
  }

  open<Kind extends keyof Signed>(kind: Kind, text: string): Opened<Signed[Kind]> {
    const [, id, ending, mac] = ENDING.exec(text.slice(-LONGEST_ENDING)) ?? [];
    if (!id || !ending || !mac) return { problem: "is not signed" };
    const key = this.#keys[kind].get(id);
    if (!key) return { problem: `is signed with key "${id}", which OUTLAST_KEYS does not have` };
    const isGenuine = timingSafeEqual(Buffer.from(macOf(key, text.slice(0, -ending.length))), Buffer.from(mac));
    if (!isGenuine) return { problem: `was changed, or key "${id}" is not the one that signed it` };
    const value = JSON.parse(text) as Signed[Kind];
    return value.version === AUDIT_VERSION
      ? { value, mac }
      : { problem: `has format ${value.version}: upgrade Outlast` };
  }

  /** The keyed hash of a call's arguments under each key, newest first. */
  hashesOf(input: Json): string[] {
    const text = canonicalJson(input);
    return [...this.#keys.arguments].map(([id, key]) => `${id}:${macOf(key, text)}`);
  }
}

function macOf(key: Buffer, text: string): string {
  return createHmac("sha256", key).update(text).digest("hex");
}
