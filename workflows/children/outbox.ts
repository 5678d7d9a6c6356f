import { CancellationScope, getExternalWorkflowHandle } from "@temporalio/workflow";
import type { Signals } from "../../core/wire/conversation.ts";
import type { Conversation } from "../state.ts";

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
