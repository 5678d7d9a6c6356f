import { KeyError, WRITES_CLEAR } from "../core/base/errors.ts";
import { describeMissingKey, idOf, type Keyring } from "./keyring.ts";

/** Whether a task queue's processes must encrypt, may, or must not. */
export type EncryptionMode = "on" | "optional" | "off";

/** What every process of a task queue must agree with. Keys are named as in a `Keyring`, so it holds no secret. */
export interface Policy {
  mode: EncryptionMode;
  /** The key that the workers encrypt with. Unset when `off`. */
  key?: string | undefined;
  /** The keys that the workers have. */
  opens: string[];
  /** The workers write through a user's codec. It is only ever inferred, and never recorded. */
  hasCodec?: boolean;
}

/** A process that checks itself against a policy. */
export interface KeyedProcess {
  who: "client" | "worker";
  own: Keyring;
  taskQueue: string;
}

/** How long a process caches the policy. Whoever turns encryption on waits this long, until every cache has expired. */
export const POLICY_CACHE_MS = 2000;

/** Throws if the process lacks the workers' key, or has another key under the id of one of theirs. */
export function checkHasKeys({ mode, key, opens }: Policy, { who, own, taskQueue }: KeyedProcess): void {
  const isMistaken = (each: string): boolean => each === key || own.opens.some((mine) => idOf(mine) === idOf(each));
  const lacked = [key ?? [], opens].flat().find((each) => !own.opens.includes(each) && isMistaken(each));
  if (lacked === undefined) return;
  const state = mode === "off" ? "have encrypted" : "encrypt";
  throw new KeyError(
    `The workers on the task queue "${taskQueue}" ${state}, and this ${who}'s OUTLAST_KEYS ${describeMissingKey(own, lacked)}. ` +
      "Give it their OUTLAST_KEYS. If that key is lost for good, run `outlast encryption reset`.",
  );
}

/** Throws if the process encrypts, and must not. */
export function checkMayEncrypt({ mode }: Policy, { who, own, taskQueue }: KeyedProcess): void {
  if (!own.encrypts || mode !== "off") return;
  throw new KeyError(
    `This ${who} has OUTLAST_ENCRYPT on, and the workers on the task queue "${taskQueue}" would reply in clear text. ` +
      "Unset it, or turn encryption on for all of them, starting with `outlast encryption optional`.",
  );
}

/** Throws if the process writes in clear text, and must not. */
export function checkMayWriteClear({ mode }: Policy, { who, own, taskQueue }: KeyedProcess): void {
  if (own.encrypts || mode !== "on") return;
  throw new KeyError(
    `The task queue "${taskQueue}" is encrypted, and this ${who} ${WRITES_CLEAR}. ` +
      "Set OUTLAST_ENCRYPT=true. To turn encryption off, start with `outlast encryption optional`.",
  );
}

/** For a client with no codec. The workers' codec may be what keeps their data secret. */
export function checkNeedsNoCodec({ hasCodec }: Policy, { taskQueue }: KeyedProcess): void {
  if (!hasCodec) return;
  throw new KeyError(
    `The workers on the task queue "${taskQueue}" have a payload codec, and this client would write without it. ` +
      "Give it their dataConverter, or their config with --config.",
  );
}

/** Throws if the workers could not open what the client encrypts. */
export function checkWorkersHaveKey({ opens }: Policy, { own, taskQueue }: KeyedProcess): void {
  if (!own.encrypts || opens.includes(own.encrypts)) return;
  const lack = describeMissingKey({ opens }, own.encrypts);
  throw new KeyError(
    `This client encrypts, and OUTLAST_KEYS of the workers on the task queue "${taskQueue}" ${lack}. ` +
      "Add a key to the workers before a client encrypts with it.",
  );
}
