import type { CallParse } from "./catalogue.ts";
import { readJsonCall } from "./json-call.ts";
import { readPythonArguments } from "./python-call.ts";
import type { Parser, Source } from "./source.ts";
import { readItems, readValue, skipBlank } from "./values.ts";
import { readXmlCall } from "./xml-call.ts";

/** One call in any syntax, or a list of them. A list counts whole or not at all. */
export function* readCalls(parse: CallParse): Parser<boolean> {
  const { source, calls } = parse;
  const before = calls.length;
  parse.tool = undefined;
  source.ranOut = false;
  const isWhole = (yield* source.eat("["))
    ? yield* readItems(source, "]", () => readCall(parse))
    : yield* readCall(parse);
  if (isWhole && calls.length > before) return true;
  parse.tool ??= calls[before]?.tool;
  calls.length = before;
  return false;
}

/** Whether the cursor is at something that begins as a call does. */
export function* seesCall({ source, catalogue, isExplicit }: CallParse): Parser<boolean> {
  function* look(): Parser<boolean> {
    if (yield* source.eat("[")) yield* source.eatWhile(/\s/);
    if (yield* source.sees("{")) return true;
    if (!isExplicit) return (yield* source.sees(...catalogue.callOpeners)) !== undefined;
    if (yield* source.sees("<function=")) return true;
    const name = yield* readName(source);
    if (catalogue.offers(name)) yield* source.eatWhile(/\s/);
    return name !== "" && (yield* source.sees("(", "{", "[ARGS]", "[CALL_ID]")) !== undefined;
  }
  return yield* source.ahead(look());
}

function* readCall(parse: CallParse): Parser<boolean> {
  const { source, catalogue, isExplicit, calls } = parse;
  parse.tool = undefined;
  if (yield* source.sees("{")) return yield* readJsonCall(parse);
  if (isExplicit && (yield* source.eat("<function="))) return yield* readXmlCall(parse);

  const isPrinted = !catalogue.offers("print") && (yield* source.eat("print("));
  if (isPrinted) yield* skipBlank(source);
  const tool = yield* readName(source);
  if (catalogue.offers(tool)) parse.tool = tool;
  if (!tool || !(isExplicit || parse.tool)) return false;
  if (isExplicit) yield* source.eatWhile(/\s/);
  if (yield* source.sees("(")) {
    parse.tool = tool;
    if (!(yield* readPythonArguments(parse, tool))) return false;
    if (isPrinted) yield* skipBlank(source);
    return !isPrinted || (yield* source.eat(")")) !== undefined;
  }

  // Mistral's `name[ARGS]{…}`, whose markers a server may have removed.
  if (yield* source.eat("[CALL_ID]")) yield* readName(source);
  if (!isExplicit || !((yield* source.eat("[ARGS]")) ?? (yield* source.sees("{")))) return false;
  parse.tool = tool;
  const input = yield* readValue(source, 1);
  if (input !== undefined) calls.push(catalogue.call(tool, input));
  return input !== undefined;
}

function readName(source: Source): Parser<string> {
  return source.eatWhile(/[\w.-]/, 200);
}
