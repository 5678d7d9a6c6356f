import { type Dispatcher, fetch, getGlobalDispatcher } from "undici";
import { type Generate, type GenerateContext, type Generation, ModelError, type Prompt } from "../../core/model.ts";
import type { OpenAIProfile } from "../../core/openai-compatible.ts";
import { NO_USAGE } from "../../core/usage.ts";
import { blocked } from "../endings.ts";
import { type Lesson, learning } from "../lessons.ts";
import { chunksOf } from "./chunks.ts";
import { errorIn, FilteredError, networkError, responseError } from "./errors.ts";
import { toGeneration } from "./generation.ts";
import { Reply } from "./reply.ts";
import { toRequest } from "./request.ts";
import type { OpenAISettings } from "./settings.ts";

const LESSONS: Lesson<OpenAIProfile>[] = [
  [/use 'max_completion_tokens' instead/i, { maxTokensField: "max_completion_tokens" }],
  [/answered 4\d\d:.*stream_options/, { streamUsage: false }],
  [
    /response_format.{0,40}(not supported|unavailable)|not support.{0,30}(response.format|json_schema)/i,
    { structuredOutput: "none" },
  ],
  [/tool_choice.{0,60}(not supported|unsupported)|not support.{0,30}tool_choice/i, { toolChoice: false }],
  [/Property keys should match pattern/, { plainArgumentNames: true }],
  [/system role not supported|developer instruction is not enabled/i, { systemPrompt: false }],
  [/unexpected role 'user' after role 'tool'/i, { textAfterResults: false }],
  [
    /image input is not supported|support image input|not a multimodal model|image_url is only supported|missing data required for image input/i,
    { images: false },
  ],
];

/** The process's own, which may be a proxy, without its five minutes of patience: a slow model has `idleTimeout`. */
const dispatcher = {
  dispatch: (options, handler) =>
    getGlobalDispatcher().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
} as Dispatcher;

export function openChatCompletions(settings: OpenAISettings): Generate {
  const { apiKey, headers: extra, profile: setByUser = {} } = settings.options;
  const headers = new Headers(extra);
  headers.set("content-type", "application/json");
  if (apiKey) headers.set("authorization", `Bearer ${apiKey.trim()}`);
  const withProfile = learning(settings.profile, setByUser, LESSONS);

  async function complete(prompt: Prompt, context: GenerateContext, profile: OpenAIProfile): Promise<Generation> {
    const { signal } = context;
    const request = toRequest(prompt, { ...settings, profile });
    const body = JSON.stringify(request);
    const reply = new Reply(context);
    try {
      // A redirect would carry the headers, and any key among them, to another host.
      const init = { method: "POST", body, signal, redirect: "manual" } as const;
      const response = (await fetch(settings.url, {
        ...init,
        headers: [...headers],
        dispatcher,
      })) as unknown as Response;
      context.onAlive();
      if (!response.ok) throw await responseError(response, settings);
      for await (const chunk of chunksOf(response, context, (how) => reply.close(how))) {
        signal.throwIfAborted();
        const error = errorIn(chunk, response, settings);
        if (error) throw error;
        reply.add(chunk);
      }
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof FilteredError) return { ...blocked(error.message), usage: NO_USAGE };
      throw error instanceof ModelError ? error : networkError(error, settings);
    }
    return toGeneration(reply, prompt, request);
  }

  return (prompt, context) => withProfile((profile) => complete(prompt, context, profile));
}
