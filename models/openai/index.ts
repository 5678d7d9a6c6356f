import { type Dispatcher, fetch, getGlobalDispatcher } from "undici";
import type { Json, JsonObject } from "../../core/base/json.ts";
import { type GenerateContext, type Generation, ModelError, type Prompt } from "../../core/define/model.ts";
import type { OpenAIProfile } from "../../core/define/openai-compatible.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import type { Adapter } from "../refusals/adapter.ts";
import { blocked } from "../replies.ts";
import { chunksOf } from "./chunks.ts";
import { errorIn, FilteredError, networkError, responseError } from "./errors.ts";
import { toGeneration } from "./generation.ts";
import { Reply } from "./reply.ts";
import { toRequest } from "./request.ts";
import type { OpenAISettings } from "./settings.ts";
import { DroppedContext, DroppedTools } from "./silent-drops.ts";
import { promptTokensOf } from "./usage.ts";

const CHANGES: Adapter<OpenAIProfile>["changes"] = {
  maxCompletionTokens: { maxTokensField: "max_completion_tokens" },
  noStreamUsage: { streamUsage: false },
  outputInWords: { structuredOutput: "none" },
  choiceInWords: { toolChoice: false },
  plainArgumentNames: { plainArgumentNames: true },
  noSystemPrompt: { systemPrompt: false },
  resultsApart: { textAfterResults: false },
  noImages: { images: false },
  nullContent: { emptyContent: false },
  reasoningEverywhere: { reasoningReplay: "all" },
  effortNone: { effortWithTools: "none" },
  effortUnset: { effortWithTools: "unset" },
};

const PROPS_MS = 5000;

/** The global dispatcher, which may be a proxy, without its five-minute timeouts. The model's `idleTimeout` applies. */
const dispatcher = {
  dispatch: (options, handler) =>
    getGlobalDispatcher().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
} as Dispatcher;

export function openChatCompletions(settings: OpenAISettings): Adapter<OpenAIProfile> {
  const { apiKey, headers: extra, profile: setByUser = {} } = settings.options;
  const headers = new Headers(extra);
  headers.set("content-type", "application/json");
  if (apiKey) headers.set("authorization", `Bearer ${apiKey.trim()}`);
  const [droppedContext, droppedTools] = [new DroppedContext(), new DroppedTools()];
  // A redirect would carry the headers, and any key among them, to another host.
  const init = { headers: [...headers], redirect: "manual", dispatcher } satisfies Parameters<typeof fetch>[1];

  /** Undefined if the server did not answer, so that it is asked again. */
  async function readProps(signal: AbortSignal): Promise<Json | undefined> {
    const url = new URL(settings.url);
    url.pathname = url.pathname.replace(/(\/v1)?\/chat\/completions$/, "/props");
    url.searchParams.set("model", settings.id);
    const limited = AbortSignal.any([signal, AbortSignal.timeout(PROPS_MS)]);
    const response = await fetch(url, { ...init, signal: limited }).catch(() => undefined);
    return (await response?.json().catch(() => null)) as Json | undefined;
  }

  async function post(request: JsonObject, context: GenerateContext): Promise<{ reply: Reply; fingerprint: string }> {
    const { signal } = context;
    const body = JSON.stringify(request);
    const reply = new Reply(context);
    let fingerprint = "";
    try {
      const response = (await fetch(settings.url, { ...init, method: "POST", body, signal })) as unknown as Response;
      context.onAlive();
      if (!response.ok) throw await responseError(response, settings);
      for await (const chunk of chunksOf(response, context, (how) => reply.close(how))) {
        signal.throwIfAborted();
        const error = errorIn(chunk, response, settings);
        if (error) throw error;
        if (!fingerprint && typeof chunk.system_fingerprint === "string") {
          fingerprint = chunk.system_fingerprint;
          if (request.tools) await droppedTools.check(fingerprint, () => readProps(signal));
        }
        reply.add(chunk);
      }
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof ModelError ? error : networkError(error, settings);
    }
    return { reply, fingerprint };
  }

  async function generate(prompt: Prompt, context: GenerateContext, profile: OpenAIProfile): Promise<Generation> {
    const request = toRequest(prompt, { ...settings, profile });
    const countTokens = async (probe: JsonObject): Promise<number> => {
      const { reply } = await post({ ...probe, [profile.maxTokensField]: 1 }, { ...context, onDelta: () => {} });
      if (reply.usage) context.onProbe?.(reply.usage);
      return reply.usage ? promptTokensOf(reply.usage) : 0;
    };
    try {
      const { reply, fingerprint } = await post(request, context);
      const generation = toGeneration(reply, prompt, request);
      if (reply.usage)
        await droppedContext.check(request, { tokens: promptTokensOf(reply.usage), fingerprint }, countTokens);
      return generation;
    } catch (error) {
      if (error instanceof FilteredError) return { ...blocked(error.message), usage: NO_USAGE };
      throw error;
    }
  }

  return {
    profile: settings.profile,
    setByUser,
    changes: CHANGES,
    request: (prompt, profile) => toRequest(prompt, { ...settings, profile }),
    generate,
  };
}
