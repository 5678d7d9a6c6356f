import { z } from "zod";
import { isJsonObject, type Json } from "../../../core/base/json.ts";
import { clip } from "../../../core/base/text.ts";
import { Refusal, refuse } from "../wire.ts";

/** Checks a body against the service model, and words a breach as the service's front end does. */
export function checkShape<T>(schema: z.ZodType<T>, body: Json): T {
  const parsed = schema.safeParse(body);
  if (parsed.success) return body as T;
  const breaches = parsed.error.issues.map((issue) => {
    const value = issue.path.reduce<unknown>((parent, key) => Object(parent)[key], body);
    if (issue.code === "custom") refuse(issue.message.replace("<path>", issue.path.join(".")));
    if (issue.code === "invalid_type" && value != null) {
      const message = `Expected ${issue.expected} at ${issue.path.join(".") || "the root"}`;
      throw new Refusal(400, message, { type: "SerializationException" });
    }
    const path = issue.path.map((key) => (typeof key === "number" ? `${key + 1}.member` : key)).join(".");
    const shown = value == null ? "null " : typeof value === "object" ? "" : `'${clip(String(value), 300)}' `;
    const constraint = value == null ? "not be null" : constraintOf(issue);
    return `Value ${shown}at '${path}' failed to satisfy constraint: Member must ${constraint}`;
  });
  refuse(`${breaches.length} validation error${breaches.length > 1 ? "s" : ""} detected: ${breaches.join("; ")}`);
}

function constraintOf(issue: z.core.$ZodIssue): string {
  const measure = "origin" in issue && issue.origin === "number" ? "value" : "length";
  if (issue.code === "too_small") return `have ${measure} greater than or equal to ${issue.minimum}`;
  if (issue.code === "too_big") return `have ${measure} less than or equal to ${issue.maximum}`;
  if (issue.code === "invalid_value") return `satisfy enum value set: [${issue.values.join(", ")}]`;
  return issue.message;
}

function matching(pattern: string): z.ZodString {
  return z.string().regex(new RegExp(`^(?:${pattern})$`), `satisfy regular expression pattern: ${pattern}`);
}

/** A union of the service model: an object with exactly one of these keys. */
function oneOf<Shape extends z.ZodRawShape>(
  name: string,
  shape: Shape,
): z.ZodObject<{ [Key in keyof Shape]: z.ZodOptional<Shape[Key]> }> {
  const error = `${name} object at <path> must set one of the following keys: ${Object.keys(shape).join(", ")}.`;
  return z
    .object(shape)
    .partial()
    .refine((value) => Object.keys(value).length === 1, error);
}

const jsonObject = z.custom<Record<string, Json>>(
  isJsonObject,
  "The format of the value at <path> is invalid. Provide a json object for the field and try again.",
);
const toolName = matching("[a-zA-Z0-9_-]+").min(1).max(64);
const toolUseId = matching("[a-zA-Z0-9_.:-]+").min(1).max(64);
const cachePoint = z.object({ type: z.enum(["default"]), ttl: z.enum(["5m", "1h"]).optional() });
const guardContent = oneOf("GuardrailContentBlock", { text: z.object({ text: z.string() }), image: jsonObject });
const source = { bytes: z.string().min(1), s3Location: z.object({ uri: z.string() }) };
const media = {
  image: z.object({ format: z.enum(["png", "jpeg", "gif", "webp"]), source: oneOf("ImageSource", source) }),
  video: z.object({ format: z.string(), source: oneOf("VideoSource", source) }),
  document: z.object({
    format: z.enum(["pdf", "csv", "doc", "docx", "xls", "xlsx", "html", "txt", "md"]).optional(),
    name: z.string().min(1).max(200),
    source: oneOf("DocumentSource", { ...source, text: z.string(), content: z.array(jsonObject) }),
  }),
};

