import type { Json } from "../base/json.ts";
import { isBuiltIn } from "../base/names.ts";
import { deedsText } from "../journal/deeds.ts";
import type {
  Call,
  Entry,
  EntryOf,
  Handoff,
  HookCallReport,
  InScript,
  LateOutcome,
  ModelRetry,
  Reply,
} from "../journal/entries.ts";
import { callsOf, retryTimeOf, textOf } from "../journal/entries.ts";
import type { CallStatus, Outcome } from "../journal/outcome.ts";
import type { Decision, Request } from "../journal/request.ts";
import type { TurnFailure } from "../journal/turn-error.ts";
import { undoText } from "../journal/undo.ts";
import { addUsage, NO_USAGE, type Usage } from "../journal/usage.ts";

/** One thing that happened. `seq` is its journal entry's, and `at` is in ISO 8601. */
export type TimelineItem = ItemBody & { seq: number; turn: string; at: string };

export type ItemBody =
  /** `tools` leaves out Outlast's own. With `searches`, the model can find more. */
  | { type: "agent"; variant?: string; models: string[]; tools: number; searches?: true }
  | { type: "message"; role: "request" | "steer" | "withdrawn" | "outlast"; text: string; attachments: string[] }
  | StepItem
  | ({ type: "model_retry"; retryAt: string } & ModelRetry)
  | CallItem
  /** A hook's arguments are left out, since they are private to the application. */
  | ({ type: "hook_call" } & Omit<HookCallReport, "input">)
  | ({ type: "late_outcome"; settledBy?: string } & Pick<LateOutcome, "callId" | "tool" | "result" | "error">)
  | { type: "request"; request: Request }
  | { type: "decision"; decision: Decision }
  | { type: "notice" | "warning"; text: string }
  | ({ type: "handoff" } & Handoff)
  | { type: "compaction"; method: string }
  | { type: "rewind"; messageId: string }
  /** A message or a reply that the conversation began with. */
  | { type: "copied"; origin: "import" | "fork"; role: "user" | "assistant"; text: string; calls: string[] }
  | { type: "turn_retry" }
  | { type: "turn_end"; steps: number; usage: Usage; time: Times; error?: TurnFailure };

export interface StepItem extends Pick<Reply, "model" | "usage" | "stop" | "correction"> {
  type: "step";
  /** Counts across turns, from 1. */
  number: number;
  ms: number;
  attempts: number;
  /** The agent's first model wrote the reply, not a backup. */
  primary: boolean;
  text: string;
  calls: { callId: string; tool: string; input: Json }[];
}

type Ending = Pick<Outcome, "status" | "result" | "error" | "mends" | "failures" | "attempts" | "cached" | "fallback">;

export interface CallItem extends Ending, InScript {
  type: "call";
  callId: string;
  tool: string;
  /** The arguments that it ran with. */
  input: Json;
  /** From the model's reply to its end, less `waitedMs`. */
  ms: number;
  /** How long a request for it was open. */
  waitedMs: number;
}

/** Where the time went. The rest of `totalMs` went to hooks, compaction and waiting for a worker. */
export interface Times {
  totalMs: number;
  modelMs: number;
  toolMs: number;
  waitMs: number;
}

interface Totals {
  /** Turns that have ended. */
  turns: number;
  steps: number;
  calls: Partial<Record<CallStatus, number>>;
  usage: Usage;
  time: Times;
}

interface OpenCall extends Pick<Call, "tool" | "input">, InScript {
  callId: string;
  ms: number;
  waitedMs: number;
  inBackground?: true;
}

/** Turns a journal into the items and totals that an operator reads. Give it the entries in order. */
export class Timeline {
  readonly #calls = new Map<string, OpenCall>();
  readonly #requests = new Map<string, Request>();
  readonly #totals: Totals = { turns: 0, steps: 0, calls: {}, usage: NO_USAGE, time: noTime() };
  #turn: { usage: Usage; time: Times } | undefined;
  #now: number | undefined;
  #model: string | undefined;

