import type { Keys } from "../keys.ts";

/** Which keys a process has, as `<id>.<fingerprint>`. It holds no secret. */
export interface Keyring {
  opens: string[];
  /** Unset if it writes in clear text. */
  encrypts: string | undefined;
}

/** An identity is part of a task queue's name, which Temporal's SQL databases hold to about 255 bytes. */
const SHOWN_LENGTH = 100;
/** Stands for the keys that did not fit, which may be any. */
const MORE = "more";

export function keyringOf(keys: Keys | undefined, encrypt: boolean): Keyring {
  const opens = [...(keys?.derive("fingerprint") ?? [])].map(([id, key]) => `${id}.${key.toString("hex", 0, 4)}`);
  return { opens, encrypts: encrypt ? opens[0] : undefined };
}

/** A worker shows its keyring in its identity. So a wrong key is found before anything is written with it. */
export function withKeyring(identity: string, { opens, encrypts }: Keyring): string {
  const shown = opens.filter((_, index) => opens.slice(0, index + 1).join().length <= SHOWN_LENGTH);
  if (shown.length < opens.length) shown.push(MORE);
  return opens.length === 0 ? identity : `${identity} ${encrypts ? "encrypts" : "opens"}=${shown.join()}`;
}

export function keyringIn(identity: string): Keyring {
  const [, verb, list] = / (encrypts|opens)=([\w.,-]+)$/.exec(identity) ?? [];
  const opens = list?.split(",") ?? [];
  return { opens, encrypts: verb === "encrypts" ? opens[0] : undefined };
}

export function canRead(reader: Keyring, writer: Keyring): boolean {
  return writer.encrypts === undefined || reader.opens.includes(writer.encrypts) || reader.opens.includes(MORE);
}

export function keyIdIn({ encrypts }: Keyring): string | undefined {
  return encrypts?.split(".")[0];
}

/** Says which key `reader` is missing, as the end of a sentence about its OUTLAST_KEYS. */
export function lackOf(reader: Keyring, writer: Keyring): string {
  const id = keyIdIn(writer);
  const hasNamesake = reader.opens.some((key) => key.startsWith(`${id}.`));
  return hasNamesake ? `has another key under the id "${id}"` : `lacks the key "${id}"`;
}
