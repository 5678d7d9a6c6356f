import { z } from "zod";
import type { Json } from "../../../core/base/json.ts";
import { Refusal } from "../wire.ts";

const name = z
  .string()
  .max(64)
  .regex(/^[a-zA-Z0-9_-]+$/);
const schema = z.record(z.string(), z.custom<Json>());
const textPart = z.object({ type: z.literal("text"), text: z.string() });
const userPart = z.discriminatedUnion("type", [
  textPart,
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string().regex(/^(data|https?):/) }) }),
  z.object({
    type: z.literal("file"),
    file: z.object({ filename: z.string(), file_data: z.string().startsWith("data:") }),
  }),
]);
const text = z.union([z.string(), z.array(textPart).min(1)]);

const call = z.object({
  id: z.string(),
  type: z.literal("function"),
  function: z.object({ name, arguments: z.string() }),
  extra_content: z.object({ google: z.object({ thought_signature: z.string() }).optional() }).optional(),
});

const message = z.discriminatedUnion("role", [
  z.object({ role: z.literal(["system", "developer"]), content: text }),
  z.object({ role: z.literal("user"), content: z.union([z.string(), z.array(userPart).min(1)]) }),
  z.object({
    role: z.literal("assistant"),
    content: text.nullish(),
    tool_calls: z.array(call).min(1).nullish(),
    reasoning_content: z.string().nullish(),
    reasoning_details: z.array(z.object({ type: z.string(), data: z.string().optional() })).nullish(),
  }),
  z.object({ role: z.literal("tool"), tool_call_id: z.string(), content: text }),
]);

const tool = z.object({
  type: z.literal("function"),
  function: z.object({
    name,
    description: z.string().optional(),
    parameters: schema.optional(),
    strict: z.boolean().nullish(),
  }),
});

const chatShape = z.object({
  model: z.string().min(1),
  messages: z.array(message).min(1),
  tools: z.array(tool).min(1).max(128).optional(),
  tool_choice: z
    .union([
      z.enum(["auto", "none", "required"]),
      z.object({ type: z.literal("function"), function: z.object({ name }) }),
    ])
    .optional(),
  parallel_tool_calls: z.boolean().optional(),
  max_tokens: z.int().min(1).nullish(),
  max_completion_tokens: z.int().min(1).nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  stop: z.union([z.string(), z.array(z.string())]).nullish(),
  reasoning_effort: z.string().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().optional() }).nullish(),
  response_format: z
    .discriminatedUnion("type", [
      z.object({ type: z.literal(["text", "json_object"]) }),
      z.object({
        type: z.literal("json_schema"),
        json_schema: z.object({ name, schema, strict: z.boolean().nullish() }),
      }),
    ])
    .optional(),
});

export type Chat = z.infer<typeof chatShape>;
export type Message = z.infer<typeof message>;

export function checkShape(body: Json): Chat {
  const [issue] = chatShape.safeParse(body).error?.issues ?? [];
  if (!issue) return body as Chat;
  const param = z.core.toDotPath(issue.path) || "body";
  throw new Refusal(400, `Invalid '${param}': ${issue.message}.`, { fields: { param } });
}
