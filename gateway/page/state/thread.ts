import { isRetryable } from "../../../core/journal/turn-error.ts";
import { addUsage, NO_USAGE, type Usage } from "../../../core/journal/usage.ts";
import type { AttachmentInfo } from "../../../core/views/events.ts";
import type { GatewayEvent } from "../../schemas.ts";
import { type Call, type CallEvent, callAfter, matcherOf, openRequestsOf } from "./call.ts";

/** All that the page knows of one conversation. Parts that an event does not touch keep their identity. */
export interface Thread {
  turns: readonly Turn[];
  /** The ids of turns that were replaced. Their calls may still report. */
  replaced?: readonly string[];
  /** Of the last durable event. */
  cursor?: string | undefined;
  at?: string | undefined;
}

export interface Turn {
  id: string;
  parts: readonly Part[];
  /** The reply that is being written. */
  draft?: Reply | undefined;
  isRunning: boolean;
  /** The model's last failure, until it answers or the turn ends. */
  outage?: Extract<GatewayEvent, { type: "model_retrying" }> | undefined;
  end?: Extract<GatewayEvent, { type: "turn_ended" }> | undefined;
  /** The sum of its ends, of which a retried turn has several. */
  usage?: Usage;
}

export type Part =
  | { kind: "message"; id: string; text: string; attachments: AttachmentInfo[] }
  | { kind: "note"; text: string; isWarning?: true }
  | Reply
  | Call;

export interface Reply {
  kind: "reply";
  text: string;
  reasoning: string;
  /** The turn was stopped while the model wrote it. */
  cut?: true | undefined;
}

export const EMPTY_THREAD: Thread = { turns: [] };

const NO_REPLY: Reply = { kind: "reply", text: "", reasoning: "" };

/** Takes a batch, so that a long transcript copies the list of turns once. */
export function threadAfter(thread: Thread, events: readonly GatewayEvent[]): Thread {
  const turns = [...thread.turns];
  let { cursor, at, replaced = [] } = thread;
  for (const event of events) {
    if ("cursor" in event) ({ cursor, at } = event);
    if (event.type === "turns_replaced") replaced = [...replaced, ...dropFrom(turns, event.messageId)];
    if (event.type === "turns_replaced" || replaced.includes(event.turn)) continue;
    // A call in the background reports during later turns, but its card stays where it began.
    const isCall = matcherOf(event);
    let index = isCall ? turns.findLastIndex(({ parts }) => parts.some(isCall)) : -1;
    if (index < 0) index = turns.findLastIndex(({ id }) => id === event.turn);
    const turn = turns[index] ?? { id: event.turn, parts: [], isRunning: false };
    const next = isCall ? withCall(turn, event as CallEvent, isCall) : turnAfter(turn, event);
    if (next !== turn) turns[index < 0 ? turns.length : index] = next;
  }
  return { turns, replaced, cursor, at };
}

/** Removes a message and all after it, and returns the ids of the turns that are gone. */
function dropFrom(turns: Turn[], messageId: string): string[] {
  const isMessage = (part: Part): boolean => part.kind === "message" && part.id === messageId;
  const index = turns.findLastIndex(({ parts }) => parts.some(isMessage));
  const turn = turns[index];
  if (!turn) return [];
  // A message that steered a turn leaves the start of that turn standing.
  const kept = turn.id === messageId ? [] : [{ ...turn, parts: turn.parts.slice(0, turn.parts.findIndex(isMessage)) }];
  return turns
    .splice(index, Infinity, ...kept)
    .slice(kept.length)
    .map(({ id }) => id);
}

/** The start of the first message that is kept. */
export function titleOf({ turns }: Thread): string | undefined {
  for (const { parts } of turns) for (const part of parts) if (part.kind === "message") return part.text.slice(0, 200);
  return undefined;
}

/** The turn that has failed and can go on. A later one that was stopped with nothing to show may have been withdrawn. */
export function retryableIn({ turns }: Thread): Turn | undefined {
  const last = turns.findLast(({ end, parts }) => end?.error?.reason !== "cancelled" || parts.length > 1);
  return last?.end?.error && isRetryable(last.end.error.reason) ? last : undefined;
}

export function callsOf(turn: Turn): Call[] {
  return turn.parts.filter((part) => part.kind === "call");
}

/** How many of a turn's requests are open. */
export function waitingIn({ parts }: Turn): number {
  return parts.reduce((sum, part) => sum + (part.kind === "call" ? openRequestsOf(part).length : 0), 0);
}

export function hasMessage({ turns }: Thread, messageId: string): boolean {
  return (
    turns.findLastIndex(({ parts }) => parts.some((part) => part.kind === "message" && part.id === messageId)) >= 0
  );
}

function turnAfter(turn: Turn, event: GatewayEvent): Turn {
  const add = (part: Part): Turn => ({ ...turn, parts: [...turn.parts, part] });
  const draft = turn.draft ?? NO_REPLY;
  switch (event.type) {
    case "turn_started":
    case "turn_steered": {
      const { messageId: id, text, attachments } = event;
      const part: Part = "automatic" in event ? { kind: "note", text } : { kind: "message", id, text, attachments };
      return { ...add(part), isRunning: true };
    }
    case "text_delta":
      return { ...turn, isRunning: true, draft: { ...draft, text: draft.text + event.text } };
    case "reasoning_delta":
      return { ...turn, isRunning: true, draft: { ...draft, reasoning: draft.reasoning + event.text } };
    case "text_reset":
      return turn.draft ? { ...turn, draft: undefined } : turn;
    case "model_replied": {
      const { text, reasoning, cut } = event;
      return { ...add({ ...draft, text, reasoning, cut }), draft: undefined, outage: undefined, isRunning: true };
    }
    case "model_retrying":
      return { ...turn, outage: event, isRunning: true };
    case "turn_retried":
      return { ...turn, end: undefined, isRunning: true };
    case "turn_ended": {
      const usage = addUsage(turn.usage ?? NO_USAGE, event.usage);
      return { ...turn, draft: undefined, outage: undefined, isRunning: false, end: event, usage };
    }
    case "handed_off":
      return add({ kind: "note", text: `${event.to} takes over from ${event.from}.` });
    case "warning":
      return add({ kind: "note", text: event.message, isWarning: true });
    case "compacted": {
      const what = event.method === "summarize" ? "has only a summary of" : "no longer sees";
      return add({ kind: "note", text: `From here on, the agent ${what} the oldest messages.` });
    }
    case "gap":
      return add({ kind: "note", text: "Earlier messages are no longer kept." });
    default:
      return turn;
  }
}

function withCall(turn: Turn, event: CallEvent, isCall: (part: Part) => part is Call): Turn {
  const before = turn.parts.find(isCall);
  const after = callAfter(before, event);
  if (!after || after === before) return turn;
  const parts = before ? turn.parts.map((part) => (part === before ? after : part)) : [...turn.parts, after];
  return { ...turn, parts };
}
