import { isJsonObject, type Json, type JsonObject } from "../../../core/base/json.ts";
import type { CallParse } from "./catalogue.ts";
import type { Parser } from "./source.ts";
import { emptyObject, parseValue, readObject } from "./values.ts";

const NAME_KEYS = ["tool", "tool_name", "function", "name", "action"];
const INPUT_KEYS = ["arguments", "parameters", "args", "params", "input", "tool_input", "action_input"];
const WRAPPER_KEYS = ["function", "function_call", "tool_call", "tool_calls"];
const ASIDE_KEYS = ["type", "id", "call_id", "index", "thought"];
const CALL_KEYS = new Set([...NAME_KEYS, ...INPUT_KEYS, ...WRAPPER_KEYS, ...ASIDE_KEYS]);

/** `{"name": …, "arguments": …}` and its kin. */
export function* readJsonCall(parse: CallParse): Parser<boolean> {
  const { source, catalogue, isExplicit } = parse;
  const object = emptyObject();
  let isData = false;
  // Giving up at the first key that no call has lets ordinary JSON stream.
  const accepts = (key: string): boolean => {
    const name = key === "arguments" || key === "parameters" ? nameOf(object) : undefined;
    isData = !isExplicit && (!CALL_KEYS.has(key) || (name !== undefined && !catalogue.offers(name)));
    return !isData;
  };
  const isWhole = yield* readObject(source, object, { accepts });
  if (isData || (!isExplicit && catalogue.mayBeOutput(object))) return false;
  if (!isWhole) {
    if (isExplicit || inputKeyOf(object)) parse.tool = nameOf(object);
    return false;
  }
  const inner = unwrap(object);
  return inner.length > 0 && inner.every((call) => isJsonObject(call) && addCall(parse, call));
}

function addCall({ catalogue, isExplicit, calls }: CallParse, object: JsonObject): boolean {
  const name = nameOf(object);
  if (!name) return false;
  const input = inputOf(object);
  if (!isExplicit) {
    const isBareName = !inputKeyOf(object) && (!object.tool || catalogue.required(name).length > 0);
    const isDefinition = isJsonObject(input) && input.type === "object" && isJsonObject(input.properties);
    const hasOtherKeys = Object.keys(object).some((key) => !CALL_KEYS.has(key));
    if (!catalogue.offers(name) || !isJsonObject(input) || isBareName || isDefinition || hasOtherKeys) return false;
  }
  calls.push(catalogue.call(name, input));
  return true;
}

/** OpenAI's wire shapes: `{"tool_calls": [{"function": {…}}]}` and its parts. */
function unwrap(value: Json): Json[] {
  if (!isJsonObject(value) || nameOf(value)) return [value];
  const inner = WRAPPER_KEYS.map((key) => value[key]).find((item) => typeof item === "object" && item !== null);
  return inner ? [inner].flat().flatMap(unwrap) : [value];
}

function nameOf(object: JsonObject): string | undefined {
  return NAME_KEYS.map((key) => object[key]).find((value) => typeof value === "string");
}

function inputKeyOf(object: JsonObject): string | undefined {
  return INPUT_KEYS.find((key) => key in object);
}

function inputOf(object: JsonObject): Json {
  const inputKey = inputKeyOf(object);
  const input = (inputKey ? object[inputKey] : undefined) ?? {};
  if (typeof input === "string") return input.trim() ? (parseValue(input) ?? input) : {};
  if (inputKey) return input;
  // The arguments stand beside the name. Leaving them out would run another call than the one meant.
  const nameKey = NAME_KEYS.find((key) => typeof object[key] === "string");
  const isArgument = ([key, value]: [string, Json]): boolean =>
    key !== nameKey && !(key === "type" && value === "function");
  return Object.fromEntries(Object.entries(object).filter(isArgument));
}
