import type { Exchange } from "../exchange.ts";
import { errorTypeHeader, retryAfterHeader } from "../faults.ts";
import { type MockState, type Protocol, requestOf } from "../protocol.ts";
import { Refusal, refuse } from "../wire.ts";
import { converse } from "./converse.ts";
import { typeOf } from "./errors.ts";
import { familyOf, PROFILE_PREFIX } from "./families.ts";
import { exceptionFrame } from "./frames.ts";
import { applyGuardrail, checkQuotas } from "./guardrail.ts";
import { promptOf } from "./prompt.ts";
import { checkRules } from "./rules/index.ts";
import { applyGuardrailShape, checkShape, countTokensShape, guardrailShape } from "./shape.ts";
import { PromptCache, prefixesOf, tokensIn } from "./usage.ts";

const ROUTE =
  /^POST \/(?:model\/([^/]+)\/(converse|converse-stream|count-tokens)|guardrail\/([^/]+)\/version\/([^/]+)\/apply)$/;

export function bedrockProtocol(state: MockState): Protocol {
  const cache = new PromptCache();
  return {
    async serve(exchange) {
      const line = `${exchange.method} ${exchange.path}`;
      const route = ROUTE.exec(line);
      if (!route) throw new Refusal(404, `Unknown operation: ${line}`, { type: "UnknownOperationException" });
      if (!exchange.headers.authorization) {
        throw new Refusal(403, "Missing Authentication Token", { type: "MissingAuthenticationTokenException" });
      }
      const [, modelId = "", action, id = "", version = ""] = route.map((part) => part && decodeURIComponent(part));
      if (!action) serveGuardrail(exchange, state, id, version);
      else if (action === "count-tokens") countTokens(exchange, state, modelId);
      else await converse(exchange, { state, cache, modelId, streaming: action === "converse-stream" });
    },
    fail(exchange, error) {
      const { status, message } = error;
      if (exchange.isOpen) exchange.end(exceptionFrame("validationException", message));
      else exchange.send(status, { message }, { ...errorTypeHeader(typeOf(error)), ...retryAfterHeader(error) });
    },
  };
}

function serveGuardrail(exchange: Exchange, state: MockState, id: string, version: string): void {
  checkShape(guardrailShape, { guardrailIdentifier: id, guardrailVersion: version });
  const { content } = checkShape(applyGuardrailShape, exchange.body);
  const prompt = promptOf({ messages: [{ role: "user", content: content.map((guardContent) => ({ guardContent })) }] });
  state.accept(requestOf(exchange, { protocol: "bedrock", operation: "ApplyGuardrail", modelId: id }, prompt));
  checkQuotas(prompt.messages[0]?.texts ?? [], state.guardrail);
  exchange.send(200, applyGuardrail(prompt.messages[0]?.texts ?? [], state.guardrail));
}

function countTokens(exchange: Exchange, state: MockState, modelId: string): void {
  const body = checkShape(countTokensShape, exchange.body).input.converse;
  const family = familyOf(modelId, state.options);
  if (!family.claude || PROFILE_PREFIX.test(modelId)) refuse("The provided model doesn't support counting tokens.");
  checkRules(body, family, false);
  state.accept(requestOf(exchange, { protocol: "bedrock", operation: "CountTokens", modelId }, promptOf(body)));
  exchange.send(200, { inputTokens: tokensIn(prefixesOf(body)) });
}
