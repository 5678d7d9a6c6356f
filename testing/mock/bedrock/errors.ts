import type { Errors } from "../faults.ts";
import { refuse, WireError } from "../wire.ts";
import type { Family } from "./families.ts";

const FROM_MODEL = "The model returned the following errors: ";

const TYPES: Record<number, string> = {
  400: "ValidationException",
  403: "AccessDeniedException",
  404: "ResourceNotFoundException",
  408: "ModelTimeoutException",
  424: "ModelErrorException",
  429: "ThrottlingException",
  503: "ServiceUnavailableException",
};

export function refuseAsModel(message: string): never {
  refuse(FROM_MODEL + message);
}

export function refuseField(field: string): never {
  refuse(`This model doesn't support the ${field} field. Remove ${field} and try again.`);
}

export function typeOf({ status, details }: WireError): string {
  return details.type ?? TYPES[status] ?? "InternalServerException";
}

/** The HTTP error that stands for a stream's exception when nothing is streamed. */
export function exceptionAsError(exception: string, message: string): WireError {
  const type = exception.charAt(0).toUpperCase() + exception.slice(1);
  const status = Object.keys(TYPES).find((code) => TYPES[Number(code)] === type);
  return new WireError(Number(status ?? (type === "ModelStreamErrorException" ? 424 : 500)), message, { type });
}

export function bedrockErrors(family: Family, tokens: number, window = tokens - 1): Errors {
  return {
    throttle: () => new WireError(429, "Too many tokens, please wait before trying again."),
    unavailable: () => new WireError(503, "Bedrock is unable to process your request."),
    overflow: () => new WireError(400, overflowText(family, tokens, window)),
    denied: () => new WireError(403, "You don't have access to the model with the specified model ID."),
    internal: () => new WireError(500, "The server encountered an internal error. Try your request again."),
    timeout: () => new WireError(408, "Model has timed out in processing the request. Try your request again."),
    bad_credentials: () =>
      new WireError(403, "The security token included in the request is invalid.", {
        type: "UnrecognizedClientException",
      }),
    no_credit: () =>
      new WireError(400, "Your request exceeds the service quota for your account.", {
        type: "ServiceQuotaExceededException",
      }),
  };
}

function overflowText({ id, claude }: Family, tokens: number, window: number): string {
  if (claude) return `${FROM_MODEL}prompt is too long: ${tokens} tokens > ${window} maximum`;
  if (id.startsWith("amazon.nova")) {
    return `${FROM_MODEL}Input Tokens Exceeded: Number of input tokens exceeds maximum length. Please update the input to try again.`;
  }
  if (/^(zai|minimax)\./.test(id)) return `${FROM_MODEL}This model's maximum context length is ${window} tokens.`;
  return "Input is too long for requested model.";
}
