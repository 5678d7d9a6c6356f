import { isJsonObject, type Json, type JsonObject } from "../core/base/json.ts";

const REFUSED_AT_ROOT = ["anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"];
const PLAIN_NAME = /^[\w.-]{1,64}$/;
const adapted = new WeakMap<JsonObject, JsonObject>();

const BY_NAME = /^(properties|patternProperties|dependentSchemas|dependencies|\$defs|definitions)$/;
const NESTED =
  /^(items|(prefix|additional|unevaluated)Items|(additional|unevaluated)Properties|contains|(any|one|all)Of|not|if|then|else)$/;

/**
 * A tool's schema with the plain object root that providers insist on. It may accept more than the original, which
 * is still what arguments are checked against; the rules that it loses are quoted in its description.
 */
export function toolSchema(schema: JsonObject, { plainArgumentNames }: { plainArgumentNames: boolean }): JsonObject {
  const result = adapted.get(schema) ?? withObjectRoot(withPortableArrays(schema));
  adapted.set(schema, result);
  return plainArgumentNames ? withPlainNames(result) : result;
}

/** A pattern says the same as a name such as `$filter`, so the model still writes that name and nothing is mapped back. */
function withPlainNames(root: JsonObject): JsonObject {
  const all = Object.entries(root.properties as JsonObject);
  const odd = all.filter(([name]) => !PLAIN_NAME.test(name));
  if (odd.length === 0) return root;
  const patterns = odd.map(([name, schema]) => [`^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`, schema]);
  return {
    ...root,
    properties: Object.fromEntries(all.filter(([name]) => PLAIN_NAME.test(name))),
    patternProperties: { ...(root.patternProperties as JsonObject), ...Object.fromEntries(patterns) },
  };
}

function withObjectRoot(schema: JsonObject): JsonObject {
  const { $schema: _, ...root } = schema;
  const refused = REFUSED_AT_ROOT.filter((keyword) => keyword in root);
  if (refused.length === 0) return { ...root, type: "object", properties: root.properties ?? {} };

  // References into a keyword that is about to go would dangle.
  if (/"\$ref":"#\/(anyOf|oneOf|allOf|not)\b/.test(JSON.stringify(root))) {
    return { type: "object", properties: {}, description: `Must match this JSON Schema: ${JSON.stringify(root)}` };
  }
  const { properties, required } = fieldsOf(root, root, new Set());
  const lost = JSON.stringify(Object.fromEntries(refused.map((keyword) => [keyword, root[keyword]])));
  return {
    ...Object.fromEntries(Object.entries(root).filter(([keyword]) => !refused.includes(keyword))),
    type: "object",
    properties: Object.fromEntries([...properties].map(([name, options]) => [name, eitherOf(options)])),
    ...(required.length > 0 && { required }),
    description: `${typeof root.description === "string" ? `${root.description}\n` : ""}Must also match: ${lost}`,
  };
}

interface Fields {
  properties: Map<string, Json[]>;
  required: string[];
}

/** Every property that any branch has, and those that all alternatives require. */
function fieldsOf(node: Json | undefined, root: JsonObject, seen: Set<Json>): Fields {
  if (!isJsonObject(node) || seen.has(node)) return { properties: new Map(), required: [] };
  seen.add(node);
  const branches = (list: Json | undefined): Fields[] => listOf(list).map((branch) => fieldsOf(branch, root, seen));
  const always = [fieldsOf(target(node.$ref, root), root, seen), ...branches(node.allOf)];
  const alternatives = [...branches(node.anyOf), ...branches(node.oneOf)];

  const own = Object.entries(isJsonObject(node.properties) ? node.properties : {});
  const properties = new Map(own.map(([name, schema]) => [name, [schema]]));
  for (const [name, options] of [...always, ...alternatives].flatMap((branch) => [...branch.properties])) {
    properties.set(name, [...(properties.get(name) ?? []), ...options]);
  }
  const required = new Set([
    ...listOf(node.required).map(String),
    ...always.flatMap((branch) => branch.required),
    ...(alternatives[0]?.required ?? []).filter((name) => alternatives.every((other) => other.required.includes(name))),
  ]);
  return { properties, required: [...required] };
}

function eitherOf(options: Json[]): Json {
  const distinct = [...new Map(options.map((option) => [JSON.stringify(option), option])).values()];
  return distinct.length === 1 ? (distinct[0] ?? {}) : { anyOf: distinct };
}

function listOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

/** What a local `$ref` points to. */
export function target(ref: Json | undefined, root: JsonObject): Json | undefined {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  let node: Json | undefined = root;
  for (const step of ref.split("/").slice(1)) {
    node = isJsonObject(node) ? node[step.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined;
  }
  return node;
}

/**
 * Writes every array in the one form that all providers read. Claude refuses a tuple of draft 7, and OpenAI an array
 * with no `items`, and either refuses the whole request for it.
 */
function withPortableArrays(schema: JsonObject): JsonObject {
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
