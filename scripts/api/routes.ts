import { z } from "zod";
import { ROUTES } from "../../dist/gateway/gateway.js";
import { refusalSchema } from "../../dist/gateway/schemas.js";

type Schema = z.core.JSONSchema.JSONSchema;

const BOUNDS = ["pattern", "minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems", "default"] as const;

/** Each route with what it takes and gives, from the schemas that check them. */
export function routesReport(): string {
  const routes = ROUTES.map(({ method, path, name, params, query, headers = {}, body, reply, streams }) =>
    [
      `${method.toUpperCase()} ${path} (${name})`,
      ...part("path", params, "input"),
      ...part("query", query, "input"),
      ...Object.keys(headers).map((header) => `  header: ${header}`),
      ...part("body", body, "input"),
      ...part(streams ? "events" : "reply", reply, "output"),
    ].join("\n"),
  );
  const refusal = ["A refusal, from any route", ...part("reply", refusalSchema, "output")].join("\n");
  return `${["GET / (the chat page)", "GET /openapi.json", ...routes, refusal].join("\n\n")}\n`;
}

function part(name: string, schema: z.ZodType | undefined, io: "input" | "output"): string[] {
  return schema ? [indented(`${name}: ${typeOf(z.toJSONSchema(schema, { io }))}`)] : [];
}

/** In TypeScript's notation, with any bounds after it. */
function typeOf(schema: Schema): string {
  const choices = schema.oneOf ?? schema.anyOf;
  const values = schema.const === undefined ? schema.enum : [schema.const];
  if (choices) return choices.map(typeOf).join(" | ");
  if (values) return values.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.properties) return objectOf(schema);
  const bounds = BOUNDS.filter((key) => key in schema && Math.abs(Number(schema[key])) !== Number.MAX_SAFE_INTEGER);
  const type = schema.items ? `Array<${typeOf(schema.items as Schema)}>` : (schema.type ?? "Json");
  return [type, ...bounds.map((key) => `(${key} ${schema[key]})`)].join(" ");
}

function objectOf({ properties = {}, required = [] }: Schema): string {
  const fields = Object.entries(properties).map(
    ([name, field]) => `${name}${required.includes(name) ? "" : "?"}: ${typeOf(field as Schema)}`,
  );
  const line = `{ ${fields.join("; ")} }`;
  return line.length <= 80 && !line.includes("\n") ? line : `{\n${indented(fields.join("\n"))}\n}`;
}

function indented(text: string): string {
  return text.replace(/^/gm, "  ");
}
