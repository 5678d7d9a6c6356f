import { patched, scheduleLocalActivity } from "@temporalio/workflow";
import { BASE } from "../../core/define/variants.ts";
import { openingMessage } from "../../core/journal/entries.ts";
import { type AgentResult, type AgentTask, isHandedBack } from "../../core/wire/activities.ts";
import type { Message } from "../../core/wire/conversation.ts";
import { parseTraceparent } from "../../core/wire/telemetry.ts";
import { activityFailure, offerActivity } from "../activities.ts";
import { switchAudit, wantsAudit } from "../audit/audit.ts";
import { TurnStop } from "../errors.ts";
import { legacyLacks } from "../legacy.ts";
import { recordWarnings } from "../record.ts";
import { actorOf, type Conversation, scheduledRunOf, type Turn, tokenOf } from "../state.ts";
import { joinQueue } from "./quota.ts";

/** Records the agent as the workers have it now, if that differs from what the journal has. Returns warnings. */
export async function resolveAgent(
  conversation: Conversation,
  turn: Turn,
  { text, actor, trace }: Pick<Message, "text" | "actor" | "trace">,
): Promise<string[]> {
  const { state, journal } = conversation;
  const { hash: known, clashes } = journal.spec ?? {};
  const token = tokenOf(conversation);
  const task: AgentTask = { agent: state.agent, actor, token, turn: turn.id, message: text, known, clashes };
  task.schedule = scheduledRunOf(state);
  task.audited = wantsAudit(conversation);
  task.variant = state.variant;
  if (parseTraceparent(trace)) turn.telemetry = { trace };
  task.telemetry = turn.telemetry;
  const local = journal.spec?.dynamic ? undefined : await resolveLocally(task);
  const result = local ?? (await resolveOnAnyWorker(task, journal.spec?.deployGraceMs));
  if (isHandedBack(result)) throw new TurnStop("unknown_agent", result.handedBack);
  state.indexed = result.indexed;
  state.fairnessKey = result.fairnessKey;
  if (result.batchQueue && turn.priority === "batch" && patched("model-quota")) joinQueue(turn, result.batchQueue, 0);
  if (result.spec) journal.append(turn.id, { type: "agent", spec: result.spec });
  turn.chosenFor = journal.spec?.choosesModel && { actor, variant: journal.spec.variant };
  state.variant ??= journal.spec?.variant ?? BASE;
  // A turn that is under way keeps its trace, whichever worker resolves the agent again.
  const tag = (turn.stale && turn.telemetry) || result.telemetry;
  turn.telemetry = tag && { ...tag, variant: journal.spec?.variant };
  return [...(result.warnings ?? []), ...switchAudit(conversation, result.audited === true)];
}

/** After a deploy has changed a tool, the model must see the new one, or it would call the old one again. */
export async function refreshAgent(conversation: Conversation, turn: Turn): Promise<void> {
  if (!turn.stale) return;
  const request = openingMessage(conversation.journal.context, turn.id);
  const warnings = await resolveAgent(conversation, turn, { text: request?.text ?? "", actor: actorOf(conversation) });
  recordWarnings(conversation.journal, turn, warnings);
  turn.stale = false;
  turn.model = 0;
}

/** A deploy has made `model` a function in the middle of this turn. The tasks that follow must say whom to choose for. */
export async function followModelChange(conversation: Conversation, turn: Turn): Promise<void> {
  turn.stale = true;
  await refreshAgent(conversation, turn);
  // An older worker may have resolved the agent.
  turn.chosenFor ??= { actor: actorOf(conversation), variant: conversation.journal.spec?.variant };
}

async function resolveLocally(task: AgentTask): Promise<AgentResult | undefined> {
  const options = { startToCloseTimeout: "5s", retry: { maximumAttempts: 1 } } as const;
  // Whatever goes wrong here, the ordinary activity meets it again and reports it.
  const result = await scheduleLocalActivity<AgentResult>("outlast.agent", [task], options).catch(() => undefined);
  return !result || isHandedBack(result) || result.needsIo ? undefined : result;
}

async function resolveOnAnyWorker(task: AgentTask, graceMs: number | undefined): Promise<AgentResult> {
  const options = { graceMs, startToCloseTimeout: "90s", retry: { maximumAttempts: 3 } } as const;
  try {
    const result = await offerActivity("outlast.agent", task, options);
    // Audit was turned off on every worker, which must not end the conversation.
    const isUnaudited = isHandedBack(result) && (result.lacks ?? legacyLacks(result)) === "audit";
    return isUnaudited ? await offerActivity("outlast.agent", { ...task, audited: undefined }, options) : result;
  } catch (error) {
    throw new TurnStop(
      "agent_failed",
      `Agent "${task.agent}" could not be prepared: ${activityFailure(error).message}`,
    );
  }
}
