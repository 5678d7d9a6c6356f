import { outputTokensOf, wholeText } from "../content.ts";
import type { Exchange } from "../exchange.ts";
import { preempt } from "../faults.ts";
import { type MockState, requestOf } from "../protocol.ts";
import type { MockGuardrail, MockReplyParts } from "../types.ts";
import { refuse } from "../wire.ts";
import { bedrockErrors } from "./errors.ts";
import { familyOf } from "./families.ts";
import { assess, BLOCKED_TEXT, guardedTexts, maskText, traceOf, type Verdict } from "./guardrail.ts";
import { promptOf } from "./prompt.ts";
import { sendStream, sendWhole } from "./respond.ts";
import { checkRules } from "./rules/index.ts";
import { signerOf } from "./rules/reasoning.ts";
import { checkShape, converseShape } from "./shape.ts";
import { type PromptCache, prefixesOf, tokensIn, wireUsage } from "./usage.ts";

interface Call {
  state: MockState;
  cache: PromptCache;
  modelId: string;
  streaming: boolean;
}

interface Screened {
  reply: MockReplyParts;
  output?: Verdict & { text: string };
}

const INTERVENED = "guardrail_intervened";
const NOTHING_USED = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };

export async function converse(exchange: Exchange, { state, cache, modelId, streaming }: Call): Promise<void> {
  const started = Date.now();
  const body = checkShape(converseShape, exchange.body);
  const family = familyOf(modelId, state.options);
  if (family.needsProfile && modelId === family.id) {
    refuse(
      `Invocation of model ID ${modelId} with on-demand throughput isn't supported. Retry your request with the ID or ARN of an inference profile that contains this model.`,
    );
  }
  checkRules(body, family, streaming);

  const { guardrailConfig } = body;
  const guarded = guardrailConfig ? guardedTexts(body) : [];
  const input = assess(guarded, state.guardrail);
  const mask = (text: string): string => (guarded.includes(text) ? maskText(text, state.guardrail) : text);
  const operation = streaming ? "ConverseStream" : "Converse";
  const request = requestOf(exchange, { protocol: "bedrock", operation, modelId }, promptOf(body, mask));
  state.accept(request);

  const { contextWindow } = state.options;
  const prefixes = prefixesOf(body);
  const errors = bedrockErrors(family, tokensIn(prefixes), contextWindow);
  if (contextWindow && tokensIn(prefixes) > contextWindow) throw errors.overflow();

  const settle = state.meter.admit(request, tokensIn(prefixes));
  if (!settle) throw errors.throttle();

  const blocked = input.action === "blocked";
  const played = blocked ? { text: BLOCKED_TEXT, stop: INTERVENED, usage: NOTHING_USED } : await state.reply(request);
  if (preempt(exchange, played, errors)) return;
  const used = blocked ? NOTHING_USED : cache.charge(prefixes, family);
  const late = streaming && guardrailConfig?.streamProcessingMode === "async";
  const screened: Screened = { reply: played };
  if (guardrailConfig && !blocked) {
    if (late) screenLate(screened, state.guardrail);
    else await screen(screened, state.guardrail, exchange.signal);
  }

  await (streaming ? sendStream : sendWhole)(exchange, {
    reply: screened.reply,
    family,
    signer: signerOf(body, family),
    ending: (text) => ({
      stopReason: screened.reply.stop ?? (screened.reply.calls?.length ? "tool_use" : "end_turn"),
      usage: wireUsage(settle({ ...used, outputTokens: outputTokensOf(played, text), ...played.usage }), family),
      metrics: { latencyMs: Date.now() - started },
      trace: traceOf(body, input, screened.output),
    }),
  });
}

/** Holds the text back until all of it has been checked. */
async function screen(screened: Screened, guardrail: MockGuardrail, signal: AbortSignal): Promise<void> {
  const text = await wholeText(screened.reply, signal);
  const output = { ...assess([text ?? ""], guardrail), text: text ?? "" };
  const changes = {
    none: { text },
    masked: { text: maskText(output.text, guardrail), stop: INTERVENED },
    blocked: { text: BLOCKED_TEXT, stop: INTERVENED, calls: [], reasoning: [] },
  };
  screened.output = output;
  screened.reply = { ...screened.reply, stream: undefined, ...changes[output.action] };
}

/** Asynchronous mode sends the text before it is checked, and never masks. */
function screenLate(screened: Screened, { block }: MockGuardrail): void {
  const played = screened.reply;
  const reply = { ...played, stream: checkedAtTheEnd() };
  screened.reply = reply;

  async function* checkedAtTheEnd(): AsyncGenerator<string> {
    let text = played.text ?? "";
    for await (const piece of played.stream ?? []) {
      text += piece;
      yield piece;
    }
    screened.output = { ...assess([text], { block }), text };
    if (screened.output.action !== "blocked") return;
    Object.assign(reply, { stop: INTERVENED, calls: [] });
    yield BLOCKED_TEXT;
  }
}
