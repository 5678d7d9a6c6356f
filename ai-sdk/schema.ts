import { loadPeer } from "../core/base/peer.ts";
import { isStandardSchema, type StandardResult, type StandardSchema } from "../core/define/standard-schema.ts";
import { isZodSchema, type JsonSchema, type Schema } from "../core/define/tool.ts";
import { validate } from "../tools/schema/index.ts";

/** What the AI SDK's `jsonSchema()` and `zodSchema()` return. */
interface SdkSchema {
  jsonSchema: JsonSchema | PromiseLike<JsonSchema>;
  validate?(value: unknown): SdkResult | PromiseLike<SdkResult>;
}

type SdkResult = { success: true; value: unknown } | { success: false; error: Error };

/** Any schema that the AI SDK takes, as one that Outlast takes. */
export function schemaOf(given: unknown): Schema {
  if (isZodSchema(given)) return given;
  if (isStandardSchema(given)) {
    if (given["~standard"].vendor !== "zod") return given;
    // Only the AI SDK can write a zod 3 schema as JSON Schema.
    const loadSdk = (): Promise<typeof import("ai")> => loadPeer(import("ai"), "ai", "A zod 3 schema");
    return standardOf(async () => (await loadSdk()).asSchema(given as never).jsonSchema, given["~standard"].validate);
  }
  if (typeof given === "function") return schemaOf(given());

  const { jsonSchema, validate: own } = given as SdkSchema;
  if (!jsonSchema) return given as JsonSchema;
  if (!own && typeof jsonSchema.then !== "function") return jsonSchema as JsonSchema;
  return standardOf(
    () => jsonSchema,
    async (value) => {
      if (own) return resultOf(await own(value));
      const checked = await validate(await jsonSchema, value);
      return checked.ok ? { value } : { issues: [{ message: checked.problem }] };
    },
  );
}

function standardOf(input: () => unknown, check: StandardSchema["~standard"]["validate"]): StandardSchema {
  return { "~standard": { version: 1, vendor: "ai", validate: check, jsonSchema: { input } } } as StandardSchema;
}

function resultOf(result: SdkResult): StandardResult<unknown> {
  if (result.success) return { value: result.value };
  const { issues, message } = result.error as Error & { issues?: unknown };
  return { issues: Array.isArray(issues) ? issues : [{ message }] };
}