const block = oneOf("ContentBlock", {
  text: z.string(),
  ...media,
  toolUse: z.object({ toolUseId, name: toolName, input: jsonObject, type: z.string().optional() }),
  toolResult: z.object({
    toolUseId,
    content: z.array(oneOf("ToolResultContentBlock", { text: z.string(), json: jsonObject, ...media })),
    status: z.enum(["success", "error"]).optional(),
  }),
  reasoningContent: oneOf("ReasoningContentBlock", {
    reasoningText: z.object({ text: z.string(), signature: z.string().optional() }),
    redactedContent: z.string(),
  }),
  guardContent,
  cachePoint,
  citationsContent: jsonObject,
  searchResult: jsonObject,
  audio: jsonObject,
});

const toolConfig = z.object({
  tools: z
    .array(
      oneOf("Tool", {
        toolSpec: z.object({
          name: toolName,
          description: z.string().min(1).optional(),
          inputSchema: z.object({ json: jsonObject }),
          strict: z.boolean().optional(),
        }),
        systemTool: z.object({ name: toolName }),
        cachePoint,
      }),
    )
    .min(1),
  toolChoice: oneOf("ToolChoice", { auto: jsonObject, any: jsonObject, tool: z.object({ name: toolName }) }).optional(),
});

const METADATA = "[a-zA-Z0-9\\s:_@$#=/+,-.]";
const requestMetadata = z.record(z.string(), matching(`${METADATA}{0,256}`)).check(({ value, issues }) => {
  const keys = Object.keys(value);
  if (keys.length < 1) issues.push({ code: "too_small", origin: "array", minimum: 1, input: value });
  if (keys.length > 16) issues.push({ code: "too_big", origin: "array", maximum: 16, input: value });
  if (keys.some((key) => !new RegExp(`^${METADATA}{1,256}$`).test(key))) {
    const message = `have keys that satisfy regular expression pattern: ${METADATA}{1,256}`;
    issues.push({ code: "invalid_format", format: "regex", message, input: "" });
  }
});

export const guardrailShape = z.object({
  guardrailIdentifier: matching("[a-z0-9]+|arn:aws(-[^:]+)?:bedrock:[a-z0-9-]{1,20}:[0-9]{12}:guardrail/[a-z0-9]+"),
  guardrailVersion: matching("[1-9][0-9]{0,7}|DRAFT"),
  trace: z.enum(["enabled", "disabled", "enabled_full"]).optional(),
  streamProcessingMode: z.enum(["sync", "async"]).optional(),
});

export const converseShape = z.object({
  messages: z.array(z.object({ role: z.enum(["user", "assistant"]), content: z.array(block) })),
  system: z.array(oneOf("SystemContentBlock", { text: z.string().min(1), guardContent, cachePoint })).optional(),
  toolConfig: toolConfig.optional(),
  inferenceConfig: z
    .object({
      maxTokens: z.int().min(1).optional(),
      temperature: z.number().min(0).max(1).optional(),
      topP: z.number().min(0).max(1).optional(),
      stopSequences: z.array(z.string().min(1)).max(2500).optional(),
    })
    .optional(),
  guardrailConfig: guardrailShape.optional(),
  outputConfig: z
    .object({
      textFormat: z
        .object({
          type: z.enum(["json_schema"]),
          structure: z.object({ jsonSchema: z.object({ schema: z.string() }) }),
        })
        .optional(),
    })
    .optional(),
  additionalModelRequestFields: jsonObject.optional(),
  requestMetadata: requestMetadata.optional(),
});

export const countTokensShape = z.object({ input: z.object({ converse: converseShape }) });

export const applyGuardrailShape = z.object({
  source: z.enum(["INPUT", "OUTPUT"]),
  content: z.array(guardContent),
  outputScope: z.enum(["INTERVENTIONS", "FULL"]).optional(),
});

export type Converse = z.infer<typeof converseShape>;
export type Message = Converse["messages"][number];
export type Block = z.infer<typeof block>;
