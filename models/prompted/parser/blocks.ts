import type { ProposedCall } from "../../../core/define/model.ts";
import { readCalls, seesCall } from "./calls.ts";
import type { Attempt } from "./catalogue.ts";
import { END_TOKENS } from "./markers.ts";
import type { Reading, Source } from "./source.ts";
import { skipBlank } from "./values.ts";

/** `broken` ends with a call that must be refused. `none` means that the text is no call after all. */
export type Outcome = "calls" | "broken" | "none";

/** The body of a call fence or tag, up to and including `closer`, which may be missing. */
export function* readMarkedBlock(attempt: Attempt, closer: string | undefined): Reading<Outcome> {
  const { source, calls } = attempt;
  yield* skipBlank(source);
  // Some models put a JSON fence inside the tags.
  const innerFence = closer?.startsWith("<") && (yield* source.eat("```json", "```\n"));
  do {
    yield* skipBlank(source);
    const [from, before] = [source.at, calls.length];
    if (!(yield* readCalls(attempt))) return yield* refuse(attempt, from);
    yield* source.eatWhile(/[ \t\r;,}]/);
    if (closer === undefined) continue;
    // More on the same line may be arguments that a stray bracket cut from the call.
    if (!/^[\n<`~#/]?$/.test(yield* source.peek()) && !(yield* seesCall(attempt))) {
      attempt.tool = calls.splice(before)[0]?.tool;
      return yield* refuse(attempt, from);
    }
    yield* skipBlank(source);
    if (innerFence && (yield* source.eat("```"))) yield* skipBlank(source);
    if (yield* eatCloser(source, closer)) break;
  } while (yield* seesCall(attempt));
  return "calls";
}

/** Calls that nothing announced. They must fill their fence or, with no `fence`, end their line. */
export function* readUnmarkedBlock(attempt: Attempt, fence?: string): Reading<Outcome> {
  const { source } = attempt;
  const space = fence ? /[\s;,]/ : /[ \t\r;,]/;
  yield* source.eatWhile(space);
  while (yield* seesCall(attempt)) {
    const from = source.at;
    if (!(yield* readCalls(attempt))) {
      const isOffered = attempt.tool !== undefined && attempt.catalogue.offers(attempt.tool);
      // `tool(x)` with no literal is how prose and programs mention a function.
      const isMeant = isOffered && (/^\[?\s*\{/.test(source.slice(from)) || (yield* endsMidCall(source)));
      return isMeant ? yield* refuse(attempt, from) : "none";
    }
    yield* source.eatWhile(space);
  }
  if (attempt.calls.length === 0) return "none";
  const isOver = !(yield* source.peek()) || (yield* source.sees(...END_TOKENS, "</tool_call>"));
  return isOver || (fence ? yield* eatCloser(source, fence) : yield* source.sees("\n")) ? "calls" : "none";
}

function* endsMidCall(source: Source): Reading<boolean> {
  return !(yield* source.peek()) && source.slice(source.at - 1) !== ")";
}

/** A fence with a label opens the next block, and so is left for it. */
function* eatCloser(source: Source, closer: string): Reading<boolean> {
  if (closer.startsWith("<")) return (yield* source.eat(closer)) !== undefined;
  const from = source.at;
  const run = yield* source.eatWhile(/[`~]/);
  if (run.length >= 3 && !/[a-z]/.test(yield* source.peek())) return true;
  source.at = from;
  return false;
}

function* refuse({ source, catalogue, calls, tool }: Attempt, from: number): Reading<"broken"> {
  const cutOff = source.ranOut;
  yield* source.eatWhile(/[^\n`<]/, 200);
  const text = source.slice(from).trim();
  const call: ProposedCall = {
    type: "call",
    tool: tool ? catalogue.resolve(tool) : "(unnamed)",
    arguments: passesForArguments(text) ? `unreadable: ${text}` : text,
  };
  calls.push(cutOff ? { ...call, cutOff } : call);
  return "broken";
}

function passesForArguments(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return text === "";
  }
}
