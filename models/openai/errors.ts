import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import { ModelError, type ModelErrorKind } from "../../core/define/model.ts";
import { ForbiddenError, kindOfStatus, NoToolsError, retryAfterOf, UnusableResponseError } from "../provider-errors.ts";
import { says } from "../refusals/wordings.ts";
import type { OpenAISettings } from "./settings.ts";

const FIXES: Record<number, string> = {
  401: "Check apiKey.",
  402: "The account is out of credit.",
  403: "Check that apiKey may use this model.",
  404: "Check the model id, and baseURL, which usually ends in /v1.",
};

/** A content filter refused the request. It has to end the turn as blocked, or later turns would send it again. */
export class FilteredError extends ModelError {
  constructor(message: string) {
    super("rejected", message);
  }
}

export async function responseError(response: Response, settings: OpenAISettings): Promise<ModelError> {
  const text = await response.text();
  try {
    const body: Json = JSON.parse(text);
    // Gemini wraps its error in an array.
    return serverError((Array.isArray(body) ? body[0] : body) ?? text, response, settings);
  } catch {
    return serverError(text, response, settings);
  }
}

/** A failure that came after the headers had said 200. */
export function errorIn(chunk: JsonObject, response: Response, settings: OpenAISettings): ModelError | undefined {
  const [choice] = Array.isArray(chunk.choices) ? chunk.choices : [];
  const failed = chunk.error || chunk.object === "error" ? chunk : isJsonObject(choice) && choice.error && choice;
  return failed ? serverError(failed, response, settings) : undefined;
}

export function networkError(thrown: unknown, settings: OpenAISettings): ModelError {
  const cause = withoutSecrets(causeOf(thrown), settings);
  return new ModelError("unavailable", `The request to ${settings.url.origin} failed: ${cause}`);
}

function serverError(body: Json, response: Response, settings: OpenAISettings): ModelError {
  const error = isJsonObject(body) ? (body.error ?? body) : body;
  const { message, code, type, metadata } = isJsonObject(error) ? error : ({ message: error } as JsonObject);
  // OpenRouter keeps the upstream's wording in `raw`.
  const upstream = isJsonObject(metadata) && typeof metadata.raw === "string" ? ` ${metadata.raw}` : "";
  const said = `${typeof message === "string" ? message : JSON.stringify(error)}${upstream}`;
  const signs = `${JSON.stringify([code, type, ...Object.keys(isJsonObject(metadata) ? metadata : {})])} ${said}`;
  const status = response.ok ? statusInBody(code, signs) : response.status;
  const detail = causeOf(withoutSecrets(said, settings)).replace(/\.?$/, ".");
  const text = `${settings.url.origin} answered ${response.ok ? "with an error" : status}: ${detail}`;

  if (says(signs, "blocked")) return new FilteredError(text);
  if (/insufficient_quota/.test(signs)) return new ModelError("auth", `${text} ${FIXES[402]}`);
  if (status !== 429) {
    if (says(signs, "overflow")) return new ModelError("overflow", text);
    if (says(said, "promptedTools")) return new NoToolsError(text);
    if (says(signs, "malformed")) return new ModelError("malformed", text);
  }
  if (status < 400)
    return new UnusableResponseError(`${text} Redirects are not followed: set baseURL to the final URL.`);
  const fix =
    FIXES[/API key not valid|valid API key/i.test(said) ? 401 : /not a valid model/i.test(said) ? 404 : status];
  if (fix && status === 403 && !says(signs, "denied")) return new ForbiddenError(text, fix);
  if (fix) return new ModelError("auth", `${text} ${fix}`);

  const retryAfterMs = retryAfterOf((name) => response.headers.get(name));
  return new ModelError(kindOf(status, response.headers), text, retryAfterMs === undefined ? {} : { retryAfterMs });
}

function statusInBody(code: Json | undefined, signs: string): number {
  if (Number(code) >= 400 && Number(code) < 600) return Number(code);
  return /rate.?limit/i.test(signs) ? 429 : /invalid_request/.test(signs) ? 400 : 500;
}

function kindOf(status: number, headers: Headers): ModelErrorKind {
  const kind = kindOfStatus(status);
  const advice = headers.get("x-should-retry");
  if (advice === "true" && kind === "rejected") return "unavailable";
  return advice === "false" && kind === "unavailable" ? "rejected" : kind;
}

/** Servers quote a wrong key back, whole or with its middle starred out. Placeholders like "none" are left alone. */
function withoutSecrets(text: string, { options, url }: OpenAISettings): string {
  const secrets = [options.apiKey ?? "", ...Object.values(options.headers ?? {}), ...url.searchParams.values()]
    .map((value) => value.trim().replace(/^(Bearer|Basic) /i, ""))
    .filter((value) => value.length > 4);
  const hidden = secrets.reduce((rest, secret) => rest.replaceAll(secret, "[hidden]"), text);
  return hidden.slice(0, 4000).replace(/[\w-]+\*{3,}[\w-]*/g, "[hidden]");
}
