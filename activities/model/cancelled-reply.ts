import { Context } from "@temporalio/activity";
import { optionalTsToMs } from "@temporalio/common";
import { resultBy } from "../../core/base/abort.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { headWithin } from "../../core/base/text.ts";
import { type Model, modelLabel } from "../../core/define/model.ts";
import type { Reply } from "../../core/journal/entries.ts";
import { NO_USAGE, type Usage } from "../../core/journal/usage.ts";
import type { Envelope } from "../../core/wire/activities.ts";
import { type Frame, type ModelResult, type ModelTask, writtenTokens } from "../../core/wire/model.ts";
import { openModel } from "../../models/index.ts";
import { splitReasoning } from "../../models/leaked-reasoning.ts";
import { valueIn } from "../../temporal/grpc.ts";
import { REGULAR_MS } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";

/** A cancel waits for each of these, and must end its turn within two seconds. */
const TIMEOUT_MS = { guardrail: 400, temporal: 500, redis: 200 };
/** A writer whose last heartbeat is older than this is taken for dead. */
const SILENT_MS = REGULAR_MS + 1000;
/** The wait for the writer on a worker that has taken the conversation over, which took a second of the two. */
const SHORT_WAIT_MS = 700;

export interface Written {
  text: string;
  reasoning: string;
}

type Attempt = Pick<Frame, "turn" | "round">;

/** The model attempts running in this process. They count as alive, however late a busy worker's heartbeat is. */
const running = new Set<string>();

export function whileRunning<T>(attempt: Attempt, work: () => Promise<T>): Promise<T> {
  const key = keyOf(attempt);
  running.add(key);
  return work().finally(() => running.delete(key));
}

/** What a cancelled attempt had streamed. A guardrail gives its verdict at a reply's end, so it is asked here. */
export async function cancelledReply(model: Model, written: Written, usage: Usage): Promise<Reply> {
  const { text, reasoning } = (!written.reasoning && splitReasoning(written.text)) || written;
  const reply: Reply = { model: modelLabel(model), parts: [], stop: "cut", usage };
  const { guard } = await openModel(model);
  const signal = AbortSignal.timeout(TIMEOUT_MS.guardrail);
  const verdict = guard ? await guard(text, "arguments", signal).catch(() => undefined) : { action: "pass" as const };
  if (!verdict || verdict.action === "blocked") return reply;
  const isMasked = verdict.action === "masked";
  const said = headWithin((isMasked ? verdict.text : text).toWellFormed(), SIZES.reply);
  const thought = guard ? "" : headWithin(reasoning.toWellFormed(), Math.max(0, SIZES.reply - jsonBytes(said)));
  if (thought.trim()) reply.parts.push({ type: "reasoning", text: thought });
  if (said.trim()) reply.parts.push({ type: "text", text: said });
  return isMasked ? { ...reply, masked: true } : reply;
}

/** The reply that another activity of this run is writing, as far as its last heartbeat or Redis shows. */
export async function readReplyFromHeartbeat(
  model: Model,
  attempt: ModelTask,
  { followers, stores }: Services,
): Promise<ModelResult> {
  const { client } = Context.current();
  const { workflowId, runId } = currentRun();
  const target = { namespace: client.options.namespace, execution: { workflowId, runId } };
  const onRedis = stores.live && resultBy(Date.now() + TIMEOUT_MS.redis, () => stores.cache.get(tailKeyOf(attempt)));
  const described = await client.withDeadline(Date.now() + TIMEOUT_MS.temporal, () =>
    client.workflowService.describeWorkflowExecution(target),
  );
  // The writer of an earlier cancelled turn may still be listed.
  const [writer] = described.pendingActivities
    .filter(({ activityType }) => activityType?.name === "outlast.model")
    .sort((a, b) => Number(b.activityId) - Number(a.activityId));
  const frame = (
    await valueIn<Envelope>({ temporal: client }, writer?.heartbeatDetails?.payloads?.[0], {
      workflowId,
      activityId: writer?.activityId,
    })
  )?.frame;
  const [own] = [frame, (await onRedis) as Frame | undefined]
    .flatMap((each) => (each && keyOf(each) === keyOf(attempt) ? each : []))
    .sort((a, b) => writtenTokens(b) - writtenTokens(a));
  const written = { text: tailOf(own?.text), reasoning: tailOf(own?.reasoning) };
  const reply = await cancelledReply(model, written, { ...NO_USAGE, outputTokens: own ? writtenTokens(own) : 0 });
  if (running.has(keyOf(attempt))) return reply;
  const heartbeatAt = optionalTsToMs(writer?.lastHeartbeatTime ?? writer?.lastStartedTime);
  if (heartbeatAt !== undefined && Date.now() - heartbeatAt > SILENT_MS) return { ...reply, heartbeatAt };
  return followers.isScheduledHere(attempt) ? reply : { ...reply, waitMs: SHORT_WAIT_MS };
}

/** Where the cache on Redis has the tail of a reply that is being written. */
export function tailKeyOf(attempt: Attempt): string {
  return `live text of ${keyOf(attempt)}`;
}

function keyOf({ turn, round }: Attempt): string {
  return `${currentRun().runId}/${round}/${turn}`;
}

function tailOf([offset, text]: Frame["text"] = [0, ""]): string {
  return offset > 0 ? `…${text}` : text;
}
