import { ConfigError } from "./errors.ts";

export const KEY_ERROR = "KeyError";

/** This process and its peers disagree on keys or encryption. It holds no data, so it reaches Temporal in clear text. */
export class KeyError extends ConfigError {
  override name = KEY_ERROR;
}

const CANNOT_OPEN = "cannot open what is encrypted with the key";
export const WRITES_CLEAR = "would write in clear text";

export function cannotOpen(who: string, keyId: string, has: "none" | "another"): KeyError {
  const fix =
    has === "none"
      ? "Add that key to its OUTLAST_KEYS."
      : "Its OUTLAST_KEYS has another key under that id, or else the data was changed.";
  return new KeyError(`The ${who} ${CANNOT_OPEN} "${keyId}". ${fix}`);
}

/** Whether a worker lacked a key, or OUTLAST_ENCRYPT, for a query. A failed query carries nothing but its message. */
export function workerLacksKey(error: unknown): error is Error {
  return error instanceof Error && [CANNOT_OPEN, WRITES_CLEAR].some((why) => error.message.includes(`worker ${why}`));
}

/** The metadata that a worker which encrypts adds to each payload that it gives the workflow. It is never stored. */
export const ENCRYPTS = "outlast-encrypts";
