import { isJsonObject, type Json } from "../../../core/base/json.ts";
import type { CallParse } from "./catalogue.ts";
import type { Parser, Source } from "./source.ts";
import { emptyObject, readItems, readValue, skipBlank } from "./values.ts";

/** `tool("a", b=1)`, from its opening parenthesis. Arguments must be literals: nothing is evaluated. */
export function* readPythonArguments({ source, catalogue, calls }: CallParse, tool: string): Parser<boolean> {
  const positional: Json[] = [];
  const input = emptyObject();
  source.at++;
  const isWhole = yield* readItems(source, ")", function* () {
    const keyword = (yield* source.ahead(readKeyword(source))) && (yield* readKeyword(source));
    const value = yield* readValue(source, 1);
    if (value === undefined || (keyword && keyword in input)) return false;
    if (keyword) input[keyword] = value;
    else positional.push(value);
    return true;
  });
  if (!isWhole) return false;

  const parameters = catalogue.parameters(tool);
  const [first] = positional;
  const isAlone = positional.length === 1 && Object.keys(input).length === 0;
  if (isAlone && isJsonObject(first) && !catalogue.types(tool, parameters[0] ?? "").includes("object")) {
    calls.push(catalogue.call(tool, first));
    return true;
  }
  for (const [index, value] of positional.entries()) {
    const parameter = parameters[index];
    if (parameter === undefined || parameter in input) return false;
    input[parameter] = value;
  }
  calls.push(catalogue.call(tool, input));
  return true;
}

function* readKeyword(source: Source): Parser<string | undefined> {
  const word = yield* source.eatWhile(/[\p{L}\d_$-]/u);
  yield* skipBlank(source);
  return word && (yield* source.eat("=", ":")) ? word : undefined;
}
