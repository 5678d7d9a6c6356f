import { activityInfo, Context, log } from "@temporalio/activity";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { causeOf, clip, formatBytes } from "../../core/base/text.ts";
import type { Guard, PromptMessage } from "../../core/define/model.ts";
import { choosesModel, everyModelOf } from "../../core/define/variants.ts";
import { callsOf, type Entry, openingMessage } from "../../core/journal/entries.ts";
import { failure, failuresThrough, type Outcome, withFailures } from "../../core/journal/outcome.ts";
import { messagesOf } from "../../core/views/messages.ts";
import {
  type Attempts,
  CALL_FAILURE,
  type CallResult,
  type CallTask,
  type Envelope,
} from "../../core/wire/activities.ts";
import { NO_AUDIT } from "../../core/wire/audit.ts";
import type { WakeWish } from "../../core/wire/wakeup.ts";
import { openModel } from "../../models/index.ts";
import { Claims } from "../../temporal/claims.ts";
import type { AttemptResult, Call } from "../../tools/call.ts";
import { ConsentNeeded } from "../../tools/mcp/oauth/errors.ts";
import { runPipeline } from "../../tools/pipeline.ts";
import { toJson } from "../../tools/results/to-json.ts";
import { canTake, type ServedTool } from "../../tools/spec.ts";
import { undoOf } from "../../tools/undo.ts";
import type { ServedAgent, ToolQuery } from "../agent/agents.ts";
import { callerOf, turnKeyOf } from "../agent/resolve.ts";
import { newestContextOf } from "../contexts.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { type Heartbeat, withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun, hasRun, isGone } from "../workflow.ts";
import { askerIn } from "./ask.ts";
import { followActivity } from "./follow.ts";
import { progressIn } from "./progress.ts";
import { originalOf } from "./undo.ts";

/** How much of the turn's message a claim keeps for a `tools` function. Its signals must stay under `SIZES.offload`. */
const HOME_MESSAGE_LENGTH = 16_000;
const NOT_KEPT = "The call's whole result was not kept, so its undo did not run. OUTLAST_STORAGE keeps large results.";

/** One attempt at a call. The activity's type is the tool's name. */
export function toolActivity(services: Services, task: CallTask): Promise<CallResult> {
  if (task.declined) return Promise.resolve({ type: "handed_back", handedBack: "Not inline.", failures: [] });
  if (task.mode === "follow" || task.mode === "stop")
    return followActivity(task, (heartbeat) =>
      loadAndRun(services, task, { heartbeat, attempt: 1, before: { failures: [] } }),
    );
  const info = activityInfo();
  const attempt = (task.before?.failures.length ?? 0) + info.attempt;
  const inherited: Partial<Attempts> = (info.heartbeatDetails as Envelope | undefined) ?? task.before ?? {};
  const { failures = [], mark, checkpoint } = inherited;
  const before: Attempts = { failures: failuresThrough(attempt - 1, failures), mark, checkpoint };

  return withHeartbeat(
    async (heartbeat) => {
      const current = { heartbeat, attempt, before };
      return report(await loadAndRun(services, task, current), current);
    },
    { seed: before, willMark: task.marks === true && !before.mark },
  );
}

interface Attempt {
  heartbeat: Heartbeat;
  attempt: number;
  before: Attempts;
}

/** Finds the tool on this worker and runs the pipeline, or hands the call back for another worker. */
async function loadAndRun(
  services: Services,
  task: CallTask,
  { heartbeat, attempt, before }: Attempt,
): Promise<AttemptResult> {
  if (task.audit && task.marks && !services.stores.audit)
    return { type: "handed_back", handedBack: NO_AUDIT, ...before };
  const name = activityInfo().activityType;
  const served = services.agents.get(task.agent);
  let found: [ServedTool | undefined, Guard | undefined] | undefined;
  const { undoes } = task.policy;
  let original: Awaited<ReturnType<typeof originalOf>>;
  const query = toolQueryOf(services, task, heartbeat.signal);
  try {
    found = served && (await Promise.all([served.toolFor(undoes ?? name, task, query), guardOf(served, task, query)]));
    original = undoes === undefined ? undefined : await originalOf(services, task);
  } catch (error) {
    if (error instanceof ConsentNeeded) return { type: "outcome", outcome: error.outcome };
    return { type: "retry", error: { kind: "unavailable", message: `It could not be loaded: ${causeOf(error)}` } };
  }
  if (undoes !== undefined && !original) return { type: "outcome", outcome: failure("failed", NOT_KEPT) };
  const own = found?.[0] && original ? undoOf(found[0], original.result, task.undo?.key) : found?.[0];
  if (!own || !canTake(own.spec.policy, task.policy)) {
    const handedBack = `${name} has changed or was removed, so this call could not be made.`;
    return { type: "handed_back", handedBack, ...before };
  }

  const context = Context.current();
  const wishes: WakeWish[] = [];
  const call: Call = {
    name,
    tool: own.tool,
    spec: own.spec,
    task: original ? { ...task, input: original.input } : task,
    attempt,
    workflowId: homeOf(task),
    hasBegun: before.mark !== undefined,
    signal: heartbeat.signal,
    stores: services.stores,
    guard: found?.[1],
    mark(mark, holds) {
      heartbeat.update({ holds });
      return heartbeat.mark(mark);
    },
    claims: new Claims(Context.current().client),
    clockBehindMs: Math.max(0, Context.current().info.currentAttemptScheduledTimestampMs - Date.now()),
    isLost: () => heartbeat.isLost(),
    isGone,
    run: currentRun(),
    hasRun,
    closing: services.closing,
    async home() {
      const { message = "", schedule } = typeof served?.agent.tools === "function" ? await query.turn() : {};
      return { workflowId: homeOf(task), message: clip(message, HOME_MESSAGE_LENGTH), schedule };
    },
    messages: () => messagesBefore(services, task),
    givenLinks: async () =>
      (await contextBefore(services, task)).flatMap((entry) => ("links" in entry && entry.links) || []),
    ask: askerIn(heartbeat.signal),
    isCancelled: () => context.cancellationDetails?.cancelRequested === true,
    progress: progressIn(heartbeat),
    checkpoint: checkpointIn(heartbeat),
    lastCheckpoint: before.checkpoint,
    wishes,
    addWish(wish) {
      wishes.push(wish);
      if (own.tool.effect === "once" && task.marks) void heartbeat.save({ wishes: [...wishes] });
    },
    timeZone: served?.agent.timeZone ?? DEFAULTS.timeZone,
    log: (level, message, error) => log[level](message, { error }),
    logDetail,
  };
  return runPipeline(call);
}

