import { CancellationScope, patched, workflowInfo } from "@temporalio/workflow";
import { isJsonObject, type Json } from "../../core/base/json.ts";
import { workflowIdOf } from "../../core/base/names.ts";
import { clip } from "../../core/base/text.ts";
import { DEED_BYTES, DeedFinder, fitDeeds, joinDeeds, readToolsOf } from "../../core/journal/deeds.ts";
import { type Deeds, type EntryOf, lastOf, textOf } from "../../core/journal/entries.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import type { TurnFailure } from "../../core/journal/turn-error.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import type { Parent, Report } from "../../core/wire/children.ts";
import { INNER_VERSION, RUN_MESSAGE_ID, type Start, WORKFLOW_TYPE } from "../../core/wire/conversation.ts";
import { afterStep } from "../../core/wire/effect.ts";
import { LOOK_UP, runActivity } from "../activities.ts";
import { wantsAudit } from "../audit/audit.ts";
import { deliverResult } from "../calls/attempts.ts";
import type { KnownCall } from "../calls/call.ts";
import { addDoubts } from "../calls/doubts.ts";
import {
  noteSubAgentEffects,
  noteUnsettled,
  orderBefore,
  servesOf,
  statusesOf,
  unsettledIn,
} from "../calls/effects.ts";
import { traceOfCall } from "../operator/telemetry.ts";
import { isNotified } from "../requests/consent.ts";
import {
  actorOf,
  type Child,
  type Conversation,
  type ConversationView,
  isAttended,
  specOf,
  type Turn,
} from "../state.ts";
import { allowanceFor, spend } from "../step/limits.ts";
import { openCalls, stepCalls, toolOfCall } from "../step/open-step.ts";
import { isReported } from "../turn-end.ts";
import { canUndo, roomInLedger } from "../undo/ledger.ts";
import { adoptCalls } from "../undo/requests.ts";
import { awaitChild } from "./await-child.ts";
import { childFor, childKeyOf, launch, outcomeOf } from "./children.ts";
import { parentsOf, tellParent } from "./signals.ts";

/** Runs another agent as a child workflow, and waits for its answer. */
export async function runSubAgent(conversation: Conversation, known: KnownCall, admitted?: Outcome): Promise<Outcome> {
  const { turn, call } = known;
  const child = await childFor(conversation, known, () => startSubAgent(conversation, known, admitted as Outcome));
  if ("status" in child) return child;
  await awaitChild(conversation, turn, child);
  // Only the stand-in for a terminated sub-agent's report has no usage.
  if (!child.report?.usage && patched("terminated-sub-agents")) await takeRemains(conversation, turn, child);
  const { outcome, deeds, doubts } = child.report as Report;
  noteSubAgentEffects(conversation, turn, child);
  addDoubts(conversation.state, doubts);
  if (child.report?.undoable) await adoptCalls(conversation, known, child.report);
  if (outcome.status !== "ok") return outcomeOf(child, { ...outcome, deeds });
  const input = child.admitted.input ?? call.input;
  const delivered = await deliverResult(conversation, known, { input, result: outcome.result ?? null });
  if (delivered.error) noteUnsettled(turn, child.mark);
  return outcomeOf(child, {
    ...delivered,
    note: [outcome.note, delivered.note].filter(Boolean).join(" ") || undefined,
    deeds,
  });
}

/** Counts what a terminated sub-agent spent, and takes over its calls, as for any other that gives no answer. */
function takeRemains({ state, gate }: Conversation, turn: Turn, child: Child): Promise<void> {
  const take = async (): Promise<void> => {
    const found = await runActivity("outlast.remains", { workflowId: child.workflowId }, LOOK_UP).catch(
      () => undefined,
    );
    const { usage = NO_USAGE, undoable } = found ?? {};
    child.report = { ...(child.report as Report), usage, undoable };
    spend(state, turn, usage);
  };
  return CancellationScope.nonCancellable(() => gate.inSlot(Infinity, take));
}

