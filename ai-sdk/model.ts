import { z } from "zod";
import { modelIdOption, modelOptionsShape } from "../core/checks/model.ts";
import { checkOptions, optionsObject } from "../core/checks/options.ts";
import type { Generate, Model } from "../core/define/model.ts";
import { openAiSdk } from "../models/ai-sdk/index.ts";
import { type AiSdkLanguageModel, type AiSdkModelOptions, aiSdkSettings } from "../models/ai-sdk/settings.ts";

export type { AiSdkLanguageModel, AiSdkModelOptions };

/** Makes an Outlast model of an AI SDK language model, or of an id of the AI SDK's default provider. */
export function aiSdkModel(
  source: AiSdkLanguageModel | string,
  options: AiSdkModelOptions = {},
): Model<AiSdkModelOptions> {
  const isId = typeof source === "string";
  checkOptions<unknown>(isId ? modelIdOption : languageModel, source, "aiSdkModel(model)");
  const name = isId ? { provider: "gateway", id: source } : { provider: source.provider, id: source.modelId };
  checkOptions(aiSdkOptions, options, `aiSdkModel(${JSON.stringify(name.id)})`);

  const generate: Generate = (prompt, context) => {
    const adapter = openAiSdk(aiSdkSettings({ ...name, options }, source));
    return adapter.generate(prompt, context, adapter.profile);
  };
  return { ...name, options, generate: Object.assign(generate, { aiSdk: source }) };
}

const languageModel = z
  .custom<AiSdkLanguageModel>((value) => typeof Object(value).doStream === "function", {
    error: 'expected a language model of the AI SDK, such as anthropic("claude-sonnet-4-5")',
  })
  .refine(({ specificationVersion }) => ["v2", "v3", "v4"].includes(specificationVersion), {
    error: "expected specification v2, v3 or v4. Install the provider package that goes with ai 6 or 7.",
  });

const aiSdkOptions = optionsObject({
  ...modelOptionsShape,
  providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
  // fetch would quote a bad value, which may be a key, in its error.
  headers: z.record(z.string(), z.string().regex(/^[\x20-\x7e]*$/, "expected printable ASCII on one line")).optional(),
  cache: z.literal([true, false, "1h"]).optional(),
  callSettings: optionsObject({
    topP: z.number(),
    topK: z.number(),
    presencePenalty: z.number(),
    frequencyPenalty: z.number(),
    stopSequences: z.array(z.string()),
    seed: z.int(),
    reasoning: z.string(),
  })
    .partial()
    .optional(),
});
