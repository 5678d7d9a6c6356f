import type { Keys } from "./keys.ts";

/** Which keys a process has, as `<id>.<fingerprint>`. It holds no secret. */
export interface Keyring {
  opens: string[];
  /** Unset if it writes in clear text. */
  encrypts: string | undefined;
}

/** An identity is part of a task queue's name, which Temporal's SQL databases hold to about 255 bytes. */
const SHOWN_LENGTH = 100;

export function keyringOf(keys: Keys | undefined, encrypt: boolean): Keyring {
  const opens = [...(keys?.derive("fingerprint") ?? [])].map(([id, key]) => `${id}.${key.toString("hex", 0, 4)}`);
  return { opens, encrypts: encrypt ? opens[0] : undefined };
}

/** A worker shows its first keys in its identity, so that an operator can see how far a change has been deployed. */
export function withKeyring(identity: string, { opens, encrypts }: Keyring): string {
  const shown = opens.filter((_, index) => opens.slice(0, index + 1).join().length <= SHOWN_LENGTH);
  return opens.length === 0 ? identity : `${identity} ${encrypts ? "encrypts" : "opens"}=${shown.join()}`;
}

/** A worker also shows that a user's codec encodes what it writes, so that a client without one sends it nothing. */
export function withCodec(identity: string, hasCodec: boolean): string {
  return hasCodec ? `${identity} codec` : identity;
}

export function showsCodec(identity: string): boolean {
  return identity.split(" ").includes("codec", 1);
}

export function keyringIn(identity: string): Keyring {
  const [, verb, list] = / (encrypts|opens)=([\w.,-]+)$/.exec(identity) ?? [];
  const opens = list?.split(",") ?? [];
  return { opens, encrypts: verb === "encrypts" ? opens[0] : undefined };
}

export function idOf(key: string): string {
  return key.slice(0, key.indexOf("."));
}

export function keyFingerprintOf(key: string): string {
  return key.slice(key.indexOf(".") + 1);
}

export function keyIdIn({ encrypts }: Keyring): string | undefined {
  return encrypts && idOf(encrypts);
}

/** Says that `key` is missing, as the end of a sentence about someone's OUTLAST_KEYS. */
export function describeMissingKey({ opens }: Pick<Keyring, "opens">, key: string): string {
  const id = idOf(key);
  return opens.some((each) => idOf(each) === id) ? `has another key under the id "${id}"` : `lacks the key "${id}"`;
}
