import { addUsage, NO_USAGE, type Usage } from "../../../core/journal/usage.ts";
import type { Wakeup } from "../../../core/wire/wakeup.ts";
import type { EventOf, GatewayEvent } from "../../schemas.ts";
import { type Call, type CallEvent, callAfter, matcherOf, openRequestsOf } from "./call.ts";
import { filesOf, type SharedFile } from "./files.ts";

/** All that the page knows of one conversation. Parts that an event does not touch keep their identity. */
export interface Thread {
  turns: readonly Turn[];
  /** The ids of turns that were replaced. Their calls may still report. */
  replaced?: readonly string[];
  /** Counts the events that may have changed which wake-ups are set. */
  wakeupEvents: number;
  /** The wake-ups that were set in the loaded turns, whether or not they still are. */
  wakeups: readonly Wakeup[];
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
  /** Its message was taken back before any model saw it. */
  isWithdrawn?: true | undefined;
  /** It waits for its model's quota. */
  isQueued?: boolean;
  /** The model's last failure, until it answers or the turn ends. */
  outage?: Extract<GatewayEvent, { type: "model_retrying" }> | undefined;
  end?: Extract<GatewayEvent, { type: "turn_ended" }> | undefined;
  /** The sum of its ends, of which a retried turn has several. */
  usage?: Usage;
}

export type Part = Message | { kind: "note"; text: string; isWarning?: true } | Handoff | Undo | Reply | Call;

export interface Message {
  kind: "message";
  id: string;
  text: string;
  attachments: SharedFile[];
}

export type Handoff = { kind: "handoff" } & Pick<EventOf<"handed_off">, "from" | "to" | "cause">;

/** A call was undone or, with `reason`, was not. */
export type Undo = { kind: "undo"; reason?: string } & Pick<EventOf<"call_undone">, "callId" | "tool" | "input">;

export interface Reply {
  kind: "reply";
  text: string;
  reasoning: string;
  /** The turn was stopped while the model wrote it. */
  cut?: true | undefined;
}

export const EMPTY_THREAD: Thread = { turns: [], wakeupEvents: 0, wakeups: [] };

const NO_REPLY: Reply = { kind: "reply", text: "", reasoning: "" };

/** A turn that waits for its model no longer. */
const ANSWERED = { draft: undefined, outage: undefined, isQueued: false };

/** Takes a batch, so that a long transcript copies the list of turns once. */
export function threadAfter(thread: Thread, events: readonly GatewayEvent[]): Thread {
  const turns = [...thread.turns];
  let { cursor, at, wakeupEvents, wakeups, replaced = [] } = thread;
  for (const event of events) {
    if ("cursor" in event) ({ cursor, at } = event);
    if ("wakeup" in event || "automatic" in event) wakeupEvents += 1;
    if (event.type === "wakeup_set") wakeups = [...wakeups, event.wakeup];
    if (event.type === "turns_replaced") replaced = [...replaced, ...dropFrom(turns, event.messageId)];
    if (event.type === "turns_replaced" || replaced.includes(event.turn)) continue;
    const ofTurn = (): number => turns.findLastIndex(({ id }) => id === event.turn);
    const change = (index: number, after: (turn: Turn) => Turn): void => {
      const turn = turns[index] ?? { id: event.turn, parts: [], isRunning: false };
      const next = after(turn);
      if (next !== turn) turns[index < 0 ? turns.length : index] = next;
    };
    const isCall = matcherOf(event);
    if (isCall) {
      // A call in the background reports during later turns, but its card stays where it began.
      const index = turns.findLastIndex(({ parts }) => parts.some(isCall));
      change(index < 0 ? ofTurn() : index, (turn) => withCall(turn, event as CallEvent, isCall));
    }
    change(ofTurn(), (turn) => turnAfter(turn, event, wakeups));
  }
  return { turns, replaced, wakeupEvents, wakeups, cursor, at };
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
  for (const { parts } of turns)
    for (const part of parts) if (part.kind === "message") return part.text.slice(0, 200) || part.attachments[0]?.name;
  return undefined;
}

/** The turn that can be retried or answered again: the last, if it has ended. */
export function lastEndedIn({ turns }: Thread): Turn | undefined {
  // What an earlier turn's call reports, while that turn is not loaded, is no turn of its own.
  const last = turns.findLast(({ isWithdrawn, isRunning, end }) => !isWithdrawn && (isRunning || end));
  return last?.end && last;
}

