import { type Json, withoutUndefined } from "../base/json.ts";
import {
  callsOf,
  type Entry,
  type Handoff,
  type HookCallReport,
  type InScript,
  type ModelRetry,
  retryTimeOf,
  textOf,
} from "../journal/entries.ts";
import type { CallError, FailedAttempt, Outcome } from "../journal/outcome.ts";
import type { Decision, Request } from "../journal/request.ts";
import type { TurnErrorReason } from "../journal/turn-error.ts";
import type { NotUndoneCall, UndoneCall } from "../journal/undo.ts";
import type { Usage } from "../journal/usage.ts";
import type { Wakeup } from "../wire/wakeup.ts";

/** Later releases may add event types. `turn` is the id of the message that started the turn. */
export type ConversationEvent = DurableEvent | LiveEvent;

/** An event that the journal holds. Pass its `cursor` as `after` to go on from it. */
export type DurableEvent = EventBody & { turn: string; cursor: string; at: string };

/** An event that no history holds, so it has no cursor. */
export type LiveEvent = { turn: string; cursor?: undefined } & (
  | { type: "text_delta"; step: number; text: string }
  | { type: "reasoning_delta"; step: number; text: string }
  /** Discard the text and reasoning that were streamed since the last `model_replied`. */
  | { type: "text_reset"; step: number }
  | { type: "call_progress"; callId: string; tool: string; text: string }
  /** `attempt` has failed, and another follows. */
  | ({ type: "call_retrying"; callId: string; tool: string } & FailedAttempt)
);

export interface AttachmentInfo {
  name: string;
  mediaType: string;
  bytes: number;
}

type EventBody =
  | {
      type: "turn_started" | "turn_steered";
      messageId: string;
      text: string;
      attachments: AttachmentInfo[];
      /** When the conversation took the message, in ISO 8601. It may have queued since. */
      sentAt?: string;
      /** Outlast wrote the text, since a wake-up or a background call's result started the turn. */
      automatic?: true;
      /** The id of the question that the message answered. */
      answers?: string;
      /** The message was taken back before any model saw it. Its `turn_ended` comes next. */
      withdrawn?: true;
    }
  | ({ type: "handed_off" } & Handoff)
  | {
      type: "model_replied";
      step: number;
      model: string;
      text: string;
      reasoning: string;
      usage: Usage;
      /** The turn was stopped in mid-reply, and this is what the model had written. */
      cut?: true;
    }
  /** An attempt has failed, and `nextModel` is asked at `retryAt`, in ISO 8601. */
  | ({ type: "model_retrying"; retryAt: string } & ModelRetry)
  /** The turn waits for its model's quota. It comes once, though later steps may wait too. */
  | { type: "model_queued"; step: number }
  | ({ type: "call_started"; callId: string; tool: string; input: Json } & InScript)
  /** The turn goes on without the call. Its `call_finished` comes later, perhaps in another turn. */
  | { type: "call_backgrounded"; callId: string; tool: string }
  /** A call that finished as `unknown` finishes once more, as `error`, if it turns out to have failed. */
  | ({ type: "call_finished"; callId: string; tool: string } & InScript & CallReport)
  /** A call that was given up as `unknown` has succeeded. If it has not finished yet, it then does so as `ok`. */
  | { type: "call_resolved"; callId: string; tool: string; result: Json; attachments?: AttachmentInfo[] }
  | ({ type: "call_undone" } & UndoneCall)
  /** A `call_undone` follows if it is undone after all. */
  | ({ type: "call_not_undone" } & NotUndoneCall)
  | { type: "wakeup_set" | "wakeup_cancelled"; wakeup: Wakeup }
  | ({ type: "hook_called" } & HookCallReport)
  /** Something went wrong that the turn can do without, such as an MCP server that is down. */
  | { type: "warning"; message: string }
  | { type: "request_opened"; request: Request }
  | ({ type: "request_answered" } & Decision)
  | { type: "compacted"; method: "summarize" | "window"; summary?: string }
  /** `messageId` and all that followed it have left the conversation. `turn` is the message that takes their place. */
  | { type: "turns_replaced"; messageId: string }
  /** A turn that had failed goes on, and will end once more. */
  | { type: "turn_retried" }
  /** After a retry, `steps` and `usage` count from the retry, so the sum over all these events is the total. */
  | { type: "turn_ended"; steps: number; usage: Usage; error?: { reason: TurnErrorReason; message: string } }
  /** Entries are missing here: their run has passed Temporal's retention, and no storage kept them. */
  | { type: "gap"; entries: number };

export interface CallReport
  extends Pick<Outcome, "status" | "result" | "input" | "mends" | "failures" | "cached" | "fallback"> {
  error?: CallError;
  attachments: AttachmentInfo[];
}

/** The `index`th event of entry `seq`. */
export interface Cursor {
  seq: number;
  index: number;
  /** The start of the entry's hash, which tells it from an entry that takes its place after a reset. 0.1.0 gave none. */
  hash?: string | undefined;
}

const CURSOR = /^1\.(\d{1,15})\.(\d{1,4})(?:\.([0-9a-f]{8}))?$/;

