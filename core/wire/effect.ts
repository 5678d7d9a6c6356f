import { hashOf } from "../base/hash.ts";
import type { KeyOrigin } from "../journal/outcome.ts";
import type { Policy } from "../journal/spec.ts";
import type { Crowd } from "./crowd.ts";
import type { Inheritance, Replacing } from "./rewind.ts";

/** The user message that a call serves. A sub-agent, and a turn that a background result starts, serve their caller's. */
export interface Serves {
  /** The first run of the conversation at the top. A reset keeps it, and a new conversation with the same id does not. */
  conversation: string;
  message: string;
  /** When its turn began, in epoch milliseconds. */
  startedAt: number;
  /** The ids of earlier calls that, for all the model knows, still run in the background. */
  background: string[];
  /** It replaced the turns that began at this time or later, so their claims count as its own. */
  replacesSince?: number | undefined;
  keyed?: Replacing["keyed"];
  /** The idempotency keys of calls that were undone. The same call needs a new one, or its service would ignore it. */
  undone?: string[] | undefined;
  /** It is a fork's first, or a later one of a fork whose source had unknown outcomes. */
  inherits?: Inheritance | undefined;
}

/** One attempt's entry in the claim on an effect. */
export interface HolderRef {
  /** The claim's workflow id. */
  claim: string;
  holder: string;
  /** The user message that the effect belongs to. Unset if it has a key, and so belongs to none. */
  message?: string;
  /** When the turn that it serves began, by the clock of its workflow. */
  servedAt?: number | undefined;
  /** How long the claim holds once the effect has happened. */
  keepMs: number;
  /** What an operator needs to look the call up, should its outcome become unknown. */
  lookUp?: { startedAt: string; idempotencyKey: string };
}

/** An `idempotent` call that may have taken effect. */
export interface Doubt {
  tool: string;
  /** The mark of its arguments as they were written. This one still fits after a deploy has changed the schema. */
  mark: string;
  /** From `plainMarkOf`. */
  plain: string;
  origin: KeyOrigin;
  /** When it, or the last equal call, ended. */
  at: number;
  /** Its id, if it went on in the background. */
  runningAs?: string | undefined;
  /** A repeat has succeeded, whose own key would have come from here. Only calls that share that still repeat it. */
  endedBy?: KeyOrigin | undefined;
}

/** Whether an equal call takes the doubt's key, if its own would come from `own`. */
export function appliesTo({ endedBy }: Doubt, own: KeyOrigin): boolean {
  return endedBy?.every((part, index) => part === own[index]) ?? true;
}

/** Each `idempotent` call is sent this list, so it stops here. */
const MOST_SEEN = 64;

/** The effects of a turn so far, as much as the idempotency keys of its next calls depend on them. */
export interface EffectOrder {
  /** Changes with each step that has an effect. */
  epoch: string;
  /** The marks of the calls that no other effect has followed, each with the epoch that its key was made in. */
  latest: Record<string, string>;
  /** The marks of all its effects. Unset if they are too many, or not known. */
  seen?: string[];
  /** The marks of the open step's effects. */
  open?: string[];
  /** The open step's `idempotent` calls, by the arguments as given, since the workflow knows no others beforehand. */
  made?: Crowd | undefined;
  /** The open step has had too many effects for `open`. */
  isCrowded?: true;
  /** What the last step with an effect `made`, if that step or an earlier one was crowded. It outranks `latest`. */
  crowd?: Crowd | undefined;
  /** Where the open step's sub-agents left off. */
  reported?: EffectOrder[];
}

/** A call's first key depends on no other call, so it stays the same if a reset makes the model take another way. */
export function epochOf({ epoch, latest, seen }: EffectOrder, mark: string): string {
  return latest[mark] ?? (seen && !seen.includes(mark) ? "" : epoch);
}

/** The order after a step. Its calls run side by side, so none of them lies between two others. */
export function afterStep(order: EffectOrder): EffectOrder {
  const { epoch, latest, seen, crowd, made, isCrowded, open = [], reported = [] } = order;
  const moved = reported.filter((each) => each.epoch !== epoch);
  if (!isCrowded && open.length === 0 && moved.length === 0) return { epoch, latest, seen, crowd };
  const own = open.map((mark): [string, string] => [mark, epochOf(order, mark)]);
  const lists = [seen, open, ...moved.map((each) => each.seen)];
  const all = [...new Set(lists.flatMap((list) => list ?? []))];
  // What a crowded step has left in `open` depends on the order in which its calls ended, which a reset may change.
  const marks = isCrowded ? ["crowded"] : open;
  return {
    epoch: hashOf(epoch, [...new Set([...marks, ...moved.map((each) => each.epoch)])].sort()).slice(0, 12),
    latest: Object.fromEntries([...moved.flatMap((each) => Object.entries(each.latest)), ...own]),
    seen: isCrowded || lists.includes(undefined) || all.length > MOST_SEEN ? undefined : all,
    crowd: isCrowded || crowd ? made : undefined,
  };
}

const BY_ORDER = "by-order:";

/**
 * The policy to send with a call whose idempotency key comes from the order of effects. A worker of 0.1.0 would give
 * its attempt another key. It does not know this fingerprint, so it hands the call back.
 */
export function keyedByOrder(policy: Policy): Policy {
  return { ...policy, fingerprint: BY_ORDER + policy.fingerprint };
}

/** The fingerprint of the tool that a call was recorded with. */
export function fingerprintOf({ fingerprint }: Policy): string {
  return fingerprint.replace(BY_ORDER, "");
}
