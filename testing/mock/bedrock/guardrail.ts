import type { MockGuardrail } from "../types.ts";
import { Refusal, WireError } from "../wire.ts";
import { textsOf } from "./prompt.ts";
import type { Converse } from "./shape.ts";

export const BLOCKED_TEXT = "Sorry, the model cannot answer this question.";
const MOST_CHARACTERS = 25_000;

export interface Verdict {
  action: "none" | "masked" | "blocked";
  assessment: { invocationMetrics: { usage: object; guardrailCoverage: object } };
}

export function assess(texts: string[], { block = [], mask = [] }: MockGuardrail): Verdict {
  const [blocked, masked] = [matchesIn(texts, block), matchesIn(texts, mask)];
  const characters = texts.reduce((sum, text) => sum + text.length, 0);
  const units = Math.ceil(characters / 1000);
  const found = (action: string, type?: string) => (match: string) => ({ action, detected: true, match, type });
  const assessment = {
    invocationMetrics: {
      guardrailCoverage: { textCharacters: { guarded: characters, total: characters } },
      guardrailProcessingLatency: 1,
      usage: {
        contentPolicyUnits: 0,
        contextualGroundingPolicyUnits: 0,
        sensitiveInformationPolicyFreeUnits: 0,
        sensitiveInformationPolicyUnits: units,
        topicPolicyUnits: 0,
        wordPolicyUnits: units,
      },
    },
    ...(blocked.length > 0 && { wordPolicy: { customWords: blocked.map(found("BLOCKED")) } }),
    ...(masked.length > 0 && { sensitiveInformationPolicy: { piiEntities: masked.map(found("ANONYMIZED", "NAME")) } }),
  };
  return { action: blocked.length > 0 ? "blocked" : masked.length > 0 ? "masked" : "none", assessment };
}

export function maskText(text: string, { mask = [] }: MockGuardrail): string {
  return mask.length > 0 ? text.replace(patternOf(mask), "{NAME}") : text;
}

/** The text of every message, or only the `guardContent` blocks if there are any. Never calls or results. */
export function guardedTexts({ system = [], messages }: Converse): string[] {
  const blocks = messages.flatMap(({ content }) => content);
  const marked = [...system, ...blocks].filter((block) => block.guardContent);
  return textsOf(marked.length > 0 ? marked : blocks);
}

/** As in the real service, the trace holds the text that was masked or blocked. */
export function traceOf(body: Converse, input: Verdict, output?: Verdict & { text: string }): object | undefined {
  const { guardrailIdentifier = "", trace = "disabled" } = body.guardrailConfig ?? {};
  if (trace === "disabled") return undefined;
  const id = guardrailIdentifier.replace(/.*\//, "");
  return {
    guardrail: {
      actionReason: [...new Set([input, output ?? input].map(reasonOf))].join("\n"),
      inputAssessment: { [id]: input.assessment },
      ...(output && {
        modelOutput: output.action === "none" ? [] : [output.text],
        outputAssessments: { [id]: [output.assessment] },
      }),
    },
  };
}

/** Throws what ApplyGuardrail answers when it is down, throttles or is given more than its smallest regions take. */
export function checkQuotas(texts: string[], guardrail: MockGuardrail): void {
  const throttle = { type: "ThrottlingException" };
  if (guardrail.unreachable) throw new WireError(503, "The service is unavailable. Try your request again.");
  if (texts.join("").length > MOST_CHARACTERS) {
    throw new Refusal(429, "The input exceeds the maximum input size of 25 text units.", throttle);
  }
  if (!guardrail.throttles) return;
  guardrail.throttles -= 1;
  throw new WireError(429, "Too many requests, please wait before trying again.", throttle);
}

/** The response of ApplyGuardrail. */
export function applyGuardrail(texts: string[], guardrail: MockGuardrail): object {
  const verdict = assess(texts, guardrail);
  const shown = { none: [], blocked: [BLOCKED_TEXT], masked: texts.map((text) => maskText(text, guardrail)) };
  const outputs = shown[verdict.action].map((text) => ({ text }));
  const { usage, guardrailCoverage } = verdict.assessment.invocationMetrics;
  return {
    action: verdict.action === "none" ? "NONE" : "GUARDRAIL_INTERVENED",
    actionReason: reasonOf(verdict),
    assessments: [{ contentPolicy: null, topicPolicy: null, wordPolicy: null, ...verdict.assessment }],
    blockedResponse: verdict.action === "blocked" ? BLOCKED_TEXT : null,
    guardrailCoverage,
    output: outputs,
    outputs,
    usage,
  };
}

function reasonOf({ action }: Verdict): string {
  return action === "none" ? "No action." : `Guardrail ${action}.`;
}

function matchesIn(texts: string[], words: string[]): string[] {
  return words.length > 0 ? texts.flatMap((text) => text.match(patternOf(words)) ?? []) : [];
}

function patternOf(words: string[]): RegExp {
  const longestFirst = words.toSorted((a, b) => b.length - a.length);
  return new RegExp(longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "gi");
}
