import { ProtocolError, ProtocolErrorCode, SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { RetryableError } from "../../core/errors.ts";
import { causeOf } from "../../core/text.ts";
import { Failure } from "./failure.ts";
import { ANSWER_LOST } from "./http.ts";
import { withoutSecrets } from "./secrets.ts";

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
const REFUSALS: readonly number[] = [
  ProtocolErrorCode.ParseError,
  ProtocolErrorCode.InvalidRequest,
  ProtocolErrorCode.MethodNotFound,
  ProtocolErrorCode.InvalidParams,
  ProtocolErrorCode.UrlElicitationRequired,
];

/** What an error of the SDK says about the request. It keeps no cause, since that could hold a secret. */
export function failureOf(
  error: unknown,
  { secrets, hasSession, isProgram }: { secrets: (string | undefined)[]; hasSession: boolean; isProgram: boolean },
): Failure {
  // Secrets go before the text is cut, or half of one could stay.
  const said = causeOf(withoutSecrets(causeOf(error, 100_000), secrets), 300);
  if (error instanceof RetryableError) return new Failure("unsent", said, error.retryAfter);
  if (error instanceof SdkHttpError) return ofStatus(error.status, { said, hasSession });
  if (error instanceof Error && error.name === "InsufficientScopeError") return new Failure("refused", said);
  if (error instanceof ProtocolError && error.code !== ANSWER_LOST) {
    return new Failure(REFUSALS.includes(error.code) ? "refused" : "failed", said);
  }
  if (error instanceof ProtocolError || (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed)) {
    return new Failure(
      "lost",
      isProgram
        ? "Its program exited before it answered. The worker's log has its last words."
        : "The connection closed before it answered.",
    );
  }
  if (error instanceof SdkError) return new Failure("failed", said);
  const { code = "" } = ((error as Error | undefined)?.cause ?? {}) as { code?: string };
  return new Failure(NEVER_CONNECTED.test(code) ? "unsent" : "lost", said);
}

function ofStatus(status: number, { said, hasSession }: { said: string; hasSession: boolean }): Failure {
  const message = `HTTP ${status}: ${said.replace(/^Error POSTing to endpoint:\s*/, "") || "no reason given."}`;
  if (status === 401) return new Failure("unauthorized", `${message} Check the server's \`headers\` or \`auth\`.`);
  // The specification asks for 404, and many servers answer 400.
  if (hasSession && (status === 404 || (status === 400 && /session|initiali[sz]ed/i.test(said)))) {
    return new Failure("expired", message);
  }
  // A proxy answers 5xx whether or not the server behind it had begun.
  return new Failure(status >= 500 || status === 408 ? "lost" : "refused", message);
}
