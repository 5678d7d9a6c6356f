import type { z } from "zod";

export type JsonSchema = { readonly [keyword: string]: unknown };

/** A zod schema, or a plain JSON Schema. */
export type Schema = z.ZodType | JsonSchema;

/** What a schema lets through. A plain JSON Schema carries no type, so it gives `Untyped`. */
export type Parsed<S, Untyped = unknown> = S extends z.ZodType ? z.output<S> : Untyped;

/** What a schema takes, before its defaults and transforms. */
export type Unparsed<S, Untyped = unknown> = S extends z.ZodType ? z.input<S> : Untyped;

export function isZodSchema(schema: unknown): schema is z.ZodType {
  return typeof schema === "object" && schema !== null && "_zod" in schema;
}
