import { z } from "zod";
import type { JsonObject } from "../base/json.ts";
import { jsonObject } from "../checks/input-schemas.ts";
import { httpUrlOption, modelIdOption, modelOptionsShape } from "../checks/model.ts";
import { checkOptions, countOption, functionOption, optionsObject } from "../checks/options.ts";
import type { Model, ModelOptions } from "./model.ts";

/** A model on Amazon Bedrock, by its id, its inference profile or its ARN. */
export function bedrock(id: string, options: BedrockOptions = {}): Model<BedrockOptions> {
  checkOptions(modelIdOption, id, "bedrock(id)");
  checkOptions(bedrockOptions, options, `bedrock(${JSON.stringify(id)})`);
  return { provider: "bedrock", id, options };
}

export interface BedrockOptions extends ModelOptions {
  /** The AWS region. Default `AWS_REGION`, or the AWS profile's. */
  region?: string;
  /** The URL of an endpoint, which must speak HTTP/2. Default `AWS_ENDPOINT_URL_BEDROCK_RUNTIME`, or the region's. */
  endpoint?: string;
  /**
   * AWS keys, or a function that resolves to them. Default: the AWS SDK's usual chain, or `AWS_BEARER_TOKEN_BEDROCK`.
   */
  credentials?: AwsCredentials | (() => Promise<AwsCredentials>);
  /**
   * The `{ id, version }` of a Bedrock guardrail that checks messages, replies, tool arguments and tool results.
   * @see docs/reference/models.md#guardrails
   */
  guardrail?: { id: string; version: string };
  /**
   * Prompt caching, for the models that have it: `true`, `false`, or a lifetime of `"5m"` or `"1h"`. Default `true`.
   */
  cache?: boolean | "5m" | "1h";
  /**
   * Asks the model to reason before it replies: `"low"`, `"medium"` or `"high"`, for Claude, Nova 2 and gpt-oss. Claude
   * 3.7 to 4.5 also take `{ budgetTokens }`. Default: not asked for.
   */
  reasoning?: ReasoningEffort | { budgetTokens: number };
  /**
   * When the id is an ARN, the id of the model behind it, so that Outlast knows what that model accepts. Default: the
   * id.
   */
  baseModel?: string;
  /**
   * Overrides what Outlast assumes that this model accepts. Default: by the model's family.
   * @see docs/reference/models.md#profiles
   */
  profile?: Partial<BedrockProfile>;
  /** Fields that are sent as `additionalModelRequestFields`. */
  requestFields?: JsonObject;
}

export type ReasoningEffort = "low" | "medium" | "high";

export interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

/** What a family of models accepts. */
export interface BedrockProfile {
  /** `"unstreamed"` has tools in Converse but not in ConverseStream. */
  tools: "streamed" | "unstreamed" | "none";
  /** The strongest tool choice that the model accepts: none (`"auto"`), some tool (`"any"`) or a named one. */
  toolChoice: "auto" | "any" | "tool";
  /** Takes `status` on a tool result. */
  resultStatus: boolean;
  /** Takes text in the same message as tool calls or results. */
  textBesideTools: boolean;
  /** Wants call ids of nine letters and digits. */
  shortCallIds: boolean;
  /** Refuses a tool with an argument named like `$filter` or `page[size]`. */
  plainArgumentNames: boolean;
  systemPrompt: boolean;
  /** Where the model accepts images. `"results"` means in tool results as well as in messages. */
  images: "none" | "messages" | "results";
  documents: boolean;
  /** `"text"` takes cache points only after text, and `"all"` also after tools and their results. */
  cachePoints: "none" | "text" | "all";
  /** `"alone"` enforces an output schema only in a request that has no tools. */
  structuredOutput: "none" | "alone" | "with-tools";
  /** Whether the model's earlier reasoning is sent back to it: never, as plain text, or with its signature. */
  reasoningReplay: "none" | "plain" | "signed";
  /** Which request fields carry the `reasoning` option. */
  reasoningControl: "none" | "budget" | "adaptive" | "nova" | "effort";
}

const filled = z.string().min(1);

const profileOption = optionsObject({
  tools: z.enum(["streamed", "unstreamed", "none"]),
  toolChoice: z.enum(["auto", "any", "tool"]),
  resultStatus: z.boolean(),
  textBesideTools: z.boolean(),
  shortCallIds: z.boolean(),
  plainArgumentNames: z.boolean(),
  systemPrompt: z.boolean(),
  images: z.enum(["none", "messages", "results"]),
  documents: z.boolean(),
  cachePoints: z.enum(["none", "text", "all"]),
  structuredOutput: z.enum(["none", "alone", "with-tools"]),
  reasoningReplay: z.enum(["none", "plain", "signed"]),
  reasoningControl: z.enum(["none", "budget", "adaptive", "nova", "effort"]),
}).partial();

const bedrockOptions = optionsObject({
  ...modelOptionsShape,
  temperature: z.number().min(0).max(1).optional(),
  region: z
    .string()
    .regex(/^[a-z0-9]+(-[a-z0-9]+)*$/, 'expected a region, like "us-east-1"')
    .optional(),
  endpoint: httpUrlOption.optional(),
  credentials: z
    .union([functionOption, z.object({ accessKeyId: filled, secretAccessKey: filled })], {
      error: "expected { accessKeyId, secretAccessKey }, or a function that resolves to them",
    })
    .optional(),
  guardrail: optionsObject({
    id: z.string().regex(/^([a-z0-9]+|arn:aws\S+)$/, "expected the guardrail's id or ARN, not its name"),
    version: z.string().regex(/^([1-9]\d{0,7}|DRAFT)$/, 'expected a number in a string, like "1", or "DRAFT"'),
  }).optional(),
  cache: z.literal([true, false, "5m", "1h"]).optional(),
  reasoning: z
    .union([z.enum(["low", "medium", "high"]), optionsObject({ budgetTokens: countOption.min(1024) })], {
      error: 'expected "low", "medium", "high", or { budgetTokens } of at least 1024',
    })
    .optional(),
  baseModel: modelIdOption.optional(),
  profile: profileOption.optional(),
  requestFields: jsonObject.optional(),
});
