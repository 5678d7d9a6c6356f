import type { Json } from "../../../core/base/json.ts";
import type { CallParse } from "./catalogue.ts";
import type { Parser, Source } from "./source.ts";
import { emptyObject, parseValue, readValue } from "./values.ts";

/** After `<function=`: Llama's `name>{…}</function>`, or Qwen's `name><parameter=key>value</parameter></function>`. */
export function* readXmlCall(parse: CallParse): Parser<boolean> {
  const { source, catalogue, calls } = parse;
  const tool = yield* readTagName(source);
  parse.tool = tool;
  if (!tool) return false;
  yield* source.eatWhile(/\s/);
  if ((yield* source.peek()) === "{") {
    const input = yield* readValue(source, 1);
    if (input === undefined) return false;
    if (yield* source.ahead(readAfterSpace(source, "</function>"))) yield* readAfterSpace(source, "</function>");
    calls.push(catalogue.call(tool, input));
    return true;
  }
  const input = emptyObject();
  for (;;) {
    const tag = yield* readAfterSpace(source, "<parameter=", "</function>");
    if (tag === "</function>") break;
    const key = tag && (yield* readTagName(source));
    const text = key ? yield* readRawValue(source) : undefined;
    if (!key || text === undefined) return false;
    input[key] = typed(text, catalogue.types(tool, key));
  }
  calls.push(catalogue.call(tool, input));
  return true;
}

function* readTagName(source: Source): Parser<string | undefined> {
  const name = yield* source.eatWhile(/[^<>\n]/, 200);
  return (yield* source.eat(">")) && name.replace(/["']/g, "").trim();
}

function* readAfterSpace(source: Source, ...tags: string[]): Parser<string | undefined> {
  yield* source.eatWhile(/\s/);
  return yield* source.eat(...tags);
}

/** Values are not escaped, so `</parameter>` closes one only where the call can go on after it. */
function* readRawValue(source: Source): Parser<string | undefined> {
  const from = source.at;
  for (;;) {
    yield* source.eatWhile(/[^<]/);
    const to = source.at;
    const isUnclosed = source.slice(to - 1) === "\n" && (yield* source.sees("<parameter="));
    if (isUnclosed || !(yield* source.peek())) return undefined;
    if (!(yield* source.eat("</parameter>"))) source.at++;
    else if (yield* source.ahead(readAfterSpace(source, "<parameter=", "</function>"))) {
      return source.slice(from, to).replace(/^\r?\n|\r?\n$/g, "");
    }
  }
}

function typed(text: string, types: string[]): Json {
  if (types.includes("string")) return types.includes("null") && /^(null|None)$/.test(text) ? null : text;
  const value = parseValue(text);
  return value === undefined || (typeof value === "string" && types.length === 0) ? text : value;
}
