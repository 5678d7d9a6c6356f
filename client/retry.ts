import {
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
  type WorkflowStartOptions,
} from "@temporalio/client";
import { timedOut } from "../core/base/abort.ts";
import { ConversationError, KeyError } from "../core/base/errors.ts";
import { jsonBytes } from "../core/base/json.ts";
import { splitWorkflowId } from "../core/base/names.ts";
import { SIZES } from "../core/base/sizes.ts";
import {
  FORMAT_VERSION,
  MEMO_KEY,
  type MessageRef,
  type Start,
  TITLE_MEMO_KEY,
  type TurnRetry,
  WORKFLOW_TYPE,
} from "../core/wire/conversation.ts";
import { activeTraceparent } from "../core/wire/telemetry.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { withRequestId } from "../temporal/request-id.ts";
import { type ActorOptions, senderOf } from "./connection/actor.ts";
import { refusalIn } from "./connection/failures.ts";
import { invalidInput } from "./connection/input.ts";
import type { Link } from "./connection/link.ts";
import { request, retrying, rpc, withTimeout } from "./connection/rpc.ts";
import { endedError, isOpen, newestRun } from "./connection/runs.ts";
import { liveContext } from "./read/export.ts";
import { settledSince } from "./read/unknown.ts";

/** Resolves once the turn goes on, or has no need to. With `actor`, it goes on with that actor's claims and token. */
export async function retryTurn(link: Link, ref: MessageRef, actor: ActorOptions | undefined): Promise<void> {
  const retry: TurnRetry = { ...ref, ...(actor && (await senderOf(link, actor))), trace: activeTraceparent() };
  const ask = (signal: AbortSignal) => retrying(signal, () => retryInPlace(link, retry, signal));
  const closedRun = await withTimeout(link.session, ask).catch((error: unknown) => {
    throw refusalIn(error, ref.messageId) ?? error;
  });
  if (closedRun) await startAgain(link, closedRun, retry);
}

/**
 * Returns the run if that has closed, and must be started again. It notes in `retry` which failure it first saw, so
 * that asking again after a lost reply cannot retry a later one.
 */
async function retryInPlace(
  link: Link,
  retry: TurnRetry,
  signal: AbortSignal,
): Promise<WorkflowExecutionDescription | undefined> {
  const { session, workflowId } = link;
  const { messageId, actorId, tenant, own } = retry;
  const run = await newestRun(link, signal);
  const runId = isOpen(run) ? undefined : run.runId;
  const verdict = await link.query("retryVerdict", { messageId, actorId, tenant, own }, { signal, runId });
  if (verdict.type === "refused") throw new ConversationError(verdict.code, verdict.message, { messageId });
  if (verdict.type === "answered" || (verdict.type === "running" && isOpen(run))) return undefined;

  const wasStopped = !isOpen(run) && run.status.name !== "FAILED" && run.status.name !== "COMPLETED";
  if (verdict.type === "running" || wasStopped || (!isOpen(run) && verdict.type === "failed" && !verdict.single)) {
    throw endedError(link, "Its turns cannot go on: use a new conversation id.", messageId);
  }
  if (verdict.type === "failed") {
    retry.endSeq ??= verdict.endSeq;
    if (retry.endSeq !== verdict.endSeq) return undefined;
  }
  if (!isOpen(run)) return run;
  if (verdict.type === "undelivered" || verdict.single) throw timedOut("The failed run has not closed yet.");
  const update = () => session.temporal.workflow.getHandle(workflowId).executeUpdate("retry", { args: [retry] });
  await rpc(session, signal, update).catch((error: unknown) => {
    throw isNotFound(error) ? timedOut("The run closed before it took the retry.") : error;
  });
  return undefined;
}

/** A run of one turn has closed, so a new one under its id takes over what it held, as after a rollover. */
async function startAgain(link: Link, run: WorkflowExecutionDescription, retry: TurnRetry): Promise<void> {
  const { session, workflowId } = link;
  const { runId, taskQueue, memo, status } = run;
  if (isEncrypted(run) && !session.stores.keyring.encrypts) {
    throw new KeyError(
      `${workflowId} is encrypted, and this client would copy it in clear text. Set OUTLAST_ENCRYPT=true.`,
    );
  }
  const { state, journal } = await withTimeout(session, (signal) => link.query("handover", {}, { signal, runId }));
  const carried = { state, journal: { ...journal, context: await liveContext(link, runId) } };
  const settled = await settledSince(link, run.closeTime ?? run.startTime);
  if (!session.stores.blobs && jsonBytes([carried, settled]) > SIZES.rollover) {
    throw invalidInput(
      `${workflowId} is too large to go on without storage. Give the client the workers' OUTLAST_STORAGE.`,
    );
  }
  const start: Start = {
    version: FORMAT_VERSION,
    agent: splitWorkflowId(workflowId).agent,
    retry: { ...retry, settled },
  };
  const title = memo?.[TITLE_MEMO_KEY];
  const options: WorkflowStartOptions = {
    workflowId,
    taskQueue,
    priority: run.priority,
    args: [start, carried],
    ...(title !== undefined && { memo: { [TITLE_MEMO_KEY]: title } }),
    // Under 0.1.0, a run with no answer completed.
    workflowIdReusePolicy: status.name === "FAILED" ? "ALLOW_DUPLICATE_FAILED_ONLY" : "ALLOW_DUPLICATE",
  };
  // Temporal starts one run for a request id. A second retry must not restart that run if it has failed too.
  const once = withRequestId(options, runId);
  await request(session, () => session.temporal.workflow.start(WORKFLOW_TYPE, once)).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
  link.retire();
}

function isEncrypted({ raw }: WorkflowExecutionDescription): boolean {
  const encoding = raw.workflowExecutionInfo?.memo?.fields?.[MEMO_KEY]?.metadata?.encoding;
  return Buffer.from(encoding ?? []).toString() === "binary/encrypted";
}
