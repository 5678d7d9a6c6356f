import {
  ApplyGuardrailCommand,
  BedrockRuntimeClient,
  ConverseCommand,
  type ConverseRequest,
  ConverseStreamCommand,
} from "@aws-sdk/client-bedrock-runtime";
import type { AwsCredentials, BedrockOptions } from "../../core/bedrock.ts";
import { type Generate, type GenerateContext, type Guard, ModelError } from "../../core/model.ts";
import { causeOf } from "../../core/text.ts";
import { sharedConnections } from "./connections.ts";
import { refusesStreamedTools, toModelError } from "./errors.ts";
import { toGeneration } from "./generation.ts";
import { toVerdict } from "./guardrail.ts";
import { type Reply, readResponse, readStream } from "./reply.ts";
import { toRequest } from "./request.ts";
import type { BedrockSettings } from "./settings.ts";

export function openBedrock(settings: BedrockSettings): { generate: Generate; guard?: Guard } {
  const { guardrail, idleTimeout } = settings.options;
  const client = createClient(settings.options);
  let streamsTools = settings.profile.tools !== "unstreamed";

  async function converse(request: ConverseRequest, context: GenerateContext): Promise<Reply> {
    const abortSignal = context.signal;
    if (streamsTools || !request.toolConfig) {
      try {
        const { stream } = await client.send(new ConverseStreamCommand(request), { abortSignal });
        return await readStream(stream, context);
      } catch (error) {
        if (!refusesStreamedTools(error)) throw error;
        streamsTools = false;
      }
    }
    // Converse is silent until the whole reply is ready, so the default idle timeout would cut long replies.
    const waiting = idleTimeout ? undefined : setInterval(() => context.onAlive(), 5000);
    try {
      return readResponse(await client.send(new ConverseCommand(request), { abortSignal }), context);
    } finally {
      clearInterval(waiting);
    }
  }

  const generate: Generate = async (prompt, context) => {
    const request = toRequest(prompt, settings);
    const reply = await attempt(context.signal, (signal) =>
      converse(request, {
        signal,
        onDelta: (kind, text) => context.onDelta(kind, text),
        onAlive: () => context.onAlive(),
      }),
    );
    return toGeneration(reply, prompt.tools, settings);
  };
  if (!guardrail) return { generate };

  const guard: Guard = async (text, about, signal) => {
    if (!/\S/.test(text)) return { action: "pass" };
    const command = new ApplyGuardrailCommand({
      guardrailIdentifier: guardrail.id,
      guardrailVersion: guardrail.version,
      // The model wrote the arguments, and will read the result.
      source: about === "arguments" ? "OUTPUT" : "INPUT",
      content: [{ text: { text: text.toWellFormed() } }],
    });
    return toVerdict(await attempt(signal, (abortSignal) => client.send(command, { abortSignal })));
  };
  return { generate, guard };
}

function createClient({ region, endpoint, credentials }: BedrockOptions): BedrockRuntimeClient {
  return new BedrockRuntimeClient({
    maxAttempts: 1,
    requestHandler: sharedConnections,
    ...(region && { region }),
    ...(endpoint && { endpoint }),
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
  let onAbort = (): void => {};
  try {
    return await new Promise<T>((resolve, reject) => {
      onAbort = () => reject(signal.reason);
      signal.addEventListener("abort", onAbort);
      send(request.signal).then(resolve, reject);
    });
  } catch (error) {
    request.abort();
    throw signal.aborted ? signal.reason : toModelError(error);
  } finally {
    signal.removeEventListener("abort", onAbort);
  }
}
