import { z } from "zod";
import { ConfigError } from "../core/base/errors.ts";
import { checkOptions } from "../core/checks/options.ts";
import { idOf } from "../encryption/keyring.ts";
import { HOW_TO_MAKE_A_KEY } from "../encryption/keys.ts";
import { checkHasKeys, type EncryptionMode, POLICY_CACHE_MS, type Policy } from "../encryption/policy.ts";
import { sleep } from "./connection/rpc.ts";
import type { Session } from "./connection/session.ts";
import { serverRequest } from "./schedules/stored.ts";

/** The task queue's record of whether it is encrypted, and with which keys. None of it needs a worker. */
export interface Encryption {
  status(): Promise<EncryptionStatus>;
  /** This client must have the workers' keys. Resolves once every process goes by the new mode. */
  set(mode: EncryptionMode): Promise<EncryptionStatus>;
  /** For a key that is lost: records this client's keys in place of the workers'. The mode stays. */
  reset(): Promise<EncryptionStatus>;
}

export interface EncryptionStatus {
  /** `optional` accepts processes with `encrypt` and without, for the time that a change takes to deploy. */
  mode: EncryptionMode;
  /** The id of the key that the workers encrypt with. Unset when `off`. */
  key: string | undefined;
  /** The ids of the keys that the workers have. */
  keys: string[];
}

const modeInput = z.enum(["on", "optional", "off"]);

export function encryptionOf(session: Session): Encryption {
  const { record, party } = session.keyCheck;
  const { opens } = party.own;
  const current = (): Promise<Policy> =>
    serverRequest(
      session,
      async () => (await record.read()) ?? (await record.infer(session.stores)) ?? { mode: "off", opens: [] },
    );

  async function replace(policy: Policy): Promise<EncryptionStatus> {
    await serverRequest(session, () => record.replace(policy));
    // A process that is refused reads the record again, so only a stricter mode has to wait for the caches.
    if (policy.mode !== "optional") await sleep(POLICY_CACHE_MS, session.closing);
    return statusOf(policy);
  }

  function withOwnKeys(mode: EncryptionMode): Policy {
    const [key] = opens;
    if (!key) throw new ConfigError(`OUTLAST_KEYS has no key to encrypt with. ${HOW_TO_MAKE_A_KEY}`);
    return { mode, key, opens };
  }

  return {
    status: async () => statusOf(await current()),
    async set(mode) {
      checkOptions(modeInput, mode, "mode");
      const before = await current();
      checkHasKeys(before, party);
      if (mode === "off") return replace({ mode, opens: before.opens });
      return replace(before.key ? { ...before, mode } : withOwnKeys(mode));
    },
    async reset() {
      const { mode } = await current();
      return replace(mode === "off" ? { mode, opens } : withOwnKeys(mode));
    },
  };
}

function statusOf({ mode, key, opens }: Policy): EncryptionStatus {
  return { mode, key: key && idOf(key), keys: opens.map(idOf) };
}
