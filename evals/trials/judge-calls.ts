import type { UncheckedCall } from "../../core/views/answer.ts";
import type { CallPattern, Expectation } from "../cases/case.ts";
import { quote } from "../text.ts";
import { fits, mismatch } from "./match.ts";

type Calls = readonly UncheckedCall[];

/** Whether the right tools were picked, whatever their arguments. */
export function judgeChoice(calls: Calls, expect: Expectation): string | undefined {
  const { never = [], allow = [], calls: wanted, ordered } = expect;
  const forbidden = calls.find((call) => never.some((pattern) => isCall(pattern, call)));
  if (forbidden) return `it must never call ${forbidden.tool}, and did with ${quote(forbidden.input)}`;
  if (!wanted) return undefined;

  const chosen = choicesIn(calls);
  const names = (list: readonly { tool: string }[]): string => list.map(({ tool }) => tool).join(", ") || "nothing";
  const isAllowed = (call: UncheckedCall): boolean => allow.some((pattern) => isCall(pattern, call));
  const count = (list: readonly { tool: string }[], tool: string): number =>
    list.filter((each) => each.tool === tool).length;
  const required = chosen.filter((call) => !isAllowed(call));
  const hasExtra = required.some(({ tool }) => count(required, tool) > count(wanted, tool));
  const byName = wanted.map(({ where, tool }) => ({ where, tool }));
  if (!hasExtra && !unmatched(byName, chosen, ordered)) return undefined;
  return `it should call ${names(wanted)}${ordered ? " in that order" : ""}, and called ${names(chosen)}`;
}

/** Whether each expected call has a valid call of its own with those arguments. */
export function judgeArguments(calls: Calls, { calls: wanted = [], ordered }: Expectation): string | undefined {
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
  // A loose pattern may hold the only call that a strict one fits, so it is asked to move.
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
