import type { TurnFailure } from "../../core/journal/turn-error.ts";
import type { Answer } from "../../core/views/answer.ts";
import type { AnswerPattern, Expectation } from "../cases/case.ts";
import { quote } from "../text.ts";
import { judgeArguments, judgeChoice } from "./judge-calls.ts";
import { contains, matches, mismatch } from "./match.ts";

/** A turn that fails for another reason, such as an outage, says nothing of the model and is not judged. */
export const MODEL_FAULTS: readonly string[] = [
  "step_limit",
  "budget",
  "blocked",
  "output_limit",
  "context_overflow",
  "invalid_calls",
  "invalid_output",
  "repeating",
];

/** One expectation that was looked at. It is met unless it has a `problem`. */
export interface Check {
  about: "tools" | "arguments" | "answer" | "turn";
  problem?: string | undefined;
}

/** Holds one turn to its expectation. With none, the turn only has to end in an answer. */
export function judge(answer: Answer, failure: TurnFailure | undefined, expect: Expectation = {}): Check[] {
  const [choice, args] = [judgeChoice(answer.calls, expect), judgeArguments(answer.calls, expect)];
  const hasInput = expect.calls?.some(({ input }) => input);
  // With no input to compare there is no check of arguments, but the right tool must still have been called validly.
  const unmade = hasInput || choice ? undefined : args;
  const checks: Check[] = [
    { about: "turn", problem: endProblem(failure, expect) ?? stepsProblem(answer, expect) ?? unmade },
  ];
  if (expect.calls || expect.never) checks.push({ about: "tools", problem: choice });
  if (hasInput) checks.push({ about: "arguments", problem: args });
  if (expect.answer || expect.output !== undefined) {
    const isMissing = failure && !expect.error;
    checks.push({ about: "answer", problem: isMissing ? "there was no answer" : answerProblem(answer, expect) });
  }
  return checks;
}

function endProblem(failure: TurnFailure | undefined, { error }: Expectation): string | undefined {
  if (failure?.reason === error) return undefined;
  return failure
    ? `it failed with ${failure.reason}: ${failure.message}`
    : `it should fail with ${error}, and answered`;
}

function stepsProblem({ steps }: Answer, { maxSteps = Infinity }: Expectation): string | undefined {
  return steps > maxSteps ? `it took ${steps} steps, and maxSteps is ${maxSteps}` : undefined;
}

function answerProblem({ text, output }: Answer, expect: Expectation): string | undefined {
  const unmet = expect.answer && unmetBy(text, expect.answer);
  if (unmet) return `it should ${unmet}, and is ${quote(text)}`;
  return expect.output === undefined ? undefined : mismatch(expect.output, output as never, "output");
}

function unmetBy(text: string, pattern: AnswerPattern): string | undefined {
  const missing = pattern.contains?.find((part) => !contains(text, part));
  if (missing !== undefined) return `contain ${quote(missing)}`;
  const present = pattern.excludes?.find((part) => contains(text, part));
  if (present !== undefined) return `not contain ${quote(present)}`;
  if (pattern.matches !== undefined && !matches(text, pattern.matches)) return `match /${pattern.matches}/`;
  const isEqual = pattern.equals === undefined || pattern.equals.trim().normalize() === text.trim().normalize();
  return isEqual ? undefined : `equal ${quote(pattern.equals)}`;
}
