import { ProtocolError, ProtocolErrorCode, SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { RetryableError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { McpFailure, provesNotRun } from "./failure.ts";
import { Challenged } from "./oauth/errors.ts";
import { ANSWER_LOST } from "./transport/http.ts";
import { withoutSecrets } from "./transport/secrets.ts";

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
/** undici's words for a proxy that would not open a tunnel, or wants a password. */
const PROXY_REFUSED = /Proxy response \(\d+\)|Proxy Authentication Required/;
/** These do not prove that the tool never ran: a handler can throw them, and a bad result also gives InvalidParams. */
const REJECTIONS: readonly number[] = [
  ProtocolErrorCode.ParseError,
  ProtocolErrorCode.InvalidRequest,
  ProtocolErrorCode.MethodNotFound,
  ProtocolErrorCode.InvalidParams,
  ProtocolErrorCode.UrlElicitationRequired,
];
/** Statuses that turn a request away for its sender, its address or its form, which is checked before any handler. */
const TURNED_AWAY: readonly number[] = [307, 308, 403, 404, 405, 406, 407, 415];
/** The specification asks for 404 when a session is gone. The SDK's examples, and many servers, say this with 400. */
const NO_SESSION = /\b(no valid|invalid|missing|unknown) session[ -]?id\b|\bserver not initiali[sz]ed\b/i;
/** The Python SDK sends a handler's own MethodNotFound with 404. */
const METHOD_NOT_FOUND = /"code":\s*-32601\b/;

interface Sent {
  secrets: (string | undefined)[];
  hasSession: boolean;
  isProgram: boolean;
  /** Set if the request was a call. */
  tool: string | undefined;
}

/** What an error of the SDK says about the request. It keeps no cause, since that could hold a secret. */
export function failureOf(error: unknown, { secrets, hasSession, isProgram, tool }: Sent): McpFailure {
  // The SDK wraps what `fetch` throws while it negotiates the version.
  const challenged = [error, (error as Error | undefined)?.cause].find((each) => each instanceof Challenged);
  if (challenged) return challenged.without(secrets);
  if (error instanceof McpFailure) return new McpFailure(error.kind, withoutSecrets(error.message, secrets));
  const data = error instanceof ProtocolError && error.data ? JSON.stringify(withoutSecrets(error.data, secrets)) : "";
  // Secrets go before the text is cut, or half of one could stay.
  const said = causeOf(`${withoutSecrets(causeOf(error, 100_000), secrets)} ${data}`, 300);
  if (error instanceof RetryableError) return new McpFailure("unsent", said, error.retryAfter);
  if (error instanceof SdkHttpError) return ofStatus(error, { said, hasSession });
  if (error instanceof Error && error.name === "InsufficientScopeError") return new McpFailure("refused", said);
  if (error instanceof ProtocolError && error.code !== ANSWER_LOST) {
    if (tool !== undefined && provesNotRun(error.message, tool)) return new McpFailure("refused", said);
    return new McpFailure(REJECTIONS.includes(error.code) ? "rejected" : "failed", said);
  }
  if (error instanceof ProtocolError || (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed)) {
    return new McpFailure(
      "lost",
      isProgram
        ? "Its program exited before it answered. The worker's log has its last words."
        : "The connection closed before it answered.",
    );
  }
  if (error instanceof SdkError) return new McpFailure("failed", said);
  if (PROXY_REFUSED.test(said)) return new McpFailure("unsent", `${said} Check HTTP_PROXY, HTTPS_PROXY and NO_PROXY.`);
  const { code = "" } = ((error as Error | undefined)?.cause ?? {}) as { code?: string };
  return new McpFailure(NEVER_CONNECTED.test(code) ? "unsent" : "lost", said);
}

function ofStatus(
  { status, message: body }: SdkHttpError,
  { said, hasSession }: { said: string; hasSession: boolean },
): McpFailure {
  const message = `HTTP ${status}: ${said.replace(/^Error POSTing to endpoint:\s*/, "") || "no reason given."}`;
  if (status === 401) return new McpFailure("unauthorized", `${message} Check the server's \`headers\` or \`auth\`.`);
  if (status === 404 && METHOD_NOT_FOUND.test(body)) return new McpFailure("rejected", message);
  if (hasSession && (status === 404 || (status === 400 && NO_SESSION.test(body)))) {
    return new McpFailure("expired", message);
  }
  if (TURNED_AWAY.includes(status)) return new McpFailure("refused", message);
  // A proxy answers 5xx whether or not the server behind it had begun, and both SDKs can answer 400 after a handler.
  return new McpFailure(status >= 500 || status === 408 ? "lost" : "rejected", message);
}
