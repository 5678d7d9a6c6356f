import type { ProposedCall } from "../../../core/define/model.ts";
import { isJson } from "../../replies.ts";
import { readCalls, seesCall } from "./calls.ts";
import type { CallParse } from "./catalogue.ts";
import { END_TOKENS } from "./markers.ts";
import type { Parser, Source } from "./source.ts";
import { skipBlank } from "./values.ts";

/** `broken` ends with a call that must be refused. `none` means that the text is no call after all. */
export type BlockResult = "calls" | "broken" | "none";

/** The body of a call fence or tag, up to and including `closer`, which may be missing. */
export function* readMarkedBlock(parse: CallParse, closer: string | undefined): Parser<BlockResult> {
  const { source, calls } = parse;
  yield* skipBlank(source);
  // Some models put a JSON fence inside the tags.
  const innerFence = closer?.startsWith("<") && (yield* source.eat("```json", "```\n"));
  do {
    yield* skipBlank(source);
    const [from, before] = [source.at, calls.length];
    if (!(yield* readCalls(parse))) return yield* refuse(parse, from);
    yield* source.eatWhile(/[ \t\r;,}]/);
    if (closer === undefined) continue;
    // More on the same line may be arguments that a stray bracket cut from the call.
    if (!/^[\n<`~#/]?$/.test(yield* source.peek()) && !(yield* seesCall(parse))) {
      parse.tool = calls.splice(before)[0]?.tool;
      return yield* refuse(parse, from);
    }
    yield* skipBlank(source);
    if (innerFence && (yield* source.eat("```"))) yield* skipBlank(source);
    if (yield* eatCloser(source, closer)) break;
  } while (yield* seesCall(parse));
  return "calls";
}

/** Calls that nothing announced. They must fill their fence or, with no `fence`, end their line. */
export function* readUnmarkedBlock(parse: CallParse, fence?: string): Parser<BlockResult> {
  const { source } = parse;
  const space = fence ? /[\s;,]/ : /[ \t\r;,]/;
  yield* source.eatWhile(space);
  while (yield* seesCall(parse)) {
    const from = source.at;
    if (!(yield* readCalls(parse))) {
      const isOffered = parse.tool !== undefined && parse.catalogue.offers(parse.tool);
      // `tool(x)` with no literal is how prose and programs mention a function.
      const isMeant = isOffered && (/^\[?\s*\{/.test(source.slice(from)) || (yield* endsMidCall(source)));
      return isMeant ? yield* refuse(parse, from) : "none";
    }
    yield* source.eatWhile(space);
  }
  if (parse.calls.length === 0) return "none";
  const isOver = !(yield* source.peek()) || (yield* source.sees(...END_TOKENS, "</tool_call>"));
  return isOver || (fence ? yield* eatCloser(source, fence) : yield* source.sees("\n")) ? "calls" : "none";
}

function* endsMidCall(source: Source): Parser<boolean> {
  return !(yield* source.peek()) && source.slice(source.at - 1) !== ")";
}

/** A fence with a label opens the next block, and so is left for it. */
function* eatCloser(source: Source, closer: string): Parser<boolean> {
  if (closer.startsWith("<")) return (yield* source.eat(closer)) !== undefined;
  const from = source.at;
  const run = yield* source.eatWhile(/[`~]/);
  if (run.length >= 3 && !/[a-z]/.test(yield* source.peek())) return true;
  source.at = from;
  return false;
}

function* refuse({ source, catalogue, calls, tool }: CallParse, from: number): Parser<"broken"> {
  const cutOff = source.ranOut;
  yield* source.eatWhile(/[^\n`<]/, 200);
  const text = source.slice(from).trim();
  const call: ProposedCall = {
    type: "call",
    tool: tool ? catalogue.resolve(tool) : "(unnamed)",
    arguments: text === "" || isJson(text) ? `unreadable: ${text}` : text,
  };
  calls.push(cutOff ? { ...call, cutOff } : call);
  return "broken";
}
