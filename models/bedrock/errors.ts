import { causeOf } from "../../core/base/text.ts";
import { ModelError, type ModelErrorKind } from "../../core/define/model.ts";
import { kindOfStatus, NoToolsError, retryAfterOf } from "../provider-errors.ts";
import { says } from "../refusals/wordings.ts";

interface SdkError {
  name?: string;
  code?: string;
  $metadata?: { httpStatusCode?: number; clockSkewCorrected?: boolean };
  $response?: { statusCode?: number; headers?: Record<string, string> };
}

/** By name first, because an exception inside a stream has no status. */
const KINDS: Record<string, ModelErrorKind> = {
  throttlingexception: "throttled",
  servicequotaexceededexception: "throttled",
  modelnotreadyexception: "unavailable",
  validationexception: "rejected",
  accessdeniedexception: "auth",
  resourcenotfoundexception: "auth",
  unrecognizedclientexception: "auth",
  expiredtokenexception: "auth",
  invalidsignatureexception: "auth",
  credentialsprovidererror: "auth",
  tokenprovidererror: "auth",
};

const SIGN_IN =
  "Set AWS_PROFILE (after `aws sso login`), or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_BEARER_TOKEN_BEDROCK, or pass credentials to bedrock().";

/** Mistakes in the set-up: the wording, the fix, and the statuses of an unnamed error. The first match wins. */
const FIXES: [RegExp, string, number[]?][] = [
  [/region is missing|region not accepted/i, "Set AWS_REGION, or pass region to bedrock()."],
  [
    /(Credentials|Token)ProviderError|UnrecognizedClient|ExpiredToken|InvalidSignature|security token|api key/i,
    SIGN_IN,
  ],
  [/prompt caching/i, "Set cache: false on the model."],
  [/maximum tokens you requested exceeds/i, "Lower maxTokens on the model."],
  [/`temperature` is deprecated|n't support the temperature/i, "Remove temperature from the model."],
  [/on-demand throughput/i, 'Use an inference profile: put "us.", "eu." or "global." before the model id.'],
  [/model identifier is invalid|end of its life/i, "Check the model id, and that this region offers the model."],
  [
    /guardrail.*(not exist|not found|is invalid)|ResourceNotFound.*guardrail/i,
    "Check the guardrail's id, version and region.",
  ],
  [/ResourceNotFound/, "Check the model id, the region and the endpoint.", [404]],
  [
    /AccessDenied/,
    "Check that the account has access to the model, and that this identity is allowed bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream and, for a guardrail, bedrock:ApplyGuardrail.",
    [401, 403],
  ],
];

/** The SDK's error is never kept as the cause: it holds the response, and so perhaps a guardrail's trace. */
export function toModelError(thrown: unknown): ModelError {
  if (thrown instanceof ModelError) return thrown;
  const { name = "Error", code, $metadata, $response } = (thrown ?? {}) as SdkError;
  const status = $metadata?.httpStatusCode ?? $response?.statusCode ?? 0;
  const isUnnamed = ["Error", "Unknown", "SyntaxError"].includes(name);
  const title = isUnnamed ? (status >= 300 ? `HTTP ${status}` : "") : name;
  // A JSON parser quotes the text that it choked on.
  const detail = name === "SyntaxError" ? "The response was not valid JSON." : causeOf(thrown).replace(/\.?$/, ".");
  const message = `Bedrock${title && ` (${title})`}: ${detail}`;
  const said = `${name} ${detail}`;
  const kind = KINDS[name.toLowerCase()] ?? (status >= 300 ? kindOfStatus(status) : undefined);

  if ($metadata?.clockSkewCorrected && kind === "auth" && /signature/i.test(said)) {
    return new ModelError("unavailable", message);
  }
  if (kind !== "throttled") {
    if (says(detail, "overflow")) return new ModelError("overflow", message);
    if (says(detail, "promptedTools")) return new NoToolsError(message);
    if (says(detail, "malformed")) return new ModelError("malformed", message);
    const [, fix] =
      FIXES.find(([words, , statuses]) => words.test(said) || (isUnnamed && statuses?.includes(status))) ?? [];
    if (fix && kind !== "unavailable") return new ModelError("auth", `${message} ${fix}`);
  }
  const hint = code === "ERR_HTTP2_ERROR" ? " The endpoint must speak HTTP/2." : "";
  const retryAfterMs = retryAfterOf((header) => $response?.headers?.[header]);
  return new ModelError(kind ?? "unavailable", message + hint, retryAfterMs === undefined ? {} : { retryAfterMs });
}
