import { ConfigError } from "../../core/base/errors.ts";
import { loadPeer } from "../../core/base/peer.ts";
import { causeOf } from "../../core/base/text.ts";
import type { StandardIssue, StandardSchema } from "../../core/define/standard-schema.ts";
import { Guide } from "../../core/repair/guide.ts";
import { MOST_ISSUES, mismatch } from "../../core/repair/report.ts";
import type { Compiled } from "./compile.ts";
import { steadyText } from "./steady.ts";

/** Standard JSON Schema, which a library may implement beside validation. */
interface Converter {
  input(options: { target: string; libraryOptions?: object }): unknown;
}

/** A rule in code, such as a refinement, is left out of the JSON Schema, as zod does. It is still checked. */
const LIBRARY_OPTIONS: Record<string, object> = {
  arktype: {
    fallback: {
      predicate: ({ base }: { base: object }) => base,
      // ArkType would show these as `{}`, though no JSON value could pass.
      proto: ({ proto }: { proto: { name: string } }) => notJson(proto.name),
      date: () => notJson("Date"),
      domain: ({ domain }: { domain: string }) => notJson(domain),
    },
  },
  valibot: {
    overrideAction: ({ jsonSchema }: { jsonSchema: object }) => jsonSchema,
    // Unless the JSON Schema allows other keys in so many words, repairs drop them.
    overrideSchema: ({ valibotSchema, jsonSchema }: { valibotSchema: { type: string }; jsonSchema: object }) =>
      valibotSchema.type === "loose_object" ? { ...jsonSchema, additionalProperties: true } : undefined,
  },
};

function notJson(type: string): never {
  throw new Error(`JSON has no ${type}.`);
}

const written = new WeakMap<StandardSchema, string | ConfigError>();

/** A schema that gives no JSON Schema can still check a tool's result, so that error waits until the text is needed. */
export async function compileStandard(schema: StandardSchema): Promise<Compiled> {
  written.set(schema, await write(schema).catch((error: unknown) => cannotShow(schema, error)));
  let guide: Guide | undefined;
  return {
    get guide(): Guide {
      guide ??= new Guide(JSON.parse(standardTextOf(schema)), "all");
      return guide;
    },
    async check(value) {
      const result = await schema["~standard"].validate(value);
      if (!result.issues) return { ok: true, value: result.value };
      const issues = Array.from(result.issues).slice(0, MOST_ISSUES);
      return { ok: false, problems: issues.map((issue) => mismatch(value, keysOf(issue), issue.message)) };
    },
  };
}

/** The JSON Schema of a schema that has been compiled, as text. */
export function standardTextOf(schema: StandardSchema): string {
  const text = written.get(schema) ?? new ConfigError("The schema was read before it was checked.");
  if (typeof text !== "string") throw text;
  return text;
}

async function write(schema: StandardSchema): Promise<string> {
  const { vendor } = schema["~standard"];
  const converter = await converterOf(schema);
  const writeAs = (target: string): Promise<string> =>
    steadyText(async () => JSON.stringify(await converter.input({ target, libraryOptions: LIBRARY_OPTIONS[vendor] })));
  // A library need not know every draft.
  return writeAs("draft-2020-12").catch(() => writeAs("draft-07"));
}

async function converterOf(schema: StandardSchema): Promise<Converter> {
  const { vendor, jsonSchema } = schema["~standard"] as { vendor: string; jsonSchema?: Converter };
  if (jsonSchema) return jsonSchema;
  if (vendor === "valibot") {
    const valibot = await loadPeer(import("@valibot/to-json-schema"), "@valibot/to-json-schema", "A valibot schema");
    return valibot.toStandardJsonSchema(schema as never)["~standard"].jsonSchema as Converter;
  }
  throw new ConfigError(
    `This ${vendor === "zod" ? "zod 3" : vendor} schema gives no JSON Schema, so a model cannot be shown it. ` +
      "Use zod 4, valibot, ArkType, another library that implements Standard JSON Schema, or a plain JSON Schema.",
  );
}

function cannotShow(schema: StandardSchema, cause: unknown): ConfigError {
  if (cause instanceof ConfigError) return cause;
  const problem = `The ${schema["~standard"].vendor} schema cannot be shown to a model as JSON Schema`;
  return new ConfigError(`${problem}: ${causeOf(cause, 200)} Take a JSON type and transform it.`, { cause });
}

function keysOf({ path = [] }: StandardIssue): PropertyKey[] {
  return Array.from(path, (segment) => (typeof segment === "object" ? segment.key : segment));
}
