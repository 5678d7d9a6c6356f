import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";

const KEYWORD = "x-mcp-header";
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** Why the arguments that a schema wants repeated in HTTP headers cannot be. The protocol has such a tool left out. */
export function headerProblem(schema: JsonObject): string | undefined {
  const marked = markedIn(schema);
  const names = marked.map((each) => each[KEYWORD]);
  const isValid =
    marked.every(({ type }) => type === "string" || type === "integer" || type === "boolean") &&
    names.every((name) => typeof name === "string" && HEADER_NAME.test(name)) &&
    new Set(names.map((name) => String(name).toLowerCase())).size === names.length &&
    countIn(schema) === marked.length;
  return isValid
    ? undefined
    : `each ${KEYWORD} must be a header's name, used once, on a string, integer or boolean property.`;
}

/** Only a chain of `properties` leads to an argument that may be a header. */
function markedIn({ properties }: JsonObject): JsonObject[] {
  const children = Object.values(isJsonObject(properties) ? properties : {}).filter(isJsonObject);
  return children.flatMap((child) => [...(KEYWORD in child ? [child] : []), ...markedIn(child)]);
}

function countIn(node: Json): number {
  if (typeof node !== "object" || node === null) return 0;
  const own = isJsonObject(node) && KEYWORD in node && !isJsonObject(node[KEYWORD]) ? 1 : 0;
  return Object.values(node).reduce((sum: number, child) => sum + countIn(child), own);
}
