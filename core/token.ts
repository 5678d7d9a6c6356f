/** An actor's token as Temporal holds it. Only a worker with the key can open it. */
export interface SealedToken {
  sealed: string;
  /** The conversation that it was sent to. Work that this conversation starts opens it under the same id. */
  root: string;
}

const TOKEN_LENGTH = 16 * 1024;

/** The longest token in base64, with room for its key's id, its nonce and its tag. */
export const SEALED_LENGTH = 22 * 1024;

export const TOKEN_RULE = `1 to ${TOKEN_LENGTH} printable ASCII characters, with no spaces and without the word "Bearer"`;

/** Whether it can go into a header as it is. */
export function isToken(value: unknown): value is string {
  return typeof value === "string" && value.length <= TOKEN_LENGTH && /^[\x21-\x7e]+$/.test(value);
}