  add(entry: Entry): TimelineItem | undefined {
    if (!entry.origin) this.#advance(entry.at);
    const body = entry.origin ? copiedItemOf(entry) : this.#bodyOf(entry);
    return body && { ...body, seq: entry.seq, turn: entry.turn, at: new Date(entry.at).toISOString() };
  }

  /** Call this at a gap in the entries. It forgets the open calls and requests, which may have ended in the gap. */
  skip(): void {
    this.#calls.clear();
    this.#requests.clear();
    [this.#turn, this.#now] = [undefined, undefined];
  }

  get totals(): Totals {
    return { ...this.#totals, usage: addUsage(this.#totals.usage, this.#turn?.usage ?? NO_USAGE) };
  }

  /** What had not ended by the last entry. */
  get open(): { turn: boolean; calls: Pick<OpenCall, "callId" | "tool" | "input">[]; requests: Request[] } {
    const calls = [...this.#calls.values()].map(({ callId, tool, input }) => ({ callId, tool, input }));
    return { turn: this.#turn !== undefined, calls, requests: [...this.#requests.values()] };
  }

  /** Accounts for the time up to `at`. Parallel calls count once, and as a wait only while all of them wait. */
  #advance(at: number): void {
    const ms = Math.max(0, at - (this.#now ?? at));
    this.#now = at;
    const asked = new Set([...this.#requests.values()].map(({ callId }) => callId));
    const scripts = new Map<string | undefined, boolean>();
    for (const { callId, parentCallId } of this.#calls.values())
      scripts.set(parentCallId, scripts.get(parentCallId) !== false && asked.has(callId));
    const waits = ({ callId }: OpenCall): boolean => scripts.get(callId) ?? asked.has(callId);
    for (const call of this.#calls.values()) call[waits(call) ? "waitedMs" : "ms"] += ms;
    const inStep = [...this.#calls.values()].filter(({ inBackground }) => !inBackground);
    if (inStep.length > 0) this.#spend(inStep.every(waits) ? "waitMs" : "toolMs", ms);
    if (this.#turn) this.#spend("totalMs", ms);
  }

  #spend(on: keyof Times, ms: number): void {
    this.#totals.time[on] += ms;
    if (this.#turn) this.#turn.time[on] += ms;
  }

  #bodyOf(entry: Entry): ItemBody | undefined {
    switch (entry.type) {
      case "agent": {
        const { variant, models, tools, search } = entry.spec;
        this.#model = models[0]?.label;
        const own = tools.filter(({ name }) => !isBuiltIn(name));
        const labels = models.map(({ label }) => label);
        return { type: "agent", variant, models: labels, tools: own.length, ...(search && { searches: true }) };
      }
      case "message": {
        if (entry.role === "request") this.#turn = { usage: NO_USAGE, time: noTime() };
        const attachments = (entry.attachments ?? []).map(({ name }) => name);
        return { type: "message", role: entry.ours ? "outlast" : entry.role, text: entry.text, attachments };
      }
      case "reply":
        return this.#step(entry);
      case "model_retry": {
        const { step, model, attempt, error, usage, nextModel } = entry;
        if (this.#turn && usage) this.#turn.usage = addUsage(this.#turn.usage, usage);
        return { type: "model_retry", step, model, attempt, error, usage, nextModel, retryAt: retryTimeOf(entry) };
      }
      case "script_call": {
        const { id: callId, tool, input } = entry.call;
        this.#calls.set(callId, { callId, tool, input, ms: 0, waitedMs: 0, parentCallId: entry.parentCallId });
        return undefined;
      }
      case "outcome":
      case "result":
        return this.#call(entry);
      case "hook_call": {
        const { hook, callId, tool, status, error } = entry;
        return { type: "hook_call", hook, callId, tool, status, error };
      }
      case "late_outcome": {
        const { callId, tool, result, error, decision } = entry;
        return { type: "late_outcome", callId, tool, result, error, settledBy: decision?.by };
      }
      case "request":
        this.#requests.set(entry.request.id, entry.request);
        return { type: "request", request: entry.request };
      case "decision":
        this.#requests.delete(entry.decision.requestId);
        return { type: "decision", decision: entry.decision };
      case "notice":
        return { type: "notice", text: entry.text };
      case "warning":
        return { type: "warning", text: entry.message };
      case "handoff":
        return { type: "handoff", from: entry.from, to: entry.to, cause: entry.cause, reason: entry.reason };
      case "compaction":
        return { type: "compaction", method: entry.method };
      case "rewind":
        return { type: "rewind", messageId: entry.messageId };
      case "deeds":
        return { type: "notice", text: deedsText(entry.deeds) };
      case "undo":
        return { type: "notice", text: undoText(entry) };
      case "wakeup":
        return { type: "notice", text: `The wake-up ${entry.wakeup.id}, for ${entry.wakeup.at}, was ${entry.change}.` };
      case "turn_retry":
        this.#turn = { usage: NO_USAGE, time: noTime() };
        // The turn was already counted when it failed, unless that entry fell in a gap.
        this.#totals.turns = Math.max(0, this.#totals.turns - 1);
        return { type: "turn_retry" };
      case "turn_end":
        return this.#end(entry);
      default:
        return undefined;
    }
  }

  #step(reply: EntryOf<"reply">): ItemBody {
    const { model, ms, attempts = 1, usage, stop, correction } = reply;
    this.#turn ??= { usage: NO_USAGE, time: noTime() };
    this.#turn.usage = addUsage(this.#turn.usage, usage);
    this.#spend("modelMs", ms);
    const calls = callsOf(reply).map(({ id, tool, input }) => ({ callId: id, tool, input }));
    for (const call of calls) this.#calls.set(call.callId, { ...call, ms: 0, waitedMs: 0 });
    const number = ++this.#totals.steps;
    const primary = model === this.#model;
    return { type: "step", number, model, primary, ms, attempts, usage, stop, correction, text: textOf(reply), calls };
  }

  #call(outcome: EntryOf<"outcome" | "result">): ItemBody {
    const { callId, tool, status, result, error, mends, failures, cached, fallback } = outcome;
    const open = this.#calls.get(callId);
    const { ms = 0, waitedMs = 0, input: proposed = null } = open ?? {};
    const input = outcome.input ?? proposed;
    if (status !== "running") {
      this.#calls.delete(callId);
      this.#totals.calls[status] = (this.#totals.calls[status] ?? 0) + 1;
    } else if (open) Object.assign(open, { input, inBackground: true });
    const how = { mends, failures, attempts: outcome.attempts, cached, fallback };
    const inScript = outcome.type === "outcome" && outcome.parentCallId && { parentCallId: outcome.parentCallId };
    return { type: "call", callId, tool, input, status, result, error, ms, waitedMs, ...how, ...inScript };
  }

  /** The usage at a turn's end includes summaries and sub-agents, so it replaces the sum of the turn's steps. */
  #end({ steps, usage, error, withdrawn }: EntryOf<"turn_end">): ItemBody | undefined {
    if (withdrawn) return undefined;
    const time = this.#turn?.time ?? noTime();
    this.#turn = undefined;
    this.#totals.turns += 1;
    this.#totals.usage = addUsage(this.#totals.usage, usage);
    return { type: "turn_end", steps, usage, time, error: error && { reason: error.reason, message: error.message } };
  }
}

function copiedItemOf(entry: Entry): ItemBody | undefined {
  const { origin } = entry;
  if (origin !== "import" && origin !== "fork") return undefined;
  if (entry.type === "deeds") return { type: "notice", text: deedsText(entry.deeds) };
  if (entry.type === "message") return { type: "copied", origin, role: "user", text: entry.text, calls: [] };
  if (entry.type !== "reply") return undefined;
  return {
    type: "copied",
    origin,
    role: "assistant",
    text: textOf(entry),
    calls: callsOf(entry).map(({ tool }) => tool),
  };
}

function noTime(): Times {
  return { totalMs: 0, modelMs: 0, toolMs: 0, waitMs: 0 };
}
