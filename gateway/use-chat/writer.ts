import { isDeepStrictEqual } from "node:util";
import type { UiPart, UiToolPart } from "../../core/views/ui-messages.ts";
import type { Chunk, SentPart } from "./protocol.ts";

type Kind = "text" | "reasoning";

/** Each update repeats the whole draft, so one goes only once the draft has grown by this share. */
const DRAFT_GROWTH = 0.01;

/**
 * Makes the chunks that bring a client's copy of one reply up to date.
 *
 * An attempt may fail after it has written text, and only version 7 can take a text part back. So unless `canReset`,
 * a step's text streams in the message's `metadata.draft`, and becomes a part once the journal has it.
 */
export class Writer {
  readonly #canReset: boolean;
  /** The tool parts that the client has. */
  readonly #calls = new Map<string | undefined, SentPart>();
  /** How many of the journal's steps the client has. */
  #steps: number;
  /** Whether the client has the start of the step after those. */
  #isStepOpen = false;
  #mustFinishStep = false;
  /** How many questions the client has. */
  #questions: number;
  /** What the client has of that step's text, as parts or as the draft. */
  #written = { text: "", reasoning: "" };
  #draftLength = 0;

  constructor(has: readonly SentPart[], { canReset }: { canReset: boolean }) {
    this.#canReset = canReset;
    for (const part of has) this.#calls.set(part.toolCallId, part);
    const steps = stepsOf(has);
    this.#steps = steps.length;
    this.#questions = steps.flatMap((parts) => split(parts).later).filter(({ type }) => type === "text").length;
    if (this.#steps === 0) return;
    // The client may hold a draft from a stream that broke off, which the first `withdraw` takes back.
    if (!canReset) this.#draftLength = Infinity;
    else if (split(steps.at(-1) ?? []).later.length === 0) [this.#steps, this.#isStepOpen] = [this.#steps - 1, true];
  }

  /** Adds to the text of the attempt that is under way. */
  draft(kind: Kind, delta: string): Chunk[] {
    if (this.#canReset) return this.#write(kind, delta);
    this.#written[kind] += delta;
    const length = this.#written.text.length + this.#written.reasoning.length;
    if (length < this.#draftLength * (1 + DRAFT_GROWTH)) return [];
    this.#draftLength = length;
    return [{ type: "message-metadata", messageMetadata: { draft: { ...this.#written } } }];
  }

  /** Takes back all text that the journal does not have. */
  withdraw(): Chunk[] {
    const hadDraft = this.#draftLength > 0;
    [this.#written, this.#draftLength] = [{ text: "", reasoning: "" }, 0];
    if (this.#isStepOpen) return [{ type: "reset-step" }];
    return hadDraft ? [{ type: "message-metadata", messageMetadata: { draft: null } }] : [];
  }

  /** Sends what the client lacks of the journal's reply. */
  sync(reply: readonly UiPart[]): Chunk[] {
    const chunks: Chunk[] = [];
    let questions = 0;
    for (const [index, parts] of stepsOf(reply).entries()) {
      const { written, later } = split(parts);
      if (index >= this.#steps) chunks.push(...this.#commit(written));
      const isCurrent = index === this.#steps - 1 && !this.#isStepOpen;
      for (const part of later) {
        if ("toolCallId" in part) chunks.push(...this.#call(part, isCurrent));
        else if (part.type === "text" && ++questions > this.#questions) chunks.push(...this.ask(part.text));
      }
    }
    return chunks;
  }

  get callIds(): (string | undefined)[] {
    return [...this.#calls.keys()];
  }

  /** Sends what the client lacks of another reply's calls. They go before this reply's first step. */
  syncCopies(parts: readonly UiToolPart[]): Chunk[] {
    return parts.flatMap((part) => this.#call(part, this.#steps === 0 && !this.#isStepOpen));
  }

  /** Shows a question as text, which every page renders. */
  ask(question: string): Chunk[] {
    const id = `question-${this.#questions++}`;
    return [
      { type: "text-start", id },
      { type: "text-delta", id, delta: question },
      { type: "text-end", id },
    ];
  }

  close(): Chunk[] {
    return [...this.withdraw(), ...this.#finishStep()];
  }

  #commit(parts: readonly UiPart[]): Chunk[] {
    const chunks = [...(this.#canReset ? [] : this.withdraw()), ...this.#openStep()];
    for (const part of parts) {
      if (part.type !== "text" && part.type !== "reasoning") continue;
      chunks.push(...this.#write(part.type, part.text.slice(this.#written[part.type].length)));
      chunks.push({ type: `${part.type}-end`, id: this.#idOf(part.type) });
    }
    [this.#steps, this.#isStepOpen, this.#written] = [this.#steps + 1, false, { text: "", reasoning: "" }];
    return chunks;
  }

  #write(kind: Kind, delta: string): Chunk[] {
    if (delta === "") return [];
    const id = this.#idOf(kind);
    const start = this.#written[kind] === "" ? [{ type: `${kind}-start`, id }] : [];
    this.#written[kind] += delta;
    return [...this.#openStep(), ...start, { type: `${kind}-delta`, id, delta }];
  }

  #idOf(kind: Kind): string {
    return `${kind}-${this.#steps}`;
  }

  #openStep(): Chunk[] {
    if (this.#isStepOpen) return [];
    const chunks = [...this.#finishStep(), { type: "start-step" }];
    [this.#isStepOpen, this.#mustFinishStep] = [true, true];
    return chunks;
  }

  #finishStep(): Chunk[] {
    const chunks = this.#mustFinishStep ? [{ type: "finish-step" }] : [];
    this.#mustFinishStep = false;
    return chunks;
  }

  /** A client looks for a call's input only in its current step, and would add a second part for an earlier one. */
  #call(part: UiToolPart, isCurrent: boolean): Chunk[] {
    const { toolCallId, input, providerExecuted } = part;
    const shown = this.#calls.get(toolCallId);
    if (shown && isUpToDate(shown, part)) return [];
    this.#calls.set(toolCallId, part);
    const toolName = part.type.slice("tool-".length);
    const start = { type: "tool-input-available", toolCallId, toolName, input, providerExecuted };
    // A denied part must name its approval, which a client learns only from a request.
    const asked = part.state === "output-denied" && shown?.approval?.id !== part.approval.id;
    const request = asked ? [{ type: "tool-approval-request", toolCallId, approvalId: part.approval.id }] : [];
    return [...(isCurrent || !shown ? [start] : []), ...request, ...chunksOf(part)];
  }
}

/** What the model wrote in a step, and what follows it: the calls, and the text of their questions. */
function split<Part extends SentPart>(step: readonly Part[]): { written: Part[]; later: Part[] } {
  const firstCall = step.findIndex(({ toolCallId }) => toolCallId !== undefined);
  const end = firstCall < 0 ? step.length : firstCall;
  return { written: step.slice(0, end), later: step.slice(end) };
}

function stepsOf<Part extends SentPart>(reply: readonly Part[]): Part[][] {
  const steps: Part[][] = [];
  for (const part of reply) {
    if (part.type === "step-start") steps.push([]);
    else steps.at(-1)?.push(part);
  }
  return steps;
}

function isUpToDate(shown: SentPart, part: SentPart): boolean {
  // The browser's own output stays on screen while the worker checks it.
  if (part.state === "input-available" && part.providerExecuted && shown.state?.startsWith("output-")) return true;
  const factsOf = ({ state, providerExecuted, output, errorText, approval }: SentPart): unknown[] => [
    [state, providerExecuted, output, errorText],
    state === "approval-requested" && approval?.id,
  ];
  return shown === part || isDeepStrictEqual(factsOf(shown), factsOf(part));
}

function chunksOf(part: UiToolPart): Chunk[] {
  const { toolCallId, providerExecuted } = part;
  switch (part.state) {
    case "input-available":
      return [];
    case "approval-requested":
      return [{ type: "tool-approval-request", toolCallId, approvalId: part.approval.id }];
    case "output-available":
      return [{ type: "tool-output-available", toolCallId, output: part.output, providerExecuted }];
    case "output-error":
      return [{ type: "tool-output-error", toolCallId, errorText: part.errorText, providerExecuted }];
    case "output-denied":
      return [{ type: "tool-output-denied", toolCallId }];
  }
}
