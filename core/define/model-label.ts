import { ConfigError } from "../base/errors.ts";
import { bedrock } from "./bedrock.ts";
import type { Model } from "./model.ts";
import { openaiCompatible } from "./openai-compatible.ts";

/** The model that a command line names. `openai:<id>` reads `OPENAI_BASE_URL` and `OPENAI_API_KEY`. */
export function parseModel(label: string, env: Record<string, string | undefined>): Model {
  const [, provider, id] = /^(bedrock|openai):(.+)$/.exec(label) ?? [];
  if (!id) throw new ConfigError(`${JSON.stringify(label)} is not a model. Write bedrock:<id> or openai:<id>.`);
  if (provider === "bedrock") return bedrock(id);

  const { OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey } = env;
  if (!baseURL && !apiKey) {
    throw new ConfigError(
      `${label} needs OPENAI_API_KEY for OpenAI, or OPENAI_BASE_URL for another server, like http://localhost:11434/v1.`,
    );
  }
  return openaiCompatible(id, { baseURL: baseURL || "https://api.openai.com/v1", apiKey });
}
