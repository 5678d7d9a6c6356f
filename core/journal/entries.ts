import type { Json, JsonObject } from "../base/json.ts";
import type { StoredAttachment } from "../define/attachment.ts";
import type { HookName } from "../define/hooks.ts";
import type { Generation, ReasoningPart, TextPart } from "../define/model.ts";
import type { ScheduledRun } from "../define/schedule.ts";
import type { HolderRef } from "../wire/effect.ts";
import type { Paused } from "../wire/paused.ts";
import type { ScriptCall } from "../wire/script.ts";
import type { Wakeup, WakeWish } from "../wire/wakeup.ts";
import type { Outcome } from "./outcome.ts";
import type { Decision, Request } from "./request.ts";
import type { AgentSpec } from "./spec.ts";
import type { TurnFailure } from "./turn-error.ts";
import type { UndoEntry } from "./undo.ts";
import { addUsage, type Usage } from "./usage.ts";

/** A place in a journal. The hash covers all entries up to it, so equal positions mean equal pasts. */
export interface Position {
  seq: number;
  hash: string;
}

export const START: Position = { seq: 0, hash: "" };

/** `turn` is the id of the message that started the turn, and `at` is in epoch milliseconds. */
export type Entry = EntryBody & Position & { turn: string; at: number; origin?: Origin };

/**
 * Marks an entry that did not happen here and now, so that it is neither audited nor counted. `restore` is a copy of an
 * earlier entry, which an edit has brought back into the context. Only the model sees that.
 */
export type Origin = "import" | "fork" | "restore";

export type CopiedEntry = EntryBody & { turn: string; at: number; origin: Origin };

export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;

export type EntryBody =
  /** Written only when the agent differs from the last one written. */
  | { type: "agent"; spec: AgentSpec }
  | {
      type: "message";
      /** A `withdrawn` message was cancelled while it queued. No model sees it. */
      role: "request" | "steer" | "withdrawn";
      id: string;
      text: string;
      /** Outlast wrote it, to start a turn for a result. */
      ours?: true;
      attachments?: StoredAttachment[];
      sentAt: number;
      timeZone: string;
      schedule?: ScheduledRun;
      /** Set if it replaced a message: the place in the journal that it took. */
      replaces?: { from: number };
      /** Set if its turn's idempotency keys are not made from this conversation and that turn's id. */
      keys?: KeySource;
      /** Set if it answered a question. */
      answers?: { requestId: string; question: string };
    }
  /** `readTools` are those of `from`'s tools that have no effect, by which its calls are judged from then on. */
  | ({ type: "handoff"; readTools: string[] } & Handoff)
  /** Tells the model the time again, after a long wait. */
  | { type: "time"; timeZone: string }
  /** Outlast's own words to the model. */
  | { type: "notice"; text: string }
  /** What `beforeTurn` returned, when that differs from the last. Empty if it stopped returning any. */
  | { type: "notes"; text: string }
  /** The model sees neither of these two. */
  | ({ type: "hook_call"; mended?: Json } & HookCallReport & Pick<Outcome, "attempts" | "cached" | "fallback">)
  | { type: "warning"; message: string; leavesOut?: Suspect }
  /** `read` is the last entry that the model was given, and `ms` the time to its reply, failed attempts included. */
  | ({ type: "reply"; step: number; read: number; ms: number } & Reply)
  /** `ms` is the wait before the next attempt. The model does not see it. */
  | ({ type: "model_retry"; ms: number } & ModelRetry)
  /** The turn has begun to wait for its model's quota. It is written once in a turn, and the model does not see it. */
  | { type: "model_queued"; step: number }
  /** The model sees neither a script's call nor its outcome. */
  | ({ type: "script_call"; parentCallId: string } & ScriptCall)
  | ({ type: "script_cut" } & ScriptCut)
  | ({ type: "outcome"; callId: string; tool: string } & InScript & Outcome)
  /** How a call ended whose outcome was `running`. */
  | ({ type: "result"; callId: string; tool: string } & Outcome)
  /**
   * With `takenBack`, a reset has removed its call from the journal, so neither followers nor the model hear of it.
   * With `known`, the call's own outcome has said the same, and only the decision is news.
   */
  | ({ type: "late_outcome"; takenBack?: true; known?: true } & LateOutcome)
  | ({ type: "request"; request: Request } & RequestDetails)
  | { type: "decision"; decision: Decision; nonce?: string }
  /** `done` lists the calls with an effect that its own turn had made in what is cut. `deeds` has the notes in that. */
  | ({ type: "compaction"; method: "summarize" | "window"; summary?: string; done?: string[]; deeds?: Deeds } & Cut)
  /** Its turn's message replaces earlier turns. */
  | ({ type: "rewind" } & Rewind)
  /** Tells the model what was done in turns that were replaced, or that a fork left behind. */
  | { type: "deeds"; deeds: Deeds }
  | ({ type: "undo" } & UndoEntry)
  /** The model does not see it. */
  | { type: "wakeup"; change: "set" | "cancelled"; wakeup: Wakeup }
  /** A turn that had failed goes on, and will end once more. */
  | { type: "turn_retry" }
  /** After a retry, `steps` and `usage` count from there, and `earlier` has what came before. */
  | ({ type: "turn_end"; error?: TurnFailure; withdrawn?: true; earlier?: TurnTotals } & TurnTotals);

