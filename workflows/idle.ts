import { condition, patched } from "@temporalio/workflow";
import { toMs } from "../core/base/time.ts";
import { isHandedBack } from "../core/wire/activities.ts";
import { offerActivity } from "./activities.ts";
import { settleBackgroundCalls, wakingMessage } from "./children/background.ts";
import { hasResult } from "./children/children.ts";
import { endIdleConversation } from "./inbox/inbox.ts";
import { idleRolloverAt, rolloverDue } from "./rollover/gate.ts";
import { rollOver } from "./rollover/rollover.ts";
import type { Conversation, ConversationView } from "./state.ts";
import { nextWakeAt } from "./wakeups.ts";

/** 0.1.0 recorded this for an agent with no `idleTimeout`, and waited this long where it had recorded no agent. */
const FORMER_DEFAULT_MS = toMs("30d");

/** Waits between turns: for work, for a rollover, or until the agent's `idleTimeout` ends the conversation. */
export async function idle(conversation: Conversation): Promise<void> {
  const { state } = conversation;
  settleBackgroundCalls(conversation);
  const { closing, children } = state;
  if (closing && children.length === 0) return;
  const wakeupAt = nextWakeAt(conversation);
  const isWanted = (): boolean =>
    hasWork(conversation) ||
    nextWakeAt(conversation) !== wakeupAt ||
    state.closing !== closing ||
    children.some(hasResult);
  const isOver = (): boolean => isWanted() || rolloverDue(conversation);
  // A conversation with a call in the background, or with a wake-up, is not idle.
  const endAt = children.length > 0 || wakeupAt < Infinity ? Infinity : idleEndAt(conversation);
  const rolloverAt = idleRolloverAt(conversation);
  const wakeAt = Math.min(endAt, wakeupAt, rolloverAt > Date.now() ? rolloverAt : Infinity);
  if (wakeAt === Infinity) await condition(isOver);
  else if (!isOver())
    await condition(isOver, Math.max(1, wakeAt - Date.now()), {
      summary: `idle, until the next ${wakeAt === wakeupAt ? "wake-up" : "message"}`,
    });
  if (isWanted()) return;
  // With few `rolloverEvents`, each new run would roll over again before it could end.
  const endsFirst = (): boolean => Date.now() >= endAt && patched("end-before-rollover");
  if (rolloverDue(conversation) && !endsFirst()) await rollOver(conversation);
  else if (Date.now() >= endAt) {
    if (patched("confirm-idle-timeout")) await confirmIdleTimeout(conversation);
    if (!isWanted() && Date.now() >= idleEndAt(conversation)) endIdleConversation(state);
  }
}

export function hasWork(conversation: ConversationView): boolean {
  const { turn, inbox } = conversation.state;
  return (
    turn !== undefined ||
    inbox.length > 0 ||
    wakingMessage(conversation) !== undefined ||
    nextWakeAt(conversation) <= Date.now()
  );
}

function idleEndAt({ state: { idleSince, idleTimeout }, journal: { spec } }: ConversationView): number {
  const recorded = spec ? spec.idleMs : FORMER_DEFAULT_MS;
  return idleSince + ((idleTimeout?.since === idleSince ? idleTimeout.ms : recorded) ?? Infinity);
}

/** Asks the workers for the agent's present `idleTimeout`, since it may have changed and an end cannot be undone. */
async function confirmIdleTimeout({ state, journal: { spec } }: Conversation): Promise<void> {
  const options = { graceMs: spec?.deployGraceMs, startToCloseTimeout: "1m", retry: { maximumAttempts: 3 } } as const;
  const answer = await offerActivity("outlast.idleTimeout", { agent: state.agent }, options).catch(() => undefined);
  const chosenMs = spec?.idleMs === FORMER_DEFAULT_MS ? undefined : spec?.idleMs;
  state.idleTimeout = { since: state.idleSince, ms: answer && !isHandedBack(answer) ? answer.ms : chosenMs };
}
