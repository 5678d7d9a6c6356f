import { LRUCache } from "lru-cache";
import { isStandardSchema } from "../../core/define/standard-schema.ts";
import { isZodSchema, type Schema } from "../../core/define/tool.ts";
import type { Guide } from "../../core/repair/guide.ts";
import { textOf } from "./json-schema.ts";
import { compileStandard } from "./standard.ts";
import { compileZod } from "./zod.ts";

export type Checked = { ok: true; value: unknown } | { ok: false; problems: string[] };

export interface Compiled {
  guide: Guide;
  /** Decides what is valid. It runs the user's refinements, so it may throw. */
  check(value: unknown): Promise<Checked>;
}

const byObject = new WeakMap<Schema, Compiled>();
/** Plain schemas from an MCP server or a database are new objects on every turn, with the same text. */
const byText = new LRUCache<string, Compiled>({
  max: 10_000,
  maxSize: 8 * 1024 * 1024,
  sizeCalculation: (_compiled, text) => text.length,
});

export async function compile(schema: Schema): Promise<Compiled> {
  const compiled = byObject.get(schema) ?? (await compileNew(schema));
  byObject.set(schema, compiled);
  return compiled;
}

function compileNew(schema: Schema): Compiled | Promise<Compiled> {
  if (isZodSchema(schema)) return compileZod(schema);
  return isStandardSchema(schema) ? compileStandard(schema) : fromText(textOf(schema));
}

async function fromText(text: string): Promise<Compiled> {
  const { compilePlain } = await import("./ajv.ts");
  const compiled = byText.get(text) ?? compilePlain(text);
  byText.set(text, compiled);
  return compiled;
}
