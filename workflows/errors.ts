import { ApplicationFailure, workflowInfo } from "@temporalio/workflow";
import type { ConversationErrorCode, NOT_YET, RefusalCode } from "../core/base/errors.ts";
import { COUNTS, SIZES } from "../core/base/sizes.ts";
import { clip, formatBytes } from "../core/base/text.ts";
import type { TurnErrorReason, TurnFailure } from "../core/journal/turn-error.ts";
import { FORMAT_VERSION } from "../core/wire/conversation.ts";

/** Far above any rollover, and well under the 51,200 events and 50 MB at which Temporal terminates a run. */
const FULL = { events: 20_000, bytes: 24 * 1024 * 1024 };

export const CANCELLED: TurnFailure = { reason: "cancelled", message: "The turn was cancelled." };

/** Ends the running turn without an answer. */
export class TurnStop extends Error {
  readonly failure: TurnFailure;

  constructor(reason: TurnErrorReason, message: string, extra: Pick<TurnFailure, "rejected"> = {}) {
    super(message);
    this.failure = { reason, message: clip(message, 2000), ...extra };
  }
}

/** A plain error fails only the workflow task, so a workflow in a newer format waits for a newer worker. */
export function requireFormat(version: number, newest = FORMAT_VERSION): void {
  if (version !== FORMAT_VERSION && version !== newest) throw new Error(`For format ${version}, upgrade Outlast.`);
}

/** Rejects an update. The client turns it into a ConversationError with this code. */
export function refusal(code: ConversationErrorCode | typeof NOT_YET, message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, code);
}

/** Fails the workflow of a run that has no answer. Its stack would show only the bundle. */
export function runFailure(
  { reason, message }: { reason: string; message: string },
  detail: object,
): ApplicationFailure {
  return Object.assign(ApplicationFailure.nonRetryable(message, reason, detail), { stack: "" });
}

export function refusalText(code: RefusalCode): string {
  const name = workflowInfo().workflowId;
  const size = formatBytes(SIZES.message);
  switch (code) {
    case "invalid_input":
      return `A message is { id, text, actor: { id } }, in at most ${size}.`;
    case "wrong_actor":
      return `${name} belongs to another actor. Send as that actor, or use a new conversation id.`;
    case "conflict":
      return `${name} already has a message with that id, and with other text or files. Give a new message a new id.`;
    case "ended":
      return `${name} has ended and takes no more messages. Use a new conversation id.`;
    case "not_found":
      return `${name} has no such message to replace, or it has left with an earlier one. Take an id from transcript().`;
    case "importing":
      return `${name} has only a part of its import or fork. Make that call again to finish it, or delete ${name}.`;
    case "inbox_full":
      return historyIsFull()
        ? `${name} took too many messages in one step. Send again after it.`
        : `The inbox of ${name} is full (${COUNTS.inbox} messages or ${size}). Send again once a turn has ended.`;
  }
}

/** A run cannot roll over while a call runs, so messages that are sent and cancelled without end must be stopped. */
export function historyIsFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > FULL.events || historySize > FULL.bytes;
}
