import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { ConfigError } from "../core/base/errors.ts";

const CIPHER = "aes-256-gcm";
const BYTES = { key: 32, nonce: 12, tag: 16 };
const ENTRY = /^([\w-]{1,32}):([\w+/-]{43})=?$/;

export const HOW_TO_MAKE_A_KEY = 'Make one with: echo "k1:$(openssl rand -base64 32)"';

export interface Sealed {
  keyId: string;
  /** The nonce, the ciphertext and the tag. */
  data: Uint8Array;
}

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

  has(keyId: string): boolean {
    return this.#byId.has(keyId);
  }

  /** Each purpose gets a key of its own, derived from the given one, so nothing sealed for one opens for another. */
  sealer(purpose: string): Sealer {
    return new Sealer(this.derive(purpose));
  }

  /** That purpose's keys by id, newest first. */
  derive(purpose: string): Map<string, Buffer> {
    const derive = (key: Buffer): Buffer => Buffer.from(hkdfSync("sha256", key, "outlast", purpose, BYTES.key));
    return new Map([...this.#byId].map(([id, key]) => [id, derive(key)]));
  }
}

export class Sealer {
  readonly #byId: ReadonlyMap<string, Buffer>;

  constructor(byId: ReadonlyMap<string, Buffer>) {
    this.#byId = byId;
  }

  /** It opens only with the same `binding`, which is not stored in it. */
  seal(plain: Uint8Array, binding: string): Sealed {
    const [keyId, key] = this.#byId.entries().next().value as [string, Buffer];
    const nonce = randomBytes(BYTES.nonce);
    const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(binding));
    return { keyId, data: Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]) };
  }

  /** Undefined if the key or the binding differs, or the data was changed. */
  open({ keyId, data }: Sealed, binding: string): Buffer | undefined {
    const key = this.#byId.get(keyId);
    if (!key || data.length < BYTES.nonce + BYTES.tag) return undefined;
    const decipher = createDecipheriv(CIPHER, key, data.subarray(0, BYTES.nonce));
    decipher.setAAD(Buffer.from(binding)).setAuthTag(data.subarray(-BYTES.tag));
    try {
      return Buffer.concat([decipher.update(data.subarray(BYTES.nonce, -BYTES.tag)), decipher.final()]);
    } catch {
      return undefined;
    }
  }
}