/** A call in the background has no journal of its own, so it reads that of its conversation, which may have gone on. */
async function contextBefore({ contexts }: Services, { home, at }: CallTask): Promise<Entry[]> {
  return home ? (await newestContextOf(home.workflowId)).filter(({ seq }) => seq <= at.seq) : contexts.at(at);
}

async function messagesBefore(services: Services, task: CallTask): Promise<PromptMessage[]> {
  const { callId, at, script } = task;
  const context = await contextBefore(services, task);
  const own = context.findIndex((entry) =>
    script ? entry.seq === at.seq : entry.type === "reply" && callsOf(entry).some(({ id }) => id === callId),
  );
  return messagesOf(own < 0 ? context : context.slice(0, own), new Map());
}

/** Failures are thrown, so that Temporal retries what it may and its UI shows the rest in red. */
function report(result: AttemptResult, { heartbeat, attempt, before }: Attempt): CallResult {
  if (result.type === "retry") {
    // An attempt that was stopped has not failed.
    const isStopped = result.error.kind === "unavailable" && heartbeat.isCancelled;
    const attempts = {
      failures: isStopped ? before.failures : [...before.failures, { attempt, error: result.error.message }],
      mark: result.mark ?? before.mark,
      checkpoint: heartbeat.envelope.checkpoint,
    };
    // The last attempt leaves these too. It cannot know that it is the last: an eager activity has no retry policy.
    heartbeat.leave({ ...attempts, progress: undefined });
    const details: [CallResult] = [{ ...result, ...attempts }];
    const nextRetryDelay = result.retryAfterMs === undefined ? undefined : Math.max(1, result.retryAfterMs);
    throw expectedFailure({ type: CALL_FAILURE, message: result.error.message, details, nextRetryDelay });
  }
  if (result.type !== "outcome") return result;

  const outcome = before.mark ? afterEarlierEffect(result.outcome) : result.outcome;
  const failed = (outcome.status === "error" || outcome.status === "unknown") && outcome.error;
  const failures = failed ? [...before.failures, { attempt, error: failed.message }] : before.failures;
  const reported: CallResult = {
    ...result,
    mark: result.mark ?? before.mark,
    outcome: withFailures(outcome, failures, attempt),
  };
  if (!outcome.error || result.reconciled) return reported;
  const { message } = outcome.error;
  throw expectedFailure({ type: CALL_FAILURE, message, details: [reported], nonRetryable: true });
}

/** An idempotent call that began its effect once is never reported as not run. */
function afterEarlierEffect(outcome: Outcome): Outcome {
  if (!outcome.error || outcome.error.kind === "bad_result") return outcome;
  const note = "An earlier attempt may have taken effect.";
  return { ...outcome, ...failure("failed", outcome.error.message), note, unproven: true };
}

function homeOf({ home }: Pick<CallTask, "home">): string {
  return home?.workflowId ?? currentRun().workflowId;
}

export function toolQueryOf(
  { contexts, stores }: Services,
  task: Pick<CallTask, "actor" | "turn" | "at" | "token" | "home">,
  signal: AbortSignal,
): ToolQuery {
  const turn: ToolQuery["turn"] = async () => {
    const request = task.home ? undefined : openingMessage(await contexts.at(task.at), task.turn);
    const message = task.home?.message ?? request?.text ?? "";
    const schedule = structuredClone((task.home ?? request)?.schedule);
    return { actor: task.actor, message, schedule, workflowId: homeOf(task), signal };
  };
  return { turnKey: turnKeyOf(task), turn, caller: callerOf(stores, task), signal };
}

/** Calls are held to the first guardrail among the agent's models and its variants', whichever model proposed them. */
async function guardOf(served: ServedAgent, task: CallTask, query: ToolQuery): Promise<Guard | undefined> {
  const agent = choosesModel(served.agent) ? await served.chosen(task.chosenFor ?? task, query) : served.agent;
  const opened = await Promise.all(everyModelOf(agent).map(openModel));
  return opened.find(({ guard }) => guard)?.guard;
}

/** A tool's `checkpoint`. It throws at once on a state that is too large, so that forgetting to await it hides nothing. */
function checkpointIn(heartbeat: Heartbeat): (state: Json) => Promise<void> {
  return (state) => {
    const checkpoint = toJson(state).json;
    if (jsonBytes(checkpoint) <= SIZES.checkpoint) return heartbeat.save({ checkpoint });
    const size = `${formatBytes(jsonBytes(checkpoint))}, and the limit is ${formatBytes(SIZES.checkpoint)}`;
    throw new Error(`The checkpoint has ${size}. Save a position or a key, and keep the data elsewhere.`);
  };
}
