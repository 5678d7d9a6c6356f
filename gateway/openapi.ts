import { z } from "zod";
import type { JsonObject } from "../core/base/json.ts";
import type { ResolvedOptions } from "./options.ts";
import type { Route } from "./route.ts";
import { refusalSchema } from "./schemas.ts";

const FILE = { "image/*": {}, "application/octet-stream": {} };

/**
 * The OpenAPI 3.1 document, from the schemas that check the routes' input. It uses zod's own JSON Schema, because the
 * generator of @hono/zod-openapi lists required JSON fields as optional, and importing it patches the user's zod.
 */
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

function operationOf(route: Route): object {
  const { name, summary, params, query, headers = {}, body, reply, streams, givesFile } = route;
  const schema = jsonSchemaOf(reply, "output");
  const headerOf = ([name, description]: string[]) => ({ name, in: "header", description, schema: { type: "string" } });
  const description = streams ? "Server-sent events. The schema is that of each one's data." : "Done.";
  return {
    operationId: name,
    summary,
    parameters: [
      ...parametersOf(params, "path"),
      ...parametersOf(query, "query"),
      ...Object.entries(headers).map(headerOf),
    ],
    ...(body && { requestBody: { required: true, content: contentOf(jsonSchemaOf(body, "input")) } }),
    responses: {
      200: {
        description,
        content: givesFile ? FILE : streams ? { "text/event-stream": { schema } } : contentOf(schema),
      },
      default: { description: "A refusal.", content: contentOf({ $ref: "#/components/schemas/Refusal" }) },
    },
  };
}

function contentOf(schema: JsonObject): object {
  return { "application/json": { schema } };
}

function parametersOf(all: z.ZodType | undefined, where: "path" | "query"): object[] {
  const { properties = {}, required = [] } = all ? z.toJSONSchema(all, { io: "input" }) : {};
  const isRequired = (name: string): boolean => required.includes(name);
  return Object.entries(properties).map(([name, schema]) => ({ name, in: where, required: isRequired(name), schema }));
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
