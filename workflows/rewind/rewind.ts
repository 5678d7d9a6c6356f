// Takes a conversation back to an earlier message. Only this module writes the state's `replaced` and `replacing`.

import { CancellationScope } from "@temporalio/workflow";
import { seqOfCallId } from "../../core/base/names.ts";
import { DEED_BYTES, deedToolsOf, fitDeeds, hasDeeds, noteBytesFor, readToolsOf } from "../../core/journal/deeds.ts";
import { inheritanceAt, rangeOf, withRange } from "../../core/rewind/line.ts";
import type { RewindPlan } from "../../core/wire/rewind.ts";
import { REWIND_LIMITS } from "../../core/wire/rewind.ts";
import { activityFailure, runActivity } from "../activities.ts";
import { takeResults } from "../children/background.ts";
import { cancelChild } from "../children/children.ts";
import { TurnStop } from "../errors.ts";
import { recordWarnings, spanOf } from "../record.ts";
import {
  type Conversation,
  type ConversationView,
  firstRunIdOf,
  type Queued,
  type State,
  type Turn,
} from "../state.ts";
import { resolveAgent } from "../step/agent.ts";
import { takeBackWakeups } from "../wakeups.ts";

const READING = {
  summary: "reads the turns to replace",
  startToCloseTimeout: "10m",
  retry: { maximumAttempts: 10, maximumInterval: "30s" },
} as const;

/**
 * Takes that message and all after it out of the context, and tells the model what they did. `turn` then serves the
 * same message as they did, so their claims hold for it. A cancel does not stop this, and a failure changes nothing.
 */
export async function rewindTo(conversation: Conversation, turn: Turn, messageId: string): Promise<void> {
  const { state, journal } = conversation;
  takeResults(conversation);
  const plan = await CancellationScope.nonCancellable(() => planOf(conversation, messageId));
  const { from, to, clears, joined, serves = turn.id } = plan;

  journal.append(turn.id, { type: "rewind", messageId: plan.messageId, from, to, clears, joined });
  journal.appendCopies(plan.restored);
  const deeds = fitDeeds(plan.deeds, noteBytesFor(journal.spec));
  if (hasDeeds(deeds)) journal.append(turn.id, { type: "deeds", deeds });
  takeBackWakeups(conversation, from);
  for (const child of state.children) if ((seqOfCallId(child.callId) ?? 0) >= from) cancelChild(conversation, child);

  turn.replaces = { from };
  turn.serves = serves;
  state.replacing = { message: serves, since: plan.since, keys: plan.keys, keyed: plan.keyed };
  noteRange(state, plan);
  if (state.forked && inheritanceAt(state.forked, plan)) {
    // Each regeneration finds the same ones again.
    const { list, more } = state.forked.deeds;
    const known = new Set(list.map(({ mark, status, keys }) => [mark, status, keys].join()));
    const added = plan.unclaimed.list.filter(({ mark, status, keys }) => !known.has([mark, status, keys].join()));
    const deeds = fitDeeds(
      { list: [...list, ...added], more: Math.max(more, plan.unclaimed.more) },
      DEED_BYTES.inherited,
    );
    state.forked = { ...state.forked, deeds, message: serves };
  }
  if (plan.agent !== undefined && plan.agent !== state.agent) await returnTo(conversation, turn, plan.agent);
}

/** Takes back the handoffs of the replaced turns. If a deploy has removed that agent, the present one goes on. */
async function returnTo(conversation: Conversation, turn: Turn, to: string): Promise<void> {
  const { text, actor } = conversation.unrecorded.get(turn.id) as Queued;
  const resolving = { text, actor, handoff: { to, cause: "edit" } } as const;
  const warnings = await CancellationScope.nonCancellable(() => resolveAgent(conversation, turn, resolving)).catch(
    (error: unknown) =>
      error instanceof TurnStop && error.failure.reason === "unknown_agent"
        ? [error.failure.message]
        : Promise.reject(error),
  );
  recordWarnings(conversation.journal, turn, warnings);
}

/** One activity, or one for each page of a context that has to be restored. */
async function planOf(conversation: ConversationView, messageId: string): Promise<RewindPlan> {
  const { state, journal } = conversation;
  const tools = { readTools: readToolsOf(journal.spec), ...deedToolsOf(journal.spec) };
  const near = spanOf(state, messageId)?.from;
  const task = { messageId, near, head: journal.head.seq, firstRunId: firstRunIdOf(conversation), ...tools };
  try {
    for (let restored: RewindPlan["restored"] = []; ; ) {
      const page = await runActivity("outlast.rewind", { ...task, skip: restored.length }, READING);
      restored = [...restored, ...page.restored];
      if (!page.more) return { ...page, restored };
    }
  } catch (error) {
    throw new TurnStop("replace_failed", `Nothing was replaced. ${activityFailure(error).message}`);
  }
}

function noteRange(state: State, plan: RewindPlan): void {
  const ranges = withRange(state.replaced?.ranges ?? [], rangeOf(plan));
  const unlisted = ranges.length > REWIND_LIMITS.ranges ? ranges.shift() : undefined;
  state.replaced = { ranges, listedFrom: unlisted ? ranges[0]?.from : state.replaced?.listedFrom };
}
