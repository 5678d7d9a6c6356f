import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import {
  ApplyGuardrailCommand,
  BedrockRuntimeClient,
  ConverseCommand,
  type ConverseRequest,
  type ConverseResponse,
  ConverseStreamCommand,
} from "@aws-sdk/client-bedrock-runtime";
import { untilAborted } from "../../core/base/abort.ts";
import { causeOf } from "../../core/base/text.ts";
import type { AwsCredentials, BedrockOptions, BedrockProfile } from "../../core/define/bedrock.ts";
import { type GenerateContext, type Guard, ModelError, type Prompt } from "../../core/define/model.ts";
import type { Adapter } from "../refusals/adapter.ts";
import { sharedConnections } from "./connections.ts";
import { toModelError } from "./errors.ts";
import { toGeneration } from "./generation.ts";
import { guardWith, toVerdict } from "./guardrail.ts";
import { type Reply, readResponse, readStream } from "./reply.ts";
import { toRequest } from "./request.ts";
import type { BedrockSettings } from "./settings.ts";

const CHANGES: Adapter<BedrockProfile>["changes"] = {
  unstreamedTools: { tools: "unstreamed" },
  choiceInWords: { toolChoice: "auto" },
  noResultStatus: { resultStatus: false },
  resultsApart: { textBesideTools: false },
  plainArgumentNames: { plainArgumentNames: true },
  noSystemPrompt: { systemPrompt: false },
  noImages: { images: "none" },
  noDocuments: { documents: false },
  noCachePoints: { cachePoints: "none" },
  outputInWords: { structuredOutput: "none" },
  noReasoning: { reasoningReplay: "none" },
};

export function openBedrock(settings: BedrockSettings): { adapter: Adapter<BedrockProfile>; guard?: Guard } {
  const { guardrail, idleTimeout, profile: setByUser = {} } = settings.options;
  const client = createClient(settings.options);

  function stream(request: ConverseRequest, context: GenerateContext): Promise<Reply> {
    return attempt(context.signal, async (abortSignal) => {
      const response = await client.send(new ConverseStreamCommand(request), { abortSignal });
      return readStream(response.stream, context);
    });
  }

  async function wait(request: ConverseRequest, context: GenerateContext): Promise<Reply> {
    // Converse is silent until the whole reply is ready, so the default idle timeout would cut long replies.
    const waiting = idleTimeout ? undefined : setInterval(() => context.onAlive(), 5000);
    const sent = attempt(context.signal, (abortSignal) => converse(client, request, abortSignal));
    const { response, body } = await sent.finally(() => clearInterval(waiting));
    return readResponse(response, body, context);
  }

  function requestOf(prompt: Prompt, profile: BedrockProfile): { body: ConverseRequest; streams: boolean } {
    const body = toRequest(prompt, { ...settings, profile });
    return { body, streams: !body.toolConfig || profile.tools !== "unstreamed" };
  }

  const adapter: Adapter<BedrockProfile> = {
    profile: settings.profile,
    setByUser,
    changes: CHANGES,
    request: requestOf,
    async generate(prompt, context, profile) {
      const { body, streams } = requestOf(prompt, profile);
      return toGeneration(await (streams ? stream : wait)(body, context), prompt, settings);
    },
  };
  if (!guardrail) return { adapter };

  const apply: Guard = async (text, about, signal) => {
    const command = new ApplyGuardrailCommand({
      guardrailIdentifier: guardrail.id,
      guardrailVersion: guardrail.version,
      // The model wrote the arguments, and will read the result.
      source: about === "arguments" ? "OUTPUT" : "INPUT",
      content: [{ text: { text } }],
    });
    return toVerdict(await attempt(signal, (abortSignal) => client.send(command, { abortSignal })));
  };
  return { adapter, guard: guardWith(apply) };
}

/** The response as the SDK reads it, and its text. */
async function converse(
  client: BedrockRuntimeClient,
  request: ConverseRequest,
  abortSignal: AbortSignal,
): Promise<{ response: ConverseResponse; body: string }> {
  const command = new ConverseCommand(request);
  let body = "";
  command.middlewareStack.add(
    (next) => async (input) => {
      const output = await next(input);
      const received = output.response as { body: Readable | Buffer };
      received.body = await buffer(received.body as Readable);
      body = received.body.toString();
      return output;
    },
    { step: "deserialize", priority: "low" },
  );
  return { response: await client.send(command, { abortSignal }), body };
}

function createClient({ region, endpoint, credentials }: BedrockOptions): BedrockRuntimeClient {
  return new BedrockRuntimeClient({
    maxAttempts: 1,
    requestHandler: sharedConnections,
    ...(region && { region }),
    ...(endpoint && { endpoint }),
    // The SDK takes a blank token, as a template for .env leaves it, for a wish to use one.
    ...(process.env.AWS_BEARER_TOKEN_BEDROCK === "" && { authSchemePreference: ["sigv4"] }),
    // Without the preference, a bearer token in the environment would win over these.
    ...(credentials && { credentials: () => resolveCredentials(credentials), authSchemePreference: ["sigv4"] }),
  });
}

async function resolveCredentials(source: NonNullable<BedrockOptions["credentials"]>): Promise<AwsCredentials> {
  try {
    return { ...(typeof source === "function" ? await source() : source) };
  } catch (error) {
    throw new ModelError("auth", `The credentials function given to bedrock() failed: ${causeOf(error)}`);
  }
}

/** Ends at once on abort, which the SDK ignores while it finds credentials, and leaves no stream open behind it. */
async function attempt<T>(signal: AbortSignal, send: (signal: AbortSignal) => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  const request = new AbortController();
  try {
    return await untilAborted(signal, send(request.signal));
  } catch (error) {
    request.abort();
    throw signal.aborted ? signal.reason : toModelError(error);
  }
}
