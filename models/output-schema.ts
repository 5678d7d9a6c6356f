import { isJsonObject, type Json, type JsonObject } from "../core/base/json.ts";
import { target } from "./tool-schema.ts";

const KEPT = new Set(["type", "required", "enum", "const", "description", "title", "$ref"]);
/** Rules that decoders refuse, and that a schema is still useful without. */
const LOOSENED =
  /^(\$schema|\$id|\$comment|default|examples|deprecated|readOnly|format|pattern|multipleOf|uniqueItems|(min|max)(imum|Length|Items)|exclusiveM(in|ax)imum)$/;

interface StrictSchema {
  schema: JsonObject;
  text: string;
  /** OpenAI's strict mode has no optional properties. */
  allRequired: boolean;
}

const adapted = new WeakMap<JsonObject, StrictSchema | undefined>();

/**
 * An output schema in the subset that providers can enforce while decoding: closed objects, with no bounds.
 * Undefined if that would rule out valid answers, as for a record, a tuple or a recursive type.
 */
export function strictSchema(schema: JsonObject): StrictSchema | undefined {
  if (!adapted.has(schema)) adapted.set(schema, adapt(schema));
  return adapted.get(schema);
}

function adapt(root: JsonObject): StrictSchema | undefined {
  let fits = root.type === "object" && !root.anyOf && !root.oneOf && !isRecursive(root, root, new Map());
  let allRequired = true;

  function close(node: Json): Json {
    if (!isJsonObject(node) || !["type", "$ref", "anyOf", "oneOf", "enum", "const"].some((key) => key in node)) {
      fits = false;
      return node;
    }
    // Strict mode takes nothing beside a reference. The model reads the rest in the schema's own text.
    if (node !== root && typeof node.$ref === "string" && !node.properties) return { $ref: node.$ref };
    const closed: JsonObject = {};
    for (const [key, value] of Object.entries(node)) {
      if (KEPT.has(key)) closed[key] = value;
      else if (key === "items") closed.items = close(value);
      else if ((key === "anyOf" || key === "oneOf") && Array.isArray(value)) closed.anyOf = value.map(close);
      else if (["properties", "$defs", "definitions"].includes(key) && isJsonObject(value)) {
        closed[key] = Object.fromEntries(Object.entries(value).map(([name, child]) => [name, close(child)]));
      } else if (!LOOSENED.test(key) && !(key === "additionalProperties" && value === false)) fits = false;
    }
    if ([node.type].flat().includes("object")) {
      const required = Array.isArray(node.required) ? node.required : [];
      if (!isJsonObject(node.properties)) fits = false;
      else if (Object.keys(node.properties).some((name) => !required.includes(name))) allRequired = false;
      closed.additionalProperties = false;
    }
    return closed;
  }

  const schema = close(root) as JsonObject;
  return fits ? { schema, text: JSON.stringify(schema), allRequired } : undefined;
}

/** A reference that leads outside the schema counts too, since no provider can follow it. */
function isRecursive(node: Json | undefined, root: JsonObject, visits: Map<Json, "open" | "done">): boolean {
  if (typeof node !== "object" || node === null) return node === undefined;
  if (visits.has(node)) return visits.get(node) === "open";
  visits.set(node, "open");
  const referred = isJsonObject(node) && typeof node.$ref === "string" ? [target(node.$ref, root)] : [];
  const found = [...Object.values(node), ...referred].some((child) => isRecursive(child, root, visits));
  visits.set(node, "done");
  return found;
}
