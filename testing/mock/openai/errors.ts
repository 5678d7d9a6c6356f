import type { Errors } from "../faults.ts";
import type { MockGuardrail, MockRequest } from "../types.ts";
import { WireError } from "../wire.ts";
import type { Flavour } from "./flavours.ts";

const GOOGLE_STATUSES: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
};

export function openaiErrors(flavour: Flavour, tokens: number, window = tokens - 1): Errors {
  const coded = (status: number, code: string, message: string): WireError =>
    new WireError(status, message, flavour.errorShape === "openai" ? { fields: { code } } : {});
  return {
    throttle: () => coded(429, "rate_limit_exceeded", "Rate limit reached. Please try again later."),
    unavailable: () => new WireError(503, "server busy, please try again. maximum pending requests exceeded"),
    overflow: () => flavour.overflow(tokens, window),
    denied: () => new WireError(403, "You do not have access to this model."),
    internal: () => new WireError(500, "The server had an error while processing your request."),
    timeout: () => new WireError(408, "The request timed out."),
    bad_credentials: () => coded(401, "invalid_api_key", "Incorrect API key provided."),
    no_credit: () =>
      flavour.errorShape === "openai"
        ? coded(
            429,
            "insufficient_quota",
            "You exceeded your current quota, please check your plan and billing details.",
          )
        : new WireError(402, "Insufficient credits."),
  };
}

/** OpenRouter's answer to input that its moderation flags. */
export function moderate({ modelId, messages }: MockRequest, { block = [] }: MockGuardrail): void {
  const texts = messages.flatMap((message) => message.texts);
  const flagged_input = texts.find((text) => block.some((word) => text.toLowerCase().includes(word.toLowerCase())));
  if (flagged_input === undefined) return;
  throw new WireError(403, `${modelId} requires moderation on OpenAI. Your input was flagged for "violence".`, {
    fields: { metadata: { reasons: ["violence"], flagged_input, provider_name: "OpenAI", model_slug: modelId } },
  });
}

export function errorBody({ status, message, details }: WireError, shape: Flavour["errorShape"]): object {
  const { type = status >= 500 ? "server_error" : "invalid_request_error", fields } = details;
  if (shape === "google") return [{ error: { code: status, message, status: GOOGLE_STATUSES[status] ?? "INTERNAL" } }];
  const error = { message, type, param: null, code: shape === "openai" ? null : status, ...fields };
  return shape === "flat" ? { object: "error", ...error } : { error };
}
