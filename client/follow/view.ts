import { type Entry, textOf, totalsOf } from "../../core/journal/entries.ts";
import type { FailedAttempt } from "../../core/journal/outcome.ts";
import type { LiveEvent } from "../../core/views/events.ts";
import type { Live } from "./live.ts";

interface Shown {
  turn: string;
  step: number;
  text: string;
  reasoning: string;
}

interface ShownCall {
  turn: string;
  callId: string;
  tool: string;
}

/** Tracks the text and progress that one follower has been sent, and makes the live events that bring it up to date. */
export class View {
  #shown: Shown | undefined;
  /** A follower that resumes from a cursor may still hold text from before. */
  #mayHoldText: boolean;
  readonly #calls = new Map<string, { retried: number; progress?: string }>();

  constructor({ resumed }: { resumed: boolean }) {
    this.#mayHoldText = resumed;
  }

  /** The live events to send before an entry, so that the streamed text equals the entry's even if frames were lost. */
  before(entry: Entry): LiveEvent[] {
    if (entry.origin === "restore") return [];
    if (entry.type === "result" || (entry.type === "outcome" && entry.status !== "running")) {
      const { failures = [], attempts = 0 } = entry;
      const events = this.#retries(
        entry,
        failures.filter(({ attempt }) => attempt < attempts),
      );
      this.#calls.delete(entry.callId);
      return events;
    }
    if (entry.type === "message" && entry.role === "request") this.#mayHoldText = false;
    const endsAttempt =
      entry.type === "reply" || entry.type === "model_retry" || (entry.type === "turn_end" && !entry.withdrawn);
    if (!endsAttempt) return [];
    const step = entry.type === "turn_end" ? (this.#shown?.step ?? totalsOf(entry).steps + 1) : entry.step;
    const kept = entry.type === "reply" ? entry : { parts: [] };
    const events = this.#show({ turn: entry.turn, step, text: textOf(kept), reasoning: textOf(kept, "reasoning") });
    this.#shown = undefined;
    this.#mayHoldText = false;
    return events;
  }

  /** The live events for a follower that has been sent every entry so far. */
  now({ draft, calls, childCalls, running: { writing, calling, children } }: Live): LiveEvent[] {
    const events: LiveEvent[] = [];
    if (draft && draft.origin.at === writing) {
      const { turn, step } = draft.origin;
      events.push(...this.#show({ turn, step, text: draft.text.known, reasoning: draft.reasoning.known }));
    }
    for (const { id: callId, type: tool, failures = [], progress } of [...calls, ...childCalls]) {
      const child = children?.find((each) => each.callId === callId);
      const turn = calling?.callIds.includes(callId) ? calling.turn : child?.turn;
      if (turn === undefined) continue;
      const call = { turn, callId, tool };
      events.push(...this.#retries(call, failures), ...this.#progress(call, progress));
    }
    return events;
  }

  #show(now: Shown): LiveEvent[] {
    const { turn, step } = now;
    const shown = this.#shown ?? { text: "", reasoning: "" };
    const goesOn = !this.#mayHoldText && now.text.startsWith(shown.text) && now.reasoning.startsWith(shown.reasoning);
    const reasoning = now.reasoning.slice(goesOn ? shown.reasoning.length : 0);
    const text = now.text.slice(goesOn ? shown.text.length : 0);
    this.#shown = now;
    this.#mayHoldText = false;
    return [
      ...(goesOn ? [] : [{ type: "text_reset" as const, turn, step }]),
      ...(reasoning ? [{ type: "reasoning_delta" as const, turn, step, text: reasoning }] : []),
      ...(text ? [{ type: "text_delta" as const, turn, step, text }] : []),
    ];
  }

  #retries({ turn, callId, tool }: ShownCall, failures: readonly FailedAttempt[]): LiveEvent[] {
    const shown = this.#calls.get(callId) ?? { retried: 0 };
    const fresh = failures.filter(({ attempt }) => attempt > shown.retried);
    this.#calls.set(callId, { ...shown, retried: fresh.at(-1)?.attempt ?? shown.retried });
    return fresh.map((failure) => ({ type: "call_retrying", turn, callId, tool, ...failure }));
  }

  #progress(call: ShownCall, text: string | undefined): LiveEvent[] {
    const shown = this.#calls.get(call.callId) ?? { retried: 0 };
    if (text === undefined || text === shown.progress) return [];
    this.#calls.set(call.callId, { ...shown, progress: text });
    return [{ type: "call_progress", ...call, text }];
  }
}