/** The id of the user's first message after that turn. */
export function messageAfter({ turns }: Thread, turn: string): string | undefined {
  const later = turns.slice(turns.findIndex(({ id }) => id === turn) + 1).filter(({ isWithdrawn }) => !isWithdrawn);
  return later.flatMap(({ parts }) => parts).find((part) => part.kind === "message")?.id;
}

/** The agent that has the conversation as each turn begins, and after the last. `known` had it when it was loaded. */
export function speakersOf({ turns }: Thread, known: string): string[] {
  const handoffs = turns.map(({ parts }) => parts.filter((part) => part.kind === "handoff"));
  const [first] = handoffs.flat();
  // An edit hands the conversation back to the agent that had it before the turns which it replaced.
  let speaker = first ? (first.cause === "edit" ? first.to : first.from) : known;
  const speakers = [speaker];
  for (const own of handoffs) {
    speaker = own.at(-1)?.to ?? speaker;
    speakers.push(speaker);
  }
  return speakers;
}

type RunningCall = { callId: string; tool: string };

/** The calls that run in the background now. `listed` were running when it was loaded, perhaps in earlier turns. */
export function backgroundCallsOf(
  { turns, replaced = [] }: Thread,
  listed: readonly (RunningCall & { turn: string })[],
): RunningCall[] {
  const calls = turns.flatMap(callsOf);
  const earlier = listed.filter(({ callId, turn }) => {
    const call = calls.find(({ id }) => id === callId);
    // A call's progress may have given it a card, with no word of how it runs.
    const isUntold = !call || (call.status === "running" && !call.isInBackground && call.input === undefined);
    return isUntold && !replaced.includes(turn);
  });
  const shown = calls.filter(({ status, isInBackground }) => status === "running" && isInBackground);
  return [...earlier, ...shown.map(({ id, tool }) => ({ callId: id, tool }))];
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

function turnAfter(turn: Turn, event: GatewayEvent, wakeups: Thread["wakeups"]): Turn {
  const add = (part: Part): Turn => ({ ...turn, parts: [...turn.parts, part] });
  const draft = turn.draft ?? NO_REPLY;
  switch (event.type) {
    case "turn_started":
    case "turn_steered": {
      const [{ messageId: id, text }, attachments] = [event, filesOf(event)];
      // A wake-up's own text is worded for the model.
      const wakeup = wakeups.find((each) => each.id === id);
      const note: Part = { kind: "note", text: wakeup ? `Wake-up: ${wakeup.message}` : text };
      const part: Part = "automatic" in event ? note : { kind: "message", id, text, attachments };
      return "withdrawn" in event ? { ...add(part), isWithdrawn: true } : { ...add(part), isRunning: true };
    }
    case "text_delta":
      return { ...turn, isRunning: true, draft: { ...draft, text: draft.text + event.text } };
    case "reasoning_delta":
      return { ...turn, isRunning: true, draft: { ...draft, reasoning: draft.reasoning + event.text } };
    case "text_reset":
      return turn.draft ? { ...turn, draft: undefined } : turn;
    case "model_replied": {
      const { text, reasoning, cut } = event;
      return { ...add({ ...draft, text, reasoning, cut }), ...ANSWERED, isRunning: true };
    }
    case "model_queued":
      return { ...turn, isQueued: true };
    case "model_retrying":
      return { ...turn, outage: event, isRunning: true };
    case "turn_retried":
      return { ...turn, end: undefined, isRunning: true };
    case "turn_ended": {
      const usage = addUsage(turn.usage ?? NO_USAGE, event.usage);
      return { ...turn, ...ANSWERED, isRunning: false, end: event, usage };
    }
    case "handed_off":
      return add({ kind: "handoff", from: event.from, to: event.to, cause: event.cause });
    case "call_undone":
    case "call_not_undone": {
      const { callId, tool, input } = event;
      const undo: Undo = { kind: "undo", callId, tool, input, reason: "reason" in event ? event.reason : undefined };
      // A call that was not undone at first may be undone after all.
      const isOutdated = (part: Part): boolean =>
        part.kind === "undo" && part.reason !== undefined && undoKeyOf(part) === undoKeyOf(undo);
      return { ...turn, parts: [...turn.parts.filter((part) => !isOutdated(part)), undo] };
    }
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

function undoKeyOf({ callId, tool, input }: Undo): string {
  return JSON.stringify([callId, tool, input]);
}

function withCall(turn: Turn, event: CallEvent, isCall: (part: Part) => part is Call): Turn {
  const before = turn.parts.find(isCall);
  const after = callAfter(before, event);
  if (!after || after === before) return turn;
  const parts = before ? turn.parts.map((part) => (part === before ? after : part)) : [...turn.parts, after];
  return { ...turn, parts };
}
