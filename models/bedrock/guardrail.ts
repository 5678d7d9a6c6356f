import type { ApplyGuardrailResponse } from "@aws-sdk/client-bedrock-runtime";
import { type GuardVerdict, ModelError } from "../../core/define/model.ts";

export type GuardrailOutcome = "masked" | "blocked";

export const BLOCKED = "Blocked by the guardrail.";

/** The one fact that may leave a trace or an assessment: the rest of it quotes the unmasked text. */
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