export interface InScript {
  /** Set if a script made the call: the id of the `codeTool` call that runs that script. */
  parentCallId?: string;
}

/** What requests leave out from here on, since the provider may have refused it. */
export type Suspect = "unread" | "files";

/** Another agent has the conversation from here on. */
export interface Handoff {
  from: string;
  to: string;
  /** A `call` to a handoff tool, an `edit` of a message from before a handoff, or a deploy that `removed` the agent. */
  cause: "call" | "edit" | "removed";
  /** The model's own words. */
  reason?: string | undefined;
}

export interface TurnTotals {
  steps: number;
  usage: Usage;
}

/** What became of a `once` call whose outcome had been given up as unknown. With `error`, there is no result. */
export interface LateOutcome extends Pick<Outcome, "undo" | "error" | "note" | "whole" | "cut" | "attachments"> {
  callId: string;
  tool: string;
  result: Json;
  /** The request under which operators saw the call. */
  requestId?: string;
  /** Set if an operator settled it, and not the tool itself. Its result is the one above. */
  decision?: Omit<Decision, "result">;
}

/** What the workflow keeps with a request, to go on from it. */
export interface RequestDetails {
  /** The repairs that were made to the proposed arguments. */
  mends?: string[];
  /** For an approval: what the model is to be told of the repairs, beside the outcome. */
  note?: string;
  /** For an approval: the holders of the same effect that may have had it, and that the call may now repeat. */
  repeats?: string[];
  /** For an unknown outcome, an outside result or a paused call: the call's own entry in its claim. */
  holds?: HolderRef;
  /** For an elicitation: its key within its call, and how many that call had opened before it. */
  asks?: { key: string; index: number };
  /** For the first elicitation of a round: where the call goes on from. */
  paused?: Paused;
  /** For an unknown outcome: the wake-ups that the call asked for. */
  wishes?: WakeWish[];
}

export interface HookCallReport extends Pick<Outcome, "status" | "error"> {
  hook: HookName;
  callId: string;
  tool: string;
  input: Json;
}

export interface Reply {
  model: string;
  parts: (TextPart | ReasoningPart | Call)[];
  /** `cut` means that the turn was stopped while the model wrote. Such a reply has no calls. */
  stop: Generation["stop"] | "cut";
  usage: Usage;
  /** The validated answer of an agent with an `output` schema. */
  output?: Json;
  masked?: true;
  /** Set if this model's first attempt failed. */
  attempts?: number;
  /** What the model must be told about this reply. With it, a reply is never an answer. */
  correction?: string;
  /** The plainer forms that its request needed, and that this model's later requests keep to. */
  fallbacks?: string[];
}

