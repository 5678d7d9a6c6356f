import { ToolError } from "../../core/base/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Inject } from "../../core/define/mcp.ts";
import type { Actor } from "../../core/define/tool.ts";
import { list } from "../../core/repair/branch.ts";
import { resolve } from "../../core/repair/guide.ts";

/** The keywords whose schemas describe the same object as their parent. */
const SAME_OBJECT = ["allOf", "anyOf", "oneOf", "then", "else"];
const MOST_SCHEMAS = 1000;

/** A tool's schema without the named arguments, and which of those it had. */
export function withoutArguments(root: JsonObject, names: readonly string[]): { schema: JsonObject; found: string[] } {
  const found = new Set<string>();
  const isKept = (name: Json): boolean => {
    if (names.includes(name as string)) found.add(name as string);
    return !names.includes(name as string);
  };
  let visits = 0;
  const strip = (node: Json): Json => {
    if (Array.isArray(node)) return node.map(strip);
    if (!isJsonObject(node)) return node;
    if (++visits > MOST_SCHEMAS) throw new Error("its schema refers to itself, so `inject` cannot be applied.");
    // The target is copied in, since a nested argument may refer to it too and must keep its fields.
    const target = typeof node.$ref === "string" ? resolve(root, node.$ref) : undefined;
    const { $ref: _, ...rest } = node;
    if (isJsonObject(target) && "properties" in rest) return strip({ ...rest, allOf: [target, ...list(rest.allOf)] });
    if (isJsonObject(target)) return strip({ ...target, ...rest });

    const copy = { ...node };
    const { properties, required } = node;
    if (isJsonObject(properties)) {
      copy.properties = Object.fromEntries(Object.entries(properties).filter(([name]) => isKept(name)));
    }
    if (Array.isArray(required)) copy.required = required.filter(isKept);
    for (const keyword of SAME_OBJECT.filter((each) => each in node)) copy[keyword] = strip(node[keyword] as Json);
    return copy;
  };
  const schema = names.length > 0 ? (strip(root) as JsonObject) : root;
  return { schema: found.size > 0 ? withoutUnusedDefinitions(schema) : root, found: [...found] };
}

/** The arguments to send. A value that was proposed under an injected name never survives, even where none is filled. */
export function withInjected(
  input: JsonObject,
  { inject, filled, actor }: { inject: Inject; filled: readonly string[]; actor: Actor },
): JsonObject {
  const proposed = Object.entries(input).filter(([name]) => !Object.hasOwn(inject, name));
  return Object.fromEntries([...proposed, ...filled.map((name) => [name, injectedValue(name, inject, actor)])]);
}

function injectedValue(name: string, inject: Inject, actor: Actor): Json {
  let value: unknown;
  try {
    value = inject[name]?.(actor);
  } catch (error) {
    throw new ToolError(`Not run: inject.${name} threw: ${causeOf(error)}`);
  }
  if (value instanceof Promise) {
    value.catch(() => {});
    throw new ToolError(`Not run: inject.${name} must return its value, not a promise.`);
  }
  // Left out, an optional filter such as a tenant would widen the call to everyone's data.
  if (value === undefined || value === null) throw new ToolError(`Not run: the actor has no value for ${name}.`);
  return value as Json;
}

/** An unused definition that `strip` has inlined would still show the injected argument to the model. */
function withoutUnusedDefinitions(schema: JsonObject): JsonObject {
  const text = JSON.stringify(schema);
  const copy = { ...schema };
  for (const keyword of ["$defs", "definitions"]) {
    const all = schema[keyword];
    // A name that a reference has to escape is kept unexamined.
    const isUsed = ([name]: [string, Json]): boolean => /\W/.test(name) || text.includes(`#/${keyword}/${name}`);
    if (isJsonObject(all)) copy[keyword] = Object.fromEntries(Object.entries(all).filter(isUsed));
  }
  return copy;
}
