// Tells the agent's `onRequest` of a request. Temporal retries it for about two minutes. After a longer outage the
// workflow tries again, for as long as the request is open.
import { CancellationScope, condition, log, patched } from "@temporalio/workflow";
import type { EntryOf } from "../../core/journal/entries.ts";
import { isHandedBack, type NotifyTask } from "../../core/wire/activities.ts";
import { activityFailure, offerActivity } from "../activities.ts";
import { summaryOf } from "../operator/summaries.ts";
import { actorOf, type Conversation, specOf } from "../state.ts";
import { openRequests, stepEntries } from "../step/open-step.ts";

/** Pauses grow with the request's age, so a hook that never works leaves little history. */
const PAUSE = { share: 0.5, shortestMs: 1000 };

interface Notice {
  tool: string;
  openedAt: number;
  isOpen(): boolean;
}

/** It runs beside the call, so a slow hook delays no decision and a quick one loses no notice. */
export async function notify(conversation: Conversation, entry: EntryOf<"request">): Promise<void> {
  const { state, gate } = conversation;
  const { request } = entry;
  const task = { agent: state.agent, actor: actorOf(conversation), request };
  const release = gate.holdForSend();
  const isTold = await runOnRequest(task, specOf(conversation).deployGraceMs);
  release();
  if (!isTold) await notifyAgain(conversation, entry);
}

/** Goes on with the notices that the last run was waiting to try again. */
export function resumeNotices(conversation: Conversation): void {
  const ids = conversation.state.turn?.untold?.splice(0) ?? [];
  if (ids.length === 0) return;
  for (const entry of stepEntries(conversation, "request"))
    if (ids.includes(entry.request.id)) void notifyAgain(conversation, entry);
}

/** For a workflow that has only this request, and never rolls over. */
export async function notifyStandalone(task: NotifyTask, isOpen: () => boolean): Promise<void> {
  const notice = { tool: task.request.tool, openedAt: Date.now(), isOpen };
  while (!(await runOnRequest(task))) if (!(await isOpenAfterPause(notice))) return;
}

async function notifyAgain(conversation: Conversation, entry: EntryOf<"request">): Promise<void> {
  const { turn } = conversation.state;
  const { id, tool } = entry.request;
  const isOpen = (): boolean => openRequests(conversation).some((each) => each.id === id);
  if (!turn || !isOpen() || !patched("notify-again")) return;
  turn.untold = [...(turn.untold ?? []), id];
  const isDue = await isOpenAfterPause({ tool, openedAt: entry.at, isOpen });
  turn.untold = turn.untold.filter((each) => each !== id);
  if (isDue) await notify(conversation, entry);
}

async function isOpenAfterPause({ tool, openedAt, isOpen }: Notice): Promise<boolean> {
  if (!isOpen()) return false;
  const ms = Math.max(PAUSE.shortestMs, Math.ceil((Date.now() - openedAt) * PAUSE.share));
  const summary = summaryOf(`waits to tell of ${tool} again`);
  await CancellationScope.nonCancellable(() => condition(() => !isOpen(), ms, { summary }));
  return isOpen();
}

/** Resolves to whether it worked. It outlives a cancel. */
async function runOnRequest(task: NotifyTask, graceMs?: number): Promise<boolean> {
  const { id, tool } = task.request;
  const options = {
    graceMs,
    summary: summaryOf(tool),
    startToCloseTimeout: "90s",
    retry: { maximumAttempts: 8 },
  } as const;
  try {
    const result = await CancellationScope.nonCancellable(() => offerActivity("outlast.notify", task, options));
    if (!isHandedBack(result)) return true;
    log.warn(`onRequest did not run for ${id}: ${result.handedBack}`);
  } catch (error) {
    log.warn(`onRequest failed for ${id}, which stays open.`, { errorType: activityFailure(error).type });
  }
  return false;
}
