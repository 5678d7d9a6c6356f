import { z } from "zod";
import { ConfigError } from "../../core/base/errors.ts";
import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import { isStandardSchema } from "../../core/define/standard-schema.ts";
import { isZodSchema, type Schema } from "../../core/define/tool.ts";
import { resolve } from "../../core/repair/guide.ts";
import { standardTextOf } from "./standard.ts";
import { steadyText } from "./steady.ts";

const texts = new WeakMap<Schema, string>();

/** `jsonSchemaOf`, the same on every worker. Other libraries' schemas are made steady as they are compiled. */
export async function steadySchemaOf(schema: Schema): Promise<JsonObject> {
  if (isZodSchema(schema) && !texts.has(schema)) texts.set(schema, await steadyText(() => write(schema)));
  return jsonSchemaOf(schema);
}

/** What the model sees, as a fresh copy. Call `checkSchema` first. Throws a ConfigError if JSON Schema cannot express it. */
export function jsonSchemaOf(schema: Schema): JsonObject {
  const { $schema: _dialect, ...root } = JSON.parse(textOf(schema)) as JsonObject;
  // Providers want `type` at the root, where a named schema has only a reference.
  const { $ref, ...rest } = root;
  const target = typeof $ref === "string" ? resolve(root, $ref) : undefined;
  return isJsonObject(target) && !("properties" in rest) ? { ...target, ...rest } : root;
}

/** The schema as JSON text. It is read once, so later changes to the object are not seen. */
export function textOf(schema: Schema): string {
  const text = texts.get(schema) ?? write(schema);
  texts.set(schema, text);
  return text;
}

function write(schema: Schema): string {
  if (!isZodSchema(schema) && isStandardSchema(schema)) return standardTextOf(schema);
  if (Symbol.for("vercel.ai.schema") in Object(schema)) {
    throw new ConfigError("Only aiSdkTool takes a schema of the AI SDK. Here, give the schema that it wraps.");
  }
  if (!isZodSchema(schema) && (!isJsonObject(schema) || Object.values(schema).some(isCode))) {
    throw new ConfigError(
      "A schema must be a zod 4 schema, like z.object({ … }), another Standard Schema or a plain JSON Schema object. " +
        "A zod 3 schema or a bare shape is none of these.",
    );
  }
  try {
    return JSON.stringify(isZodSchema(schema) ? z.toJSONSchema(schema, { io: "input" }) : schema);
  } catch (error) {
    const fix = isZodSchema(schema)
      ? "Take a JSON type and transform it, as in z.iso.datetime().transform((text) => new Date(text))."
      : "Use only JSON values, and $ref for recursion.";
    throw new ConfigError(`The schema cannot be shown to a model: ${causeOf(error, 200)}. ${fix}`, { cause: error });
  }
}

function isCode(value: unknown): boolean {
  return typeof value === "function" || isStandardSchema(value);
}