export function parseCursor(text: string): Cursor | undefined {
  const [, seq, index, hash] = CURSOR.exec(text) ?? [];
  return seq === undefined ? undefined : { seq: Number(seq), index: Number(index), hash };
}

export function formatCursor({ seq, index, hash }: Cursor): string {
  return `1.${seq}.${index}${hash ? `.${hash.slice(0, 8)}` : ""}`;
}

/** A message may be withdrawn in the middle of another's turn, so it does not count. */
export function startsTurn(event: DurableEvent): boolean {
  return event.type === "turn_started" && !event.withdrawn;
}

export function eventsOf(entry: Entry): DurableEvent[] {
  if (entry.origin === "restore") return [];
  return bodiesOf(entry).map((body, index) => ({
    ...body,
    turn: entry.turn,
    cursor: formatCursor({ seq: entry.seq, index, hash: entry.hash }),
    at: new Date(entry.at).toISOString(),
  }));
}

function bodiesOf(entry: Entry): EventBody[] {
  switch (entry.type) {
    case "message": {
      const type = entry.role === "steer" ? "turn_steered" : "turn_started";
      const { id: messageId, text, attachments, ours } = entry;
      const withdrawn = entry.role === "withdrawn" || undefined;
      const marks = withoutUndefined({ automatic: ours, answers: entry.answers?.requestId, withdrawn });
      const sentAt = new Date(entry.sentAt).toISOString();
      return [{ type, messageId, text, attachments: infoOf(attachments), sentAt, ...marks }];
    }
    case "handoff": {
      const { from, to, cause, reason } = entry;
      return [{ type: "handed_off", from, to, cause, ...withoutUndefined({ reason }) }];
    }
    case "reply": {
      const { step, model, usage } = entry;
      const said = { text: textOf(entry), reasoning: textOf(entry, "reasoning") };
      return [
        { type: "model_replied", step, model, ...said, usage, ...(entry.stop === "cut" && { cut: true }) },
        ...callsOf(entry).map(({ id, tool, input }) => ({ type: "call_started" as const, callId: id, tool, input })),
      ];
    }
    case "script_call": {
      const { id: callId, tool, input } = entry.call;
      return [{ type: "call_started", callId, tool, input, parentCallId: entry.parentCallId }];
    }
    case "model_queued":
      return [{ type: "model_queued", step: entry.step }];
    case "model_retry": {
      const { step, model, attempt, error, usage, nextModel } = entry;
      const retryAt = retryTimeOf(entry);
      return [{ type: "model_retrying", step, model, attempt, error, ...(usage && { usage }), nextModel, retryAt }];
    }
    case "outcome":
    case "result": {
      const { callId, tool, status, result, error, input, mends, failures, cached, fallback } = entry;
      if (status === "running") return [{ type: "call_backgrounded", callId, tool }];
      const parentCallId = entry.type === "outcome" ? entry.parentCallId : undefined;
      const report = withoutUndefined({ parentCallId, result, error, input, mends, failures, cached, fallback });
      return [{ type: "call_finished", callId, tool, status, ...report, attachments: infoOf(entry.attachments) }];
    }
    case "late_outcome": {
      const { callId, tool, result, error, decision, takenBack } = entry;
      if (takenBack) return [];
      const answered = decision ? [{ type: "request_answered" as const, ...decision }] : [];
      if (entry.known) return answered;
      const files = entry.attachments?.length ? { attachments: infoOf(entry.attachments) } : {};
      return [
        ...answered,
        error
          ? { type: "call_finished", callId, tool, status: "error", error, attachments: [] }
          : { type: "call_resolved", callId, tool, result, ...files },
      ];
    }
    case "hook_call": {
      const { hook, callId, tool, input, status, error } = entry;
      return [{ type: "hook_called", hook, callId, tool, input, status, ...withoutUndefined({ error }) }];
    }
    case "undo": {
      const { callId, tool, input, reason } = entry;
      const call = { callId, tool, ...withoutUndefined({ input }) };
      return [reason ? { type: "call_not_undone", ...call, reason } : { type: "call_undone", ...call }];
    }
    case "wakeup":
      return [{ type: `wakeup_${entry.change}`, wakeup: entry.wakeup }];
    case "warning":
      return [{ type: "warning", message: entry.message }];
    case "request":
      return [{ type: "request_opened", request: entry.request }];
    case "decision":
      return [{ type: "request_answered", ...entry.decision }];
    case "compaction":
      return [{ type: "compacted", method: entry.method, ...withoutUndefined({ summary: entry.summary }) }];
    case "rewind":
      return [{ type: "turns_replaced", messageId: entry.messageId }];
    case "turn_retry":
      return [{ type: "turn_retried" }];
    case "turn_end": {
      const error = entry.error && { reason: entry.error.reason, message: entry.error.message };
      return [{ type: "turn_ended", steps: entry.steps, usage: entry.usage, ...withoutUndefined({ error }) }];
    }
    default:
      return [];
  }
}

export function infoOf(attachments: readonly AttachmentInfo[] = []): AttachmentInfo[] {
  return attachments.map(({ name, mediaType, bytes }) => ({ name, mediaType, bytes }));
}
