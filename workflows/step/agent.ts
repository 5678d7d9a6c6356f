import { patched, scheduleLocalActivity } from "@temporalio/workflow";
import { BASE } from "../../core/define/variants.ts";
import { readToolsOf } from "../../core/journal/deeds.ts";
import { type Handoff, openingMessage } from "../../core/journal/entries.ts";
import { withUnloaded } from "../../core/journal/found-tools.ts";
import { type AgentResult, type AgentTask, ATTEMPTS, isHandedBack } from "../../core/wire/activities.ts";
import type { Message } from "../../core/wire/conversation.ts";
import { parseTraceparent } from "../../core/wire/telemetry.ts";
import { activityFailure, FIRST_GRACE_MS, runActivity, untilTaken } from "../activities.ts";
import { flushAudit, switchAudit, wantsAudit } from "../audit/audit.ts";
import { TurnStop } from "../errors.ts";
import { fenceOffOldWorkers } from "../fence.ts";
import { legacyLacks } from "../legacy.ts";
import { recordWarnings } from "../record.ts";
import { actorOf, type Conversation, scheduledRunOf, type Turn, tokenOf } from "../state.ts";
import { namesToKeep } from "./found-tools.ts";
import { joinQueue } from "./quota.ts";

interface Resolving extends Pick<Message, "text" | "actor" | "trace"> {
  /** Gives the conversation to another agent. Nothing changes unless a worker has resolved that one. */
  handoff?: Omit<Handoff, "from">;
}

/** Records the agent as the workers have it now, if that differs from what the journal has. Returns warnings. */
export async function resolveAgent(conversation: Conversation, turn: Turn, resolving: Resolving): Promise<string[]> {
  const { state, journal } = conversation;
  const { text, actor, trace, handoff } = resolving;
  const { hash: known, clashes } = (!handoff && journal.spec) || {};
  const earlierAgents = handoff ? [...new Set([...(state.earlierAgents ?? []), state.agent])] : state.earlierAgents;
  const agent = handoff?.to ?? state.agent;
  const token = tokenOf(conversation);
  const task: AgentTask = { agent, earlierAgents, actor, token, turn: turn.id, message: text, known, clashes };
  task.found = namesToKeep(conversation, handoff !== undefined);
  task.schedule = scheduledRunOf(state);
  task.audited = wantsAudit(conversation);
  task.variant = handoff ? undefined : state.variant;
  if (parseTraceparent(trace)) turn.telemetry = { trace };
  task.telemetry = turn.telemetry;
  const local = journal.spec?.dynamic ? undefined : await resolveLocally(task);
  const result = local ?? (await resolveOnAnyWorker(task, journal.spec?.deployGraceMs));
  if (isHandedBack(result)) {
    // The agent in the workflow id takes back a conversation whose agent a deploy has removed.
    const to = earlierAgents?.[0];
    if (handoff || to === undefined || to === agent) throw new TurnStop("unknown_agent", result.handedBack);
    const warnings = await resolveAgent(conversation, turn, { ...resolving, handoff: { to, cause: "removed" } });
    return [`No worker has the agent "${agent}" any more, so "${to}" has the conversation again.`, ...warnings];
  }
  if (handoff) recordHandoff(conversation, turn, { ...handoff, earlierAgents });
  turn.consents = result.consents;
  state.indexed = result.indexed;
  state.fairnessKey = result.fairnessKey;
  if (result.batchQueue && turn.priority === "batch" && patched("model-quota")) joinQueue(turn, result.batchQueue, 0);
  const spec = result.spec && withUnloaded(result.spec, handoff ? undefined : journal.spec, journal.context);
  if (spec) {
    fenceOffOldWorkers();
    journal.append(turn.id, { type: "agent", spec });
  }
  // An undo after a handoff must tell of this agent's calls too, so the ledger begins here.
  const leadsToUndo = spec?.search?.undoes || spec?.tools.some(({ runs }) => runs?.in === "handoff" && runs.undoes);
  if (leadsToUndo) state.undo ??= { calls: [] };
  turn.chosenFor = journal.spec?.choosesModel && { actor, variant: journal.spec.variant };
  state.variant ??= journal.spec?.variant ?? BASE;
  // A turn that is under way keeps its trace, whichever worker resolves the agent again.
  const tag = ((turn.stale || handoff) && turn.telemetry) || result.telemetry;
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

function recordHandoff(
  conversation: Conversation,
  turn: Turn,
  { earlierAgents, ...handoff }: Omit<Handoff, "from"> & Pick<AgentTask, "earlierAgents">,
): void {
  const { state, journal } = conversation;
  flushAudit(conversation);
  journal.append(turn.id, { type: "handoff", from: state.agent, ...handoff, readTools: readToolsOf(journal.spec) });
  Object.assign(state, { agent: handoff.to, earlierAgents, variant: undefined });
  Object.assign(turn, { model: 0, queue: undefined });
}

async function resolveLocally(task: AgentTask): Promise<AgentResult | undefined> {
  const options = { startToCloseTimeout: "5s", retry: { maximumAttempts: 1 } } as const;
  // Whatever goes wrong here, the ordinary activity meets it again and reports it.
  const result = await scheduleLocalActivity<AgentResult>("outlast.agent", [task], options).catch(() => undefined);
  return !result || isHandedBack(result) || result.needsIo ? undefined : result;
}

async function resolveOnAnyWorker(task: AgentTask, graceMs = FIRST_GRACE_MS): Promise<AgentResult> {
  const options = { startToCloseTimeout: "90s", retry: { maximumAttempts: ATTEMPTS.withLost } } as const;
  let fenced = false;
  const offered = (own: AgentTask): Promise<AgentResult> =>
    untilTaken(graceMs, (offer) => {
      // Each offer asks anew, since the one before it may be from a worker that set no fence.
      fenced = fenceOffOldWorkers();
      return runActivity("outlast.agent", { ...own, fenced }, { ...options, ...offer });
    });
  try {
    for (let own = task; ; ) {
      const result = await offered(own);
      if (!isHandedBack(result)) return result;
      // Audit was turned off on every worker, which must not end the conversation.
      if (own.audited && (result.lacks ?? legacyLacks(result)) === "audit") own = { ...own, audited: undefined };
      // No newer worker takes an offer without the fence, so that cannot be the last one.
      else if (fenced || !fenceOffOldWorkers()) return result;
    }
  } catch (error) {
    throw new TurnStop(
      "agent_failed",
      `Agent "${task.agent}" could not be prepared: ${activityFailure(error).message}`,
    );
  }
}
