import { condition, patched } from "@temporalio/workflow";
import { toMs } from "../core/base/time.ts";
import { isHandedBack } from "../core/wire/activities.ts";
import { runActivity, untilTaken } from "./activities.ts";
import { hasResult, tidyBackground, wakingMessage } from "./children/background.ts";
import { idleRolloverAt, rollOver, rolloverDue } from "./rollover.ts";
import type { Conversation } from "./state.ts";
import { FIRST_GRACE_MS } from "./step/agent.ts";

/** 0.1.0 recorded this for an agent with no `idleTimeout`, and waited this long where it had recorded no agent. */
const FORMER_DEFAULT_MS = toMs("30d");

/** Waits between turns: for work, for a rollover, or until the agent's `idleTimeout` ends the conversation. */
export async function idle(conversation: Conversation): Promise<void> {
  const { state } = conversation;
  tidyBackground(conversation);
  const { closing, children } = state;
  if (closing && children.length === 0) return;
  const isWanted = (): boolean => hasWork(conversation) || state.closing !== closing || children.some(hasResult);
  const isOver = (): boolean => isWanted() || rolloverDue(conversation);
  // A conversation with a call in the background is not idle.
  const endAt = children.length > 0 ? Infinity : idleEndAt(conversation);
  const rolloverAt = idleRolloverAt(conversation);
  const wakeAt = Math.min(endAt, rolloverAt > Date.now() ? rolloverAt : Infinity);
  if (wakeAt === Infinity) await condition(isOver);
  else if (!isOver())
    await condition(isOver, Math.max(1, wakeAt - Date.now()), { summary: "idle, until the next message" });
  if (isWanted()) return;
  if (rolloverDue(conversation)) await rollOver(conversation);
  else if (Date.now() >= endAt) {
    if (patched("confirm-idle-timeout")) await confirmIdleTimeout(conversation);
    if (!isWanted() && Date.now() >= idleEndAt(conversation)) state.closing = "idle";
  }
}

export function hasWork(conversation: Conversation): boolean {
  const { turn, inbox } = conversation.state;
  return turn !== undefined || inbox.length > 0 || wakingMessage(conversation) !== undefined;
}

function idleEndAt({ state: { idleSince, idleTimeout }, journal: { spec } }: Conversation): number {
  const recorded = spec ? spec.idleMs : FORMER_DEFAULT_MS;
  return idleSince + ((idleTimeout?.since === idleSince ? idleTimeout.ms : recorded) ?? Infinity);
}

/** An end cannot be undone, so it goes by the agent that the workers have now, and not by the last turn's. */
async function confirmIdleTimeout({ state, journal: { spec } }: Conversation): Promise<void> {
  const options = { startToCloseTimeout: "1m", retry: { maximumAttempts: 3 } } as const;
  const answer = await untilTaken(spec?.deployGraceMs ?? FIRST_GRACE_MS, (offer) =>
    runActivity("outlast.idleTimeout", { agent: state.agent }, { ...options, ...offer }),
  ).catch(() => undefined);
  const chosenMs = spec?.idleMs === FORMER_DEFAULT_MS ? undefined : spec?.idleMs;
  state.idleTimeout = { since: state.idleSince, ms: answer && !isHandedBack(answer) ? answer.ms : chosenMs };
}
