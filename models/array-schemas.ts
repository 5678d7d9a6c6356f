import { isJsonObject, type Json, type JsonObject } from "../core/base/json.ts";

const BY_NAME = /^(properties|patternProperties|dependentSchemas|dependencies|\$defs|definitions)$/;
const NESTED =
  /^(items|(prefix|additional|unevaluated)Items|(additional|unevaluated)Properties|contains|(any|one|all)Of|not|if|then|else)$/;

/**
 * Writes every array in the one form that all providers read. Claude refuses a tuple of draft 7, and OpenAI an array
 * with no `items`, and either refuses the whole request for it.
 */
export function withPortableArrays(schema: JsonObject): JsonObject {
  const node: JsonObject = Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, within(key, value)]));
  if (typeof node.$ref === "string") {
    node.$ref = node.$ref.replace(/\/items(?=\/\d+(\/|$))/g, "/prefixItems").replace(/\/additionalItems\b/g, "/items");
  }
  if (!Array.isArray(node.items) && ![node.type].flat().includes("array")) return node;

  const { items, prefixItems, additionalItems, ...rest } = node;
  const [first, others] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
  const tuple = Array.isArray(first) ? first : [];
  // Some servers read `items` alone, so it has to allow the tuple's own members.
  const members = tuple.length > 1 ? { anyOf: tuple } : (tuple[0] ?? {});
  return {
    ...rest,
    ...(tuple.length > 0 && { prefixItems: tuple }),
    items: isJsonObject(others) ? others : members,
    ...(others === false && { maxItems: rest.maxItems ?? tuple.length }),
  };
}

/** A value under any other keyword, such as `const`, is data. */
function within(keyword: string, value: Json): Json {
  const adapt = (inner: Json): Json =>
    Array.isArray(inner) ? inner.map(adapt) : isJsonObject(inner) ? withPortableArrays(inner) : inner;
  if (NESTED.test(keyword)) return adapt(value);
  if (!BY_NAME.test(keyword) || !isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, adapt(inner)]));
}
