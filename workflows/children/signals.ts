import { CancellationScope, getExternalWorkflowHandle, patched, sleep } from "@temporalio/workflow";
import type { Signals } from "../../core/wire/conversation.ts";
import { stopTurn } from "../inbox/stop-turn.ts";
import type { Conversation, ConversationView } from "../state.ts";

/**
 * Sends to a parent or a child, in order, and ahead of any rollover or end. A workflow that has closed needs to hear
 * nothing, so a failure only calls `onGone`.
 */
export function post(conversation: Conversation, send: () => Promise<void>, onGone = (): void => {}): void {
  const release = conversation.gate.holdForSend();
  conversation.outbox = conversation.outbox
    .then(() => CancellationScope.nonCancellable(send))
    .catch(onGone)
    .then(release);
}

/** Calls `onGone` if that workflow has closed. */
export function ping(conversation: Conversation, workflowId: string, onGone: () => void): void {
  post(conversation, () => signalTo(workflowId, "ping", {}), onGone);
}

/** Holds back whatever is posted from now on, until `started` resolves. */
export function postAfter(conversation: Conversation, started: Promise<void>): void {
  conversation.outbox = conversation.outbox.then(() => started);
}

export function tellParent<Name extends keyof Signals>(
  conversation: Conversation,
  name: Name,
  input: Signals[Name],
): void {
  const { parent } = conversation.state;
  if (parent) post(conversation, () => signalTo(parent.workflowId, name, input));
}

/** By workflow id alone, so that it reaches whichever run is the newest. */
export function signalTo<Name extends keyof Signals>(
  workflowId: string,
  name: Name,
  input: Signals[Name],
): Promise<void> {
  return getExternalWorkflowHandle(workflowId).signal(name, input);
}

const CHECK_MS = { first: 5000, longest: 3_600_000 };

/** The conversations that a sub-agent works for, from its parent to the top. */
export function parentsOf({ state: { parent } }: ConversationView): string[] {
  return parent ? [...new Set([parent.workflowId, ...(parent.between ?? []), parent.root])] : [];
}

/**
 * A sub-agent's requests are answered at the top, so one whose parent was terminated would wait where no list shows it.
 * Temporal does not tell it, so this pings the parents until the function returned is called, and stops the turn if
 * one is gone.
 */
export function watchParents(conversation: Conversation): () => void {
  const parents = parentsOf(conversation);
  if (parents.length === 0 || !patched("watch-parents")) return () => {};
  const watch = async (): Promise<never> => {
    for (let ms = CHECK_MS.first; ; ms = Math.min(ms * 2, CHECK_MS.longest)) {
      await sleep(ms, { summary: "checks that its parent is still there" });
      for (const workflowId of parents) ping(conversation, workflowId, () => stopTurn(conversation));
    }
  };
  const scope = new CancellationScope();
  scope.run(watch).catch(() => {});
  return () => scope.cancel();
}