/** An attempt at a reply or a summary has failed, and another follows. */
export interface ModelRetry {
  step: number;
  /** The model that failed, and how many times it has in this step. */
  model: string;
  attempt: number;
  error: string;
  /** What the attempt cost. Unset if the provider refused it before it began. */
  usage?: Usage | undefined;
  /** The same model, or another of the agent's. */
  nextModel: string;
}

export interface Call {
  type: "call";
  id: string;
  tool: string;
  input: Json;
  /** Why its arguments could not be read. Such a call never runs. */
  problem?: string;
  providerId?: string;
  opaque?: JsonObject;
}

/** Entries up to `through` leave the context, except those in `keep`. */
export interface Cut {
  through: number;
  keep: number[];
}

/** The entries past `after` leave the context, except those in `keep`. */
export interface ScriptCut {
  after: number;
  keep: number[];
}

/** The entries `from` to `to` leave the context and the current line, except the results of earlier calls. */
export interface Rewind {
  /** The first message among them that was still on the line. */
  messageId: string;
  from: number;
  to: number;
  /** A compaction had reached that message. So all before it leaves the context too, and copies of that follow. */
  clears?: true | undefined;
  /** Set if that message had steered this turn. */
  joined?: string | undefined;
}

/** A call that had an effect, or may have had. */
export interface Deed {
  tool: string;
  status: "done" | "unknown";
  /** Unset if it was imported, since that proves nothing. */
  mark?: string | undefined;
  /** These two are cut or left out where they do not fit. */
  input?: Json | undefined;
  result?: Json | undefined;
  /** Unset for a `once` call, whose key nobody needs again. */
  keys?: KeySource | undefined;
  /** It is a sub-agent that has not said which calls it made, so it may have had any effect. */
  unlisted?: true | undefined;
}

/** The first run and the message from which a turn's idempotency keys are made. */
export type KeySource = [conversation: string, message: string];

export interface Deeds {
  /** Oldest first. */
  list: Deed[];
  /** How many older ones did not fit. */
  more: number;
}

export function callsOf(reply: Reply): Call[] {
  return reply.parts.filter((part) => part.type === "call");
}

/** The calls that an entry starts: the model's, or a script's. */
export function callsStartedBy(entry: Entry): (Call & InScript)[] {
  if (entry.type === "script_call") return [{ ...entry.call, parentCallId: entry.parentCallId }];
  return entry.type === "reply" ? callsOf(entry) : [];
}

export function isScriptOutcome(entry: Entry): boolean {
  return entry.type === "outcome" && entry.parentCallId !== undefined;
}

export function textOf(reply: Pick<Reply, "parts">, type: "text" | "reasoning" = "text"): string {
  return reply.parts.map((part) => (part.type === type ? part.text : "")).join("");
}

export function entriesOf<Type extends Entry["type"]>(entries: readonly Entry[], type: Type): EntryOf<Type>[] {
  return entries.filter((entry): entry is EntryOf<Type> => entry.type === type);
}

export function lastOf<Type extends Entry["type"]>(entries: readonly Entry[], type: Type): EntryOf<Type> | undefined {
  return entries.findLast((entry): entry is EntryOf<Type> => entry.type === type);
}

/** The whole turn's, from its message to this end. */
export function totalsOf({ steps, usage, earlier }: EntryOf<"turn_end">): TurnTotals {
  return earlier ? { steps: earlier.steps + steps, usage: addUsage(earlier.usage, usage) } : { steps, usage };
}

/** When the next attempt is due, in ISO 8601. */
export function retryTimeOf({ at, ms }: EntryOf<"model_retry">): string {
  return new Date(at + ms).toISOString();
}

/** The message that started a turn. */
export function openingMessage(entries: readonly Entry[], turn: string): EntryOf<"message"> | undefined {
  return entriesOf(entries, "message").findLast(({ id }) => id === turn);
}
