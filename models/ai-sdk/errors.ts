import { ConfigError } from "../../core/base/errors.ts";
import { retryAfterMs } from "../../core/base/retry.ts";
import { causeOf } from "../../core/base/text.ts";
import { ModelError, type ModelErrorKind } from "../../core/define/model.ts";
import { FilteredError } from "../openai/errors.ts";
import { ForbiddenError, kindOfStatus, NoToolsError, retryAfterOf } from "../provider-errors.ts";
import { says } from "../refusals/wordings.ts";

/** The fields of the AI SDK's errors, and of the services' own, which a stream passes on as plain objects. */
interface SdkError {
  name?: string;
  message?: string;
  type?: string;
  code?: string | number;
  statusCode?: number;
  responseHeaders?: Record<string, string>;
  responseBody?: string;
  error?: SdkError;
  cause?: SdkError;
  response?: { error?: SdkError };
}

/** The AI SDK's errors that no service sent. They are known by name, since a project may hold several copies of it. */
const KINDS: Record<string, ModelErrorKind> = {
  AI_LoadAPIKeyError: "auth",
  AI_LoadSettingError: "auth",
  AI_NoSuchModelError: "auth",
  AI_InvalidArgumentError: "auth",
  AI_InvalidPromptError: "rejected",
  AI_UnsupportedFunctionalityError: "rejected",
  AI_InvalidResponseDataError: "malformed",
  AI_JSONParseError: "malformed",
  AI_TypeValidationError: "malformed",
};

const FIXES: Record<number, string> = {
  401: "Check the provider's API key.",
  402: "The account is out of credit.",
  403: "Check that the API key may use this model.",
  404: "Check the model's id, and the provider's baseURL.",
};

/** Classifies what a provider threw, or put in its stream. A mistake in a middleware's code is returned as it is. */
export function toModelError(thrown: unknown, label: string): unknown {
  if ([ModelError, ConfigError, ReferenceError].some((type) => thrown instanceof type)) return thrown;
  if (thrown instanceof TypeError && !thrown.cause) return thrown;
  const outer: SdkError = typeof thrown === "object" && thrown !== null ? thrown : { message: String(thrown) };
  const { message, type, code } =
    outer.response?.error ?? (typeof outer.error === "object" ? outer.error : outer) ?? {};
  // The gateway's errors keep the response in their cause.
  const { responseHeaders = {}, responseBody = "" } = outer.cause?.responseHeaders ? outer.cause : outer;
  const said = outer.statusCode ? message || responseBody : thrown instanceof Error ? thrown : message;
  const detail = withoutKeys(causeOf(said || thrown)).replace(/\.?$/, ".");
  const known = KINDS[outer.name ?? ""];
  if (known) return new ModelError(known, `${label} failed: ${detail}`);

  const signs = `${JSON.stringify([type, code])} ${detail} ${responseBody.slice(0, 4000)}`;
  const answered = (outer.statusCode ?? 0) >= 400 ? outer.statusCode : undefined;
  // Anthropic's package calls it a 500 when a stream opens with a rate limit.
  const status = /"rate_limit_error"/.test(signs) ? 429 : (answered ?? statusIn(code, signs));
  const text = `${label} ${answered ? `answered ${answered}` : "failed"}: ${detail}`;
  if (says(signs, "blocked")) return new FilteredError(text);
  if (/insufficient_quota|credit balance is too low/.test(signs))
    return new ModelError("auth", `${text} ${FIXES[402]}`);
  if (status !== 429) {
    if (says(signs, "overflow")) return new ModelError("overflow", text);
    if (says(detail, "promptedTools")) return new NoToolsError(text);
    if (says(signs, "malformed")) return new ModelError("malformed", text);
  }
  const fix = FIXES[/API key not valid|API_KEY_INVALID/.test(signs) ? 401 : status];
  if (fix && status === 403 && !says(signs, "denied")) return new ForbiddenError(text, fix);
  if (fix) return new ModelError("auth", `${text} ${fix}`);

  // Google gives the wait in the body.
  const [, delay] = /"retryDelay":\s*"([\d.]+)s"/.exec(responseBody) ?? [];
  const wait = retryAfterOf((name) => responseHeaders[name]) ?? retryAfterMs(delay && `${Math.ceil(Number(delay))}s`);
  return new ModelError(kindOfStatus(status), text, { retryAfterMs: wait });
}

/** For an error that came after the headers had said 200, or with no response at all. */
function statusIn(code: SdkError["code"], signs: string): number {
  if (Number(code) >= 400 && Number(code) < 600) return Number(code);
  return /rate.?limit|throttl/i.test(signs) ? 429 : /invalid_(request|prompt)/.test(signs) ? 400 : 500;
}

/** Services quote a wrong key back, whole or with its middle starred out. Only the provider knows the real one. */
function withoutKeys(text: string): string {
  return text.replace(/[\w-]+\*{3,}[\w-]*|\b(sk-|AIza|gsk_|xai-|vck_)[\w-]{8,}|(?<=Bearer )\S{8,}/g, "[hidden]");
}
