import { newKey } from "../../encryption/keys.ts";

export const [K1, K2] = [newKey("k1"), newKey("k2")];
/** The same id as K1, and another key. */
export const NOT_K1 = newKey("k1");
export const ENCRYPTED = { keys: K1, encrypt: true };

/** Whether the bytes hold the text as it is, as UTF-16 or hex, or in base64 at any alignment. */
export function holds(bytes: Buffer, text: string): boolean {
  const base64 = [0, 1, 2].map((skip) => Buffer.from(text.slice(skip)).toString("base64").slice(0, -4));
  const forms = [text, Buffer.from(text, "utf16le"), Buffer.from(text).toString("hex"), ...base64];
  return forms.some((form) => bytes.includes(form));
}
