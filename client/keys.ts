import { z } from "zod";
import { optionsObject } from "../core/checks/options.ts";
import { expiryOf, type Holder, isHolding, isUnknown } from "../core/wire/claim.ts";
import { requestIdOf } from "../core/wire/unknown.ts";
import { Claims, keyClaimIds } from "../temporal/claims.ts";
import { checkInput } from "./connection/input.ts";
import { retrying, withTimeout } from "./connection/rpc.ts";
import type { Session } from "./connection/session.ts";
import { type Denial, who } from "./decide.ts";

/** A handle on one key of a `once` tool. */
export interface EffectKey {
  /** Empty if the key is free. There is more than one only after an approved repeat of an unknown outcome. */
  holders(): Promise<KeyHolder[]>;
  /** Lets the next call with this key run, and gives those who held it. An unknown outcome stays to be settled. */
  free(options: Pick<Denial, "by" | "reason">): Promise<KeyHolder[]>;
}

export interface KeyHolder {
  /** `failed` is an error from an MCP server, which may have come after the effect. */
  status: "running" | "unknown" | "done" | "failed";
  workflowId: string;
  callId: string;
  /** The id of the actor that the call was made for. */
  actor: string;
  tenant?: string | undefined;
  /** In ISO 8601. */
  since: string;
  /** With `done` or `failed`: when the key becomes free, in ISO 8601. */
  until?: string;
  /** With `unknown`: the request to settle. */
  requestId?: string;
}

const text = z.string().min(1, "expected text that is not empty");
const freeInput = optionsObject(who);

export function keyOf(session: Session, tool: string, key: string): EffectKey {
  const ids = keyClaimIds(session.stores.names, checkInput(text, tool, "tool"), checkInput(text, key, "key"));
  const claims = new Claims(session.temporal);
  const ask = <T>(work: () => Promise<T>): Promise<T> => withTimeout(session, (signal) => retrying(signal, work));
  const holding = async (names: string[]): Promise<Holder[]> => {
    const [holders, now] = await Promise.all([ask(() => claims.read(names)), session.serverNow()]);
    return holders.filter((holder) => isHolding(holder, now));
  };
  const describe = async (holders: Holder[]): Promise<KeyHolder[]> => {
    const now = await session.serverNow();
    return holders.map((holder) => keyHolderOf(holder, now));
  };
  return {
    holders: async () => describe(await holding(ids)),
    async free(options) {
      const who = checkInput(freeInput, options, "free");
      const freed = ids.map(async (id) => {
        const seen = await holding([id]);
        const note = { type: "release", holders: seen.map((holder) => holder.id), ...who } as const;
        if (seen.length > 0) await ask(() => claims.note(id, note, session.settings.taskQueue));
        return describe(seen);
      });
      return (await Promise.all(freed)).flat();
    },
  };
}

function keyHolderOf(holder: Holder, now: number): KeyHolder {
  const { id, status, workflowId, callId, actor, tenant, since } = holder;
  const common = { workflowId, callId, actor, tenant, since: new Date(since).toISOString() };
  if (status === "done" || status === "failed")
    return { status, ...common, until: new Date(expiryOf(holder)).toISOString() };
  if (isUnknown(holder, now)) return { status: "unknown", ...common, requestId: requestIdOf(id) };
  return { status: "running", ...common };
}
