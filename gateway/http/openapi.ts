import { z } from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import type { ResolvedOptions } from "../options.ts";
import type { Route } from "../route.ts";
import { refusalSchema } from "./schemas.ts";

/** The OpenAPI 3.1 document, from the schemas that the routes check by. */
export function openApiOf(routes: readonly Route[], { auth }: ResolvedOptions): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) paths[route.path] = { ...paths[route.path], [route.method]: operationOf(route) };
  const takesJwt = typeof auth === "object";
  return {
    openapi: "3.1.0",
    info: { title: "Outlast gateway", version: "1" },
    // Relative to this document, so it holds wherever the gateway is mounted.
    servers: [{ url: "." }],
    ...(takesJwt && { security: [{ jwt: [] }] }),
    paths,
    components: {
      schemas: { Refusal: jsonSchemaOf(refusalSchema, "output") },
      ...(takesJwt && { securitySchemes: { jwt: { type: "http", scheme: "bearer", bearerFormat: "JWT" } } }),
    },
  };
}

function operationOf({ name, summary, params, query, headers = {}, body, reply, streams }: Route): object {
  const schema = jsonSchemaOf(reply, "output");
  return {
    operationId: name,
    summary,
    parameters: [
      ...parametersOf(params, "path"),
      ...parametersOf(query, "query"),
      ...Object.entries(headers).map(([name, description]) => ({
        name,
        in: "header",
        description,
        schema: { type: "string" },
      })),
    ],
    ...(body && {
      requestBody: { required: true, content: { "application/json": { schema: jsonSchemaOf(body, "input") } } },
    }),
    responses: {
      200: streams
        ? {
            description: "Server-sent events. The schema is that of each one's data.",
            content: { "text/event-stream": { schema } },
          }
        : { description: "Done.", content: { "application/json": { schema } } },
      default: {
        description: "A refusal.",
        content: { "application/json": { schema: { $ref: "#/components/schemas/Refusal" } } },
      },
    },
  };
}

function parametersOf(all: z.ZodType | undefined, place: "path" | "query"): object[] {
  const { properties = {}, required = [] } = all ? z.toJSONSchema(all, { io: "input" }) : {};
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: place,
    required: required.includes(name),
    schema,
  }));
}

/** Replies may gain fields, so a generated client must not refuse those that it does not know. */
function jsonSchemaOf(schema: z.ZodType, io: "input" | "output"): JsonObject {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, {
    io,
    override({ jsonSchema }) {
      if (io === "output" && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
    },
  });
  return rest as JsonObject;
}
