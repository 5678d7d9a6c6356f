import { type Answer, answerOf } from "../core/answer.ts";
import { ConversationError } from "../core/errors.ts";
import { type Entry, lastOf } from "../core/journal.ts";
import { COUNTS } from "../core/sizes.ts";
import { TurnError, type TurnFailure } from "../core/turn-error.ts";
import type { TurnSpan, TurnStatus, WorkflowResult } from "../core/wire.ts";
import { readPage } from "./journal.ts";
import type { Link } from "./link.ts";
import { patiently, rpc } from "./rpc.ts";

const TERMINATED: TurnFailure = {
  reason: "terminated",
  message: "The conversation's workflow was terminated before the turn ended. Use a new conversation id.",
};

/** Waits for a turn's end. It asks the workflow once, and again only when some turn or request has moved. */
export async function awaitAnswer(link: Link, messageId: string, signal: AbortSignal): Promise<Answer> {
  const { watcher } = link;
  for (;;) {
    const [seen, closed] = [watcher.milestones.count, watcher.closed];
    const fromResult = closed === "completed" ? await lastTurn(link, messageId, signal) : undefined;
    const status = fromResult ?? (await link.query("turn", { messageId }, { signal }));
    if (status.state === "unknown") throw noSuchTurn(link, messageId);
    if (status.state === "ended" && status.answer) return settle(status.answer, status.error);
    if (status.state === "ended" || closed) {
      const entries = status.state === "queued" ? [] : await readTurn(link, { ...status, messageId }, signal);
      return settle(answerOf(entries), status.state === "ended" ? lastOf(entries, "turn_end")?.error : TERMINATED);
    }
    await watcher.wait(watcher.milestones, seen, signal);
  }
}

export function noSuchTurn({ workflowId }: Link, messageId: string): ConversationError {
  const message = `${workflowId} has no message ${JSON.stringify(messageId)} among its last ${COUNTS.recentMessages}.`;
  return new ConversationError("not_found", `${message} Send it, or read older turns with transcript().`, {
    messageId,
  });
}

function settle(answer: Answer, error: TurnFailure | undefined): Answer {
  if (error) throw new TurnError(error, answer);
  return answer;
}

/** A query would make a worker replay the closed run. Its result needs no worker. */
async function lastTurn(
  { session, workflowId }: Link,
  messageId: string,
  signal: AbortSignal,
): Promise<TurnStatus | undefined> {
  const handle = session.temporal.workflow.getHandle(workflowId);
  const { last } = (await patiently(signal, () => rpc(session, signal, () => handle.result()))) as WorkflowResult;
  return last?.messageId === messageId ? last : undefined;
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
