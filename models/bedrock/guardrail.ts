import { setTimeout as delay } from "node:timers/promises";
import type { ApplyGuardrailResponse } from "@aws-sdk/client-bedrock-runtime";
import { backoffMs } from "../../core/base/retry.ts";
import { type Guard, type GuardVerdict, ModelError, type ModelErrorKind } from "../../core/define/model.ts";

/** The most that ApplyGuardrail takes in some regions. It refuses more as a throttle, so trying would not tell. */
const PIECE = 25_000;
/** How much text on each side of a cut is checked as one. */
const SEAM = 2000;
/** How near to a cut the masking must be the same, with the cut and without. */
const NEAR = 100;
/** How far each further try moves a cut back: to the next boundary at first, and then clear of a long match. */
const STEPS_BACK = [0, 1, 1, 1, 1, 1, 1, 1, 50, 200, 1000];
/** Where to cut, best first: between JSON values, lines, sentences, words, items. */
const BOUNDARIES = [/["}\]],(?=["{[])/g, /\\n|\n/g, /[.!?] |。/g, /\s/g, /[,;]/g];

/** The pauses add up to 10 s at most, within the 15 s that a result's check is given. */
const RETRY = { attempts: 8, delayMs: 250, factor: 2, maxDelayMs: 2000 };
const ATTEMPTS: Partial<Record<ModelErrorKind, number>> = { throttled: RETRY.attempts, unavailable: 3 };

type Check = (text: string) => Promise<GuardVerdict>;

export type GuardrailOutcome = "masked" | "blocked";

export const BLOCKED = "Blocked by the guardrail.";

/** A guard for text of any length that outlasts a throttle, from `apply`, which makes one request. */
export function guardWith(apply: Guard): Guard {
  return (text, about, signal) => {
    const check: Check = async (piece) =>
      /\S/.test(piece) ? withRetries(() => apply(piece, about, signal), signal) : { action: "pass" };
    return checkInPieces(text.toWellFormed(), check);
  };
}

async function withRetries(request: () => Promise<GuardVerdict>, signal: AbortSignal): Promise<GuardVerdict> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof ModelError) || attempt >= (ATTEMPTS[error.kind] ?? 1)) throw error;
      // At random, so that the calls of one step, which were throttled together, do not come back together.
      const ms = Math.max(backoffMs(RETRY, attempt) * (1 - Math.random() * 0.3), error.retryAfterMs ?? 0);
      await delay(Math.min(ms, RETRY.maxDelayMs), undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }
}

/** One blocked piece blocks the text. The pieces go one at a time, since the quota is in characters a second. */
async function checkInPieces(text: string, check: Check): Promise<GuardVerdict> {
  let [start, checked, isMasked] = [0, "", false];
  while (start < text.length) {
    const end = text.length - start <= PIECE ? text.length : await safeCut(text, start + PIECE, check);
    if (typeof end !== "number") return end;
    const piece = text.slice(start, end);
    const verdict = await check(piece);
    if (verdict.action === "blocked") return verdict;
    isMasked ||= verdict.action === "masked";
    checked += shown(piece, verdict);
    start = end;
  }
  return isMasked ? { action: "masked", text: checked } : { action: "pass" };
}

/**
 * A place at or before `limit` where a cut hides nothing from the guardrail, or the verdict that blocks the text there.
 * The text around the cut is checked whole. If some of it is masked, its two halves must be masked in the same way.
 */
async function safeCut(text: string, limit: number, check: Check): Promise<number | GuardVerdict> {
  let cut = limit;
  for (const step of STEPS_BACK) {
    cut = boundaryBefore(text, cut - step);
    const before = text.slice(boundaryBefore(text, cut - SEAM), cut);
    const after = text.slice(cut, boundaryBefore(text, cut + SEAM + SEAM / 4));
    const whole = await check(before + after);
    if (whole.action !== "masked") return whole.action === "pass" ? cut : whole;
    const [left, right] = [shown(before, await check(before)), shown(after, await check(after))];
    if (whole.text.includes(left.slice(-NEAR) + right.slice(0, NEAR))) return cut;
  }
  throw new ModelError("rejected", "The text is too long for one check, and no split of it keeps all of its masking.");
}

/** The best boundary within a quarter of a seam before `at`. */
function boundaryBefore(text: string, at: number): number {
  if (at >= text.length) return text.length;
  const from = at - SEAM / 4;
  const isInPair = (text.codePointAt(at - 1) ?? 0) > 0xffff;
  const stretch = text.slice(from, isInPair ? at - 1 : at);
  const last = BOUNDARIES.map((boundary) => [...stretch.matchAll(boundary)].at(-1)).find(Boolean);
  return from + (last ? last.index + last[0].length : stretch.length);
}

function shown(text: string, verdict: GuardVerdict): string {
  return verdict.action === "pass" ? text : verdict.text;
}

/** Reads the outcome from a guardrail's trace or assessment. Nothing else may be kept: it quotes the unmasked text. */
export function guardrailOutcome(trace: unknown): GuardrailOutcome | undefined {
  const actions = new Set(actionsIn(trace));
  if (actions.has("BLOCKED")) return "blocked";
  return actions.has("ANONYMIZED") ? "masked" : undefined;
}

/** An intervention that is not plainly a masking counts as a block. */
export function toVerdict({ action, outputs, assessments }: ApplyGuardrailResponse): GuardVerdict {
  if (action === "NONE") return { action: "pass" };
  if (action !== "GUARDRAIL_INTERVENED") throw new ModelError("unavailable", "The guardrail gave no verdict.");
  const text = (outputs ?? []).map((output) => output.text ?? "").join("");
  if (text && guardrailOutcome(assessments) === "masked") return { action: "masked", text };
  return { action: "blocked", text: text || BLOCKED };
}

/** Each kind of policy nests its findings differently, and AWS keeps adding kinds. */
function actionsIn(node: unknown): unknown[] {
  if (typeof node !== "object" || node === null) return [];
  return Object.entries(node).flatMap(([key, value]) => (key === "action" ? [value] : actionsIn(value)));
}
