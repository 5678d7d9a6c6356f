import { untilAborted } from "../../core/base/abort.ts";
import { loadPeer } from "../../core/base/peer.ts";
import type { GenerateContext, Generation, Prompt } from "../../core/define/model.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { FilteredError } from "../openai/errors.ts";
import type { Adapter } from "../refusals/adapter.ts";
import { blocked } from "../replies.ts";
import { toModelError } from "./errors.ts";
import { Reply, type StreamPart } from "./reply.ts";
import { toRequest } from "./request.ts";
import type { AiSdkLanguageModel, AiSdkProfile, AiSdkSettings } from "./settings.ts";

const CHANGES: Adapter<AiSdkProfile>["changes"] = {
  outputInWords: { structuredOutput: "none" },
  choiceInWords: { toolChoice: false },
  plainArgumentNames: { plainArgumentNames: true },
  noSystemPrompt: { systemPrompt: false },
  resultsApart: { textAfterResults: false },
  noImages: { images: false },
  noDocuments: { documents: false },
  noCachePoints: { cachePoints: false },
};

/** Calls the provider as a bare model. `streamText` would add retries and a tool loop of its own. */
export function openAiSdk(settings: AiSdkSettings): Adapter<AiSdkProfile> {
  async function stream(prompt: Prompt, context: GenerateContext, profile: AiSdkProfile): Promise<Generation> {
    const { signal: abortSignal } = context;
    const source = await languageModelOf(settings.source);
    const request = toRequest(prompt, { ...settings, source, profile });
    // Raw chunks include a service's pings, which show that a silent model is still at work.
    const options = { ...request, headers: settings.options.headers, includeRawChunks: true, abortSignal };
    const response = await source.doStream(options as never);
    context.onAlive();
    const reply = new Reply(context);
    for await (const part of response.stream as AsyncIterable<StreamPart>) {
      abortSignal.throwIfAborted();
      if (part.type === "error") throw part.error;
      if (part.type !== "stream-start") context.onAlive();
      reply.add(part);
    }
    return reply.toGeneration(prompt, settings.label);
  }

  return {
    profile: settings.profile,
    setByUser: {},
    changes: CHANGES,
    request: (prompt, profile) => toRequest(prompt, { ...settings, profile }),
    async generate(prompt, context, profile) {
      context.signal.throwIfAborted();
      const request = new AbortController();
      try {
        return await untilAborted(context.signal, stream(prompt, { ...context, signal: request.signal }, profile));
      } catch (thrown) {
        // A provider may have a second reader on the response, so only an abort closes the connection.
        request.abort();
        context.signal.throwIfAborted();
        const error = toModelError(thrown, settings.label);
        if (error instanceof FilteredError) return { ...blocked(error.message), usage: NO_USAGE };
        throw error;
      }
    },
  };
}

/** An id means what it does to `streamText`: a model of the global provider, or else of Vercel's AI Gateway. */
async function languageModelOf(source: AiSdkSettings["source"]): Promise<AiSdkLanguageModel> {
  if (typeof source !== "string") return source;
  const provider =
    globalThis.AI_SDK_DEFAULT_PROVIDER ?? (await loadPeer(import("ai"), "ai", "aiSdkModel with an id")).gateway;
  return provider.languageModel(source);
}