/** Sends a sub-agent's outcome to its parent. Its calls with an effect are listed too, since its answer may omit them. */
export function reportToParent(conversation: Conversation, turn: Turn, error: TurnFailure | undefined): void {
  const { state, journal } = conversation;
  if (!state.parent) return;
  const reply = lastOf(journal.context, "reply") as EntryOf<"reply">;
  const statuses = statusesOf(turn);
  const isUnsure = statuses.some(({ status }) => status === "unknown");
  const list = statuses.map(({ tool, status }) => `${tool} ${status}`).join(", ");
  const effects = statuses.length > 0 ? `Its calls with an effect: ${clip(list, 800)}.` : "";
  const kind = isUnsure ? "unknown_outcome" : error?.reason === "cancelled" ? "cancelled" : "failed";
  const outcome: Outcome = error
    ? failure(kind, `The agent gave no answer. ${error.message} ${effects}`.trim())
    : { status: "ok", result: reply.output ?? textOf(reply), note: isUnsure ? effects : undefined };
  const unsettled = isUnsure || (error !== undefined && statuses.length > 0);
  const { workflowId } = workflowInfo();
  const { usage, unsettled: marks } = turn;
  const order = turn.order && afterStep(turn.order);
  const deeds = deedsOf(conversation, turn);
  tellParent(conversation, "report", {
    workflowId,
    outcome,
    usage,
    unsettled,
    marks,
    order,
    doubts: state.doubts,
    deeds,
    undoable: state.undo?.calls,
  });
}

/** Of a call that was compacted away before a rollover, only the tool and the status are still known. */
function deedsOf({ journal }: ConversationView, turn: Turn): Deeds {
  const finder = new DeedFinder(readToolsOf(journal.spec));
  for (const entry of journal.held) finder.add(entry);
  const earlier = (journal.heldFrom > 1 ? statusesOf(turn) : [])
    .filter(({ status }) => status === "ok" || status === "unknown")
    .map(({ tool, status }) => ({ tool, status: status === "ok" ? ("done" as const) : ("unknown" as const) }));
  return fitDeeds(joinDeeds([{ list: earlier, more: 0 }, finder.all]), DEED_BYTES.report);
}

async function startSubAgent(
  conversation: Conversation,
  known: KnownCall,
  admitted: Outcome,
): Promise<Child | Outcome> {
  const { state } = conversation;
  const { turn, call, tool } = known;
  const { limits } = specOf(conversation);
  const depthLeft = Math.min(limits.depth, state.parent?.depthLeft ?? Infinity) - 1;
  if (depthLeft < 0) return failure("refused", "Not run: agents may be nested no deeper. Do the task yourself.");
  if (turn.subAgents >= limits.subAgents) {
    return failure(
      "refused",
      `Not run: this turn has used its ${limits.subAgents} sub-agents. Go on with what you have.`,
    );
  }
  turn.subAgents += 1;

  const agent = tool.runs?.in === "agent" ? tool.runs.agent : state.agent;
  const own = workflowInfo().workflowId;
  const allowance = allowanceFor(conversation, turn, openSubAgentCalls(conversation));
  const parent: Parent = {
    workflowId: own,
    root: state.parent?.root ?? own,
    between: parentsOf(conversation).slice(0, -1),
    depthLeft,
    allowance,
    unsettled: unsettledIn(conversation, turn),
    serves: servesOf(conversation, turn),
    order: orderBefore(conversation, turn),
    doubts: state.doubts,
    audited: wantsAudit(conversation),
    attended: isAttended(conversation),
    notifies: isNotified(conversation),
    reported: isReported(conversation),
    ...(canUndo(conversation) && {
      undoes: true,
      undoRoom: roomInLedger(conversation) / openSubAgentCalls(conversation),
    }),
  };
  const text = taskIn(admitted.input ?? call.input);
  const message = {
    id: RUN_MESSAGE_ID,
    text,
    actor: actorOf(conversation),
    token: state.token,
    whenBusy: "queue",
    priority: turn.priority,
    trace: traceOfCall(turn, call.id),
  } as const;
  const input: Start = { version: INNER_VERSION, agent, single: true, message, parent };
  const workflowId = workflowIdOf(agent, `sub-${childKeyOf(known, admitted)}`);
  return launch(conversation, known, { admitted, kind: "agent", workflowId, workflowType: WORKFLOW_TYPE, input });
}

function openSubAgentCalls(conversation: ConversationView): number {
  const open = openCalls(conversation);
  const calls = stepCalls(conversation).filter(({ id }) => open.includes(id));
  return calls.filter((call) => toolOfCall(conversation, call)?.runs?.in === "agent").length;
}

function taskIn(input: Json): string {
  const task = isJsonObject(input) && Object.keys(input).length === 1 ? input.task : undefined;
  return typeof task === "string" && task.trim() ? task : JSON.stringify(input);
}
