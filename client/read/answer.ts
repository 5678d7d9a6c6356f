import { ConversationError } from "../../core/base/errors.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { type Entry, lastOf } from "../../core/journal/entries.ts";
import { TurnError, type TurnFailure } from "../../core/journal/turn-error.ts";
import { type Answer, answerOf } from "../../core/views/answer.ts";
import type { MessageRef, TurnSpan, TurnStatus, WorkflowResult } from "../../core/wire/conversation.ts";
import { detailOfFailedRun } from "../../temporal/failed-run.ts";
import { NeverRanError } from "../connection/failures.ts";
import { type Link, withLink } from "../connection/link.ts";
import { retryingRpc, withNoWorkerWarning } from "../connection/rpc.ts";
import { endedError, isOpen, newestRun } from "../connection/runs.ts";
import { readPage } from "./journal.ts";

const TERMINATED: TurnFailure = {
  reason: "terminated",
  message: "The conversation's workflow was terminated before the turn ended. Use a new conversation id.",
};

/** Waits for a turn's end. It asks the workflow once, and again only when some turn or request has moved. */
export async function awaitAnswer(link: Link, ref: MessageRef, signal: AbortSignal): Promise<Answer> {
  const { watcher } = link;
  const { messageId } = ref;
  for (;;) {
    const [seen, closed] = [watcher.milestones.count, watcher.closed];
    const fromResult = closed?.hasResult ? await lastTurn(link, ref, { runId: closed.runId, signal }) : undefined;
    const status = fromResult ?? (await acceptedTurn(link, ref, signal));
    if (status.state === "ended" && status.answer) return answerOrThrow(status.answer, status.error);
    // A retry has started the workflow again.
    if (status.state !== "ended" && closed && (await newestRun(link, signal)).runId !== closed.runId) {
      return withLink(link, (fresh) => awaitAnswer(fresh, ref, signal));
    }
    if (status.state === "ended" || closed) {
      const entries = status.state === "queued" ? [] : await readTurn(link, { ...status, messageId }, signal);
      return answerOrThrow(
        answerOf(entries),
        status.state === "ended" ? lastOf(entries, "turn_end")?.error : TERMINATED,
      );
    }
    await watcher.wait(watcher.milestones, seen, signal);
  }
}

/** Where a message stands, once a worker says so. It rejects if the conversation did not take the message. */
export async function acceptedTurn(
  link: Link,
  ref: MessageRef,
  signal: AbortSignal,
): Promise<Exclude<TurnStatus, { state: "unknown" }>> {
  const status = await withNoWorkerWarning(link.session, link.query("turn", ref, { signal })).catch(
    (error: unknown) => {
      throw error instanceof NeverRanError ? new TurnError(TERMINATED, answerOf([])) : error;
    },
  );
  if (status.state !== "unknown") return status;
  // A send to a closed conversation resolves if no worker tells it promptly that the message is a new one.
  if (ref.own && !status.refusal && !isOpen(await newestRun(link, signal))) throw noMoreMessages(link, ref.messageId);
  throw notAccepted(link, ref.messageId, status);
}

export function notAccepted(
  { workflowId }: Link,
  messageId: string,
  { refusal }: Extract<TurnStatus, { state: "unknown" }>,
): ConversationError {
  if (refusal) return new ConversationError(refusal.code, refusal.message, { messageId });
  const message = `${workflowId} has no message ${JSON.stringify(messageId)} among its last ${COUNTS.recentMessages}.`;
  return new ConversationError("not_found", `${message} Send it, or read older turns with transcript().`, {
    messageId,
  });
}

export function noMoreMessages(link: Link, messageId: string): ConversationError {
  return endedError(link, "It takes no more messages: use a new conversation id.", messageId);
}

function answerOrThrow(answer: Answer, error: TurnFailure | undefined): Answer {
  if (error) throw new TurnError(error, answer);
  return answer;
}

/** A query would make a worker replay the closed run. Its result needs no worker. */
async function lastTurn(
  { session, workflowId }: Link,
  { messageId, actorId, tenant, content }: MessageRef,
  { runId, signal }: { runId: string; signal: AbortSignal },
): Promise<Exclude<TurnStatus, { state: "unknown" }> | undefined> {
  const handle = session.temporal.workflow.getHandle(workflowId, runId);
  const read = (): Promise<Partial<WorkflowResult> | undefined> =>
    handle.result().catch(detailOfFailedRun<WorkflowResult>);
  const { last, ...owner } = (await retryingRpc(session, signal, read)) ?? {};
  // Only the workflow knows whether another actor may read the turn, so the caller falls back to a query.
  if (actorId !== undefined && (actorId !== owner.actorId || tenant !== owner.tenant)) return undefined;
  if (content !== undefined && content !== last?.content) return undefined;
  if (last?.state === "ended" && last.answer?.abridged) last.answer = undefined;
  return last?.messageId === messageId && last.state !== "unknown" ? last : undefined;
}

async function readTurn(link: Link, span: TurnSpan & { messageId: string }, signal: AbortSignal): Promise<Entry[]> {
  const { from, to = Infinity, joined, messageId } = span;
  const entries: Entry[] = [];
  for (let after = from - 1; after < to; ) {
    const page = await readPage(link, after, signal);
    for (const entry of page.entries) {
      if (entry.type === "gap" && entry.seq >= to) throw pastRetention(link, messageId);
      if (entry.type !== "gap" && entry.seq <= to && entry.turn === (joined ?? messageId)) entries.push(entry);
    }
    after = page.entries.at(-1)?.seq ?? Infinity;
  }
  return entries;
}

function pastRetention({ workflowId }: Link, messageId: string): ConversationError {
  const message = `That turn of ${workflowId} is past Temporal's retention. OUTLAST_STORAGE keeps turns for longer.`;
  return new ConversationError("not_found", message, { messageId });
}
