import { isLookUp } from "../../core/base/names.ts";
import type { TurnFailure } from "../../core/journal/turn-error.ts";
import type { Answer, UncheckedCall } from "../../core/views/answer.ts";
import type { AnswerPattern, CallPattern, Expectation } from "../cases/case.ts";
import { quote } from "../text.ts";
import { contains, fits, matches, mismatch } from "./match.ts";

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

type Calls = readonly UncheckedCall[];

/** Whether the right tools were picked, whatever their arguments. */
function judgeChoice(calls: Calls, expect: Expectation): string | undefined {
  const { never = [], allow = [], calls: wanted, ordered } = expect;
  const forbidden = calls.find((call) => never.some((pattern) => isCall(pattern, call)));
  if (forbidden) return `it must never call ${forbidden.tool}, and did with ${quote(forbidden.input)}`;
  if (!wanted) return undefined;

  const chosen = choicesIn(calls);
  const names = (list: readonly { tool: string }[]): string => list.map(({ tool }) => tool).join(", ") || "nothing";
  const isAllowed = (call: UncheckedCall): boolean => allow.some((pattern) => isCall(pattern, call));
  const count = (list: readonly { tool: string }[], tool: string): number =>
    list.filter((each) => each.tool === tool).length;
  const required = chosen.filter((call) => !isAllowed(call) && !isLookUp(call.tool));
  const hasExtra = required.some(({ tool }) => count(required, tool) > count(wanted, tool));
  const byName = wanted.map(({ where, tool }) => ({ where, tool }));
  if (!hasExtra && !unmatched(byName, chosen, ordered)) return undefined;
  return `it should call ${names(wanted)}${ordered ? " in that order" : ""}, and called ${names(chosen)}`;
}

/** Whether each expected call has a valid call of its own with those arguments. */
function judgeArguments(calls: Calls, { calls: wanted = [], ordered }: Expectation): string | undefined {
  const valid = calls.filter(({ status }) => status !== "invalid");
  const pattern = unmatched(wanted, valid, ordered);
  if (!pattern) return undefined;
  const { tool, input = {} } = pattern;
  const tried = valid.filter((call) => call.tool === tool);
  const nearest = tried.find((call) => !wanted.some((each) => each.input && isCall(each, call)));
  const found = nearest && mismatch(input, nearest.input, tool);
  if (found) return found;
  const isOutOfOrder = ordered && !unmatched(wanted, valid, false);
  const call = `call to ${tool}${pattern.input ? ` with ${quote(input)}` : ""}`;
  return isOutOfOrder ? `the ${call} is out of order` : `it made no valid ${call}`;
}

/** An invalid call and the model's next tries at it are one choice. */
function choicesIn(calls: Calls): Calls {
  return calls.filter(
    ({ status, tool }, index) => status !== "invalid" || !calls.slice(index + 1).some((later) => later.tool === tool),
  );
}

/** The first pattern that is left over once each has been given a call of its own, if one must be. */
function unmatched(patterns: readonly CallPattern[], calls: Calls, ordered = false): CallPattern | undefined {
  if (ordered) {
    let next = 0;
    return patterns.find((pattern) => {
      next = calls.findIndex((call, index) => index >= next && isCall(pattern, call)) + 1;
      return next === 0;
    });
  }
  // A loose pattern may hold the only call that a strict one fits, so try to match it to another call.
  const holders = new Map<UncheckedCall, CallPattern>();
  const place = (pattern: CallPattern, tried: Set<UncheckedCall>): boolean =>
    calls.some((call) => {
      if (tried.has(call) || !isCall(pattern, call)) return false;
      const holder = holders.get(call);
      tried.add(call);
      if (holder && !place(holder, tried)) return false;
      holders.set(call, pattern);
      return true;
    });
  return patterns.find((pattern) => !place(pattern, new Set()));
}

function isCall({ tool, input }: CallPattern, call: UncheckedCall): boolean {
  return tool === call.tool && fits(input, call.input);
}
