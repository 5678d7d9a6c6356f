import { preempt, retryAfterHeader } from "../faults.ts";
import { type MockState, type Protocol, requestOf } from "../protocol.ts";
import { Refusal } from "../wire.ts";
import { errorBody, moderate, openaiErrors } from "./errors.ts";
import { dropsTools, FLAVOURS } from "./flavours.ts";
import { promptOf, tokensIn, truncated } from "./prompt.ts";
import { dataEvent, sendStream, sendWhole } from "./respond.ts";
import { checkRules } from "./rules.ts";
import { checkServerRules } from "./server-rules.ts";
import { checkShape } from "./shape.ts";

export function openaiProtocol(state: MockState): Protocol {
  const { contextWindow, toolSupport = true } = state.options;
  const flavour = FLAVOURS[state.options.flavour ?? "openai"];
  return {
    async serve(exchange) {
      const line = `${exchange.method} ${exchange.path}`;
      if (line === "GET /props" && state.options.flavour?.startsWith("llama.cpp")) {
        const supports_tools = !dropsTools(flavour, exchange.query.get("model") ?? "");
        return exchange.send(200, { chat_template_caps: { supports_tools } });
      }
      if (line !== "POST /v1/chat/completions") throw new Refusal(404, `Invalid URL (${line})`);
      const sent = checkShape(exchange.body);
      if (sent.tools && !toolSupport) throw flavour.noTools(sent.model);
      checkRules(sent);
      checkServerRules(sent, flavour);

      const read = dropsTools(flavour, sent.model) ? { ...sent, tools: undefined } : sent;
      const chat = contextWindow && flavour.truncates ? truncated(read, contextWindow) : read;
      const target = { protocol: "openai", operation: "ChatCompletions", modelId: chat.model } as const;
      const request = requestOf(exchange, target, promptOf(chat, flavour));
      state.accept(request);

      if (flavour === FLAVOURS.openrouter) moderate(request, state.guardrail);

      const tokens = tokensIn(chat);
      const inputTokens = Math.min(tokens, contextWindow ?? tokens);
      const errors = openaiErrors(flavour, tokens, contextWindow);
      if (tokens > inputTokens && !flavour.truncates) throw errors.overflow();
      const settle = state.meter.admit(request, inputTokens);
      if (!settle) throw errors.throttle();
      // A request for one token only counts the prompt, and uses up no reply.
      const reply =
        flavour.truncates && request.maxTokens === 1 ? { text: "OK", stop: "length" } : await state.reply(request);
      if (preempt(exchange, reply, errors)) return;
      await (chat.stream ? sendStream : sendWhole)(exchange, { reply, chat, flavour, inputTokens, settle });
    },
    fail(exchange, error) {
      if (exchange.isOpen) exchange.end(dataEvent(errorBody(error, "numbered")));
      else exchange.send(error.status, errorBody(error, flavour.errorShape), retryAfterHeader(error));
    },
  };
}
