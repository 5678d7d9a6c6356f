import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { ConfigError } from "../core/base/errors.ts";

const CIPHER = "aes-256-gcm";
const BYTES = { key: 32, nonce: 12, tag: 16 };
const ENTRY = /^([\w-]{1,32}):([\w+/-]{43})=?$/;

export const HOW_TO_MAKE_A_KEY = 'Make one with: echo "k1:$(openssl rand -base64 32)"';

/** A new entry for `OUTLAST_KEYS`. */
export function newKey(id: string): string {
  return `${id}:${randomBytes(BYTES.key).toString("base64")}`;
}

/** The keys of `OUTLAST_KEYS`. The first seals, and any of them opens. */
export class Keys {
  readonly #byId = new Map<string, Buffer>();

  /** No error shows a part of the setting, since all of it is secret. */
  constructor(setting: string) {
    for (const [index, entry] of setting.split(",").entries()) {
      const [, id, key] = ENTRY.exec(entry.trim()) ?? [];
      if (!id || !key) {
        const rule = `<id>:<${BYTES.key} bytes in base64>, where an id has up to 32 letters, digits, _ or -`;
        throw new ConfigError(`OUTLAST_KEYS: entry ${index + 1} is not ${rule}. ${HOW_TO_MAKE_A_KEY}`);
      }
      if (this.#byId.has(id)) throw new ConfigError(`OUTLAST_KEYS: entry ${index + 1} repeats an id. Give it its own.`);
      this.#byId.set(id, Buffer.from(key, "base64"));
    }
  }

  /** A key for that purpose under each id, newest first. What is sealed for one purpose does not open for another. */
  derive(purpose: string): Map<string, Buffer> {
    const derive = (key: Buffer): Buffer => Buffer.from(hkdfSync("sha256", key, "outlast", purpose, BYTES.key));
    return new Map([...this.#byId].map(([id, key]) => [id, derive(key)]));
  }
}

/** Returns the nonce, the ciphertext and the tag. They open only with the same `binding`, which is not stored in them. */
export function sealWith(key: Buffer, plain: Uint8Array, binding: string): Buffer {
  const nonce = randomBytes(BYTES.nonce);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(binding));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Undefined if the key or the binding differs, or the data was changed. */
export function openWith(key: Buffer, sealed: Uint8Array, binding: string): Buffer | undefined {
  if (sealed.length < BYTES.nonce + BYTES.tag) return undefined;
  const decipher = createDecipheriv(CIPHER, key, sealed.subarray(0, BYTES.nonce));
  decipher.setAAD(Buffer.from(binding)).setAuthTag(sealed.subarray(-BYTES.tag));
  try {
    return Buffer.concat([decipher.update(sealed.subarray(BYTES.nonce, -BYTES.tag)), decipher.final()]);
  } catch {
    return undefined;
  }
}
