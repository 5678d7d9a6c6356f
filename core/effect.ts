import { hashOf } from "./hash.ts";

/** The user message that a call serves. A sub-agent, and a turn that a background result starts, serve their caller's. */
export interface Serves {
  /** The first run of the conversation at the top. A reset keeps it, and a new conversation with the same id does not. */
  conversation: string;
  message: string;
  /** When its turn began, in epoch milliseconds. */
  startedAt: number;
  /** The ids of earlier calls that, for all the model knows, still run in the background. */
  background: string[];
}

/** One attempt's entry in the claim on an effect. */
export interface HolderRef {
  /** The claim's workflow id. */
  claim: string;
  holder: string;
  /** The user message that the effect belongs to. Unset if it has a key, and so belongs to none. */
  message?: string;
  /** How long the claim holds once the effect has happened. */
  keepMs: number;
}

/** The effects of a turn so far, as much as the idempotency keys of its next calls depend on them. */
export interface EffectOrder {
  /** Changes with each step that has an effect. */
  epoch: string;
  /** The marks of the calls that no other effect has followed, each with the epoch that its key was made in. */
  latest: Record<string, string>;
  /** The marks of the open step's effects. */
  open?: string[];
  /** Where the open step's sub-agents left off. */
  reported?: EffectOrder[];
}

/** The order after a step. Its calls run side by side, so none of them lies between two others. */
export function afterStep({ epoch, latest, open = [], reported = [] }: EffectOrder): EffectOrder {
  const moved = reported.filter((each) => each.epoch !== epoch);
  if (open.length === 0 && moved.length === 0) return { epoch, latest };
  const own = open.map((mark): [string, string] => [mark, latest[mark] ?? epoch]);
  return {
    epoch: hashOf(epoch, [...new Set([...open, ...moved.map((each) => each.epoch)])].sort()).slice(0, 12),
    latest: Object.fromEntries([...moved.flatMap((each) => Object.entries(each.latest)), ...own]),
  };
}
