import { createHmac, randomBytes } from "node:crypto";
import { ConfigError, cannotOpen, OutlastError } from "../core/base/errors.ts";
import { HOW_TO_MAKE_A_KEY, type Keys, openWith, sealWith } from "./keys.ts";

/** No text starts with these two bytes. The format's version follows them. */
const MAGIC = Buffer.from([0xff, 0x4f]);
const VERSION = 1;
const ID_AT = MAGIC.length + 2;
const SALT_BYTES = 12;

interface CipherOptions {
  keys: Keys | undefined;
  encrypt: boolean;
  /** Names this process in errors. */
  who: string;
}

/**
 * Encrypts one kind of data. Sealed bytes are: MAGIC, the version, the length of the key's id, that id, a salt, and
 * AES-256-GCM's nonce, ciphertext and tag. The salt gives each message a key of its own: one key is safe for only 2^32
 * random nonces, which live text could use up in days.
 */
export class Cipher {
  /** Whether to seal what is written. What was sealed opens either way. */
  readonly encrypts: boolean;
  readonly #who: string;
  readonly #keys: ReadonlyMap<string, Buffer>;
  readonly #naming: Buffer | undefined;

  constructor(purpose: "payload" | "blob" | "redis" | "oauth", { keys, encrypt, who }: CipherOptions) {
    if (encrypt && !keys) {
      throw new ConfigError(`OUTLAST_ENCRYPT is on, and OUTLAST_KEYS has no key to encrypt with. ${HOW_TO_MAKE_A_KEY}`);
    }
    this.encrypts = encrypt;
    this.#who = who;
    this.#keys = keys?.derive(`${purpose} data`) ?? new Map();
    [this.#naming] = keys?.derive(`${purpose} name`).values() ?? [];
  }

  /** It opens only with the same `binding`, which is not stored in it. */
  seal(plain: Uint8Array, binding = ""): Buffer {
    const [keyId, key] = [...this.#keys][0] as [string, Buffer];
    const header = Buffer.from([...MAGIC, VERSION, keyId.length, ...Buffer.from(keyId), ...randomBytes(SALT_BYTES)]);
    return Buffer.concat([header, sealWith(messageKey(key, header), plain, binding)]);
  }

  open(sealed: Uint8Array, binding = ""): Buffer {
    const keyId = keyIdOf(sealed);
    if (keyId === undefined) {
      throw new OutlastError("Data is encrypted in a format that this version of Outlast lacks. Upgrade Outlast.");
    }
    const key = this.#keys.get(keyId);
    if (!key) throw cannotOpen(this.#who, keyId, "none");
    const header = sealed.subarray(0, ID_AT + keyId.length + SALT_BYTES);
    const plain = openWith(messageKey(key, header), sealed.subarray(header.length), binding);
    if (!plain) throw cannotOpen(this.#who, keyId, "another");
    return plain;
  }

  /** A keyed hash of the content, as 64 hex digits. Nobody who lacks the key can use it to confirm a guess. */
  nameOf(content: Uint8Array | string, scope: string): string {
    return createHmac("sha256", this.#naming as Buffer)
      .update(JSON.stringify(scope))
      .update(content)
      .digest("hex");
  }
}

function messageKey(key: Buffer, header: Uint8Array): Buffer {
  return createHmac("sha256", key).update(header).digest();
}

/** The id of the key that sealed these bytes. Undefined for anything but this version's format. */
export function keyIdOf(sealed: Uint8Array): string | undefined {
  const [version, idLength = 0] = sealed.subarray(MAGIC.length);
  const keyId = Buffer.from(sealed.subarray(ID_AT, ID_AT + idLength)).toString();
  return isSealed(sealed) && version === VERSION && /^[\w-]{1,32}$/.test(keyId) ? keyId : undefined;
}

export function isSealed(bytes: Uint8Array): boolean {
  return MAGIC.equals(bytes.subarray(0, MAGIC.length));
}
