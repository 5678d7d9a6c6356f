import { ConfigError, RetryableError, ToolError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";

/**
 * How a request to a server went wrong. Nothing ran if it was `unsent`, `refused`, `unauthorized` or its session had
 * `expired`. It may have if the server `failed` at it, `rejected` it without showing whether that was before or after
 * the handler, or its answer was `lost`.
 */
export class McpFailure extends Error {
  override name = "McpFailure";
  readonly kind: "unsent" | "refused" | "unauthorized" | "expired" | "rejected" | "failed" | "lost";
  readonly retryAfter: RetryableError["retryAfter"];

  constructor(kind: McpFailure["kind"], message: string, retryAfter?: RetryableError["retryAfter"]) {
    super(message);
    this.kind = kind;
    this.retryAfter = retryAfter;
  }
}

/** A failed call in the terms of any tool: a ToolError or a RetryableError tells a `once` tool that nothing happened. */
export function toolErrorOf(
  error: unknown,
  { server, mayHaveRun, isOnce }: { server: string; mayHaveRun: boolean; isOnce?: boolean },
): Error {
  const message = `MCP server "${server}": ${causeOf(error)}`;
  if (mayHaveRun && (isOnce || !isFinal(error))) return new Error(message);
  if (isFinal(error)) return new ToolError(message);
  return new RetryableError(message, { retryAfter: error instanceof McpFailure ? error.retryAfter : undefined });
}

export function mayHaveRunAfter(error: unknown): boolean {
  return !(error instanceof McpFailure && ["unsent", "refused", "unauthorized", "expired"].includes(error.kind));
}

/** Asking again would get the same answer. */
export function isFinal(error: unknown): boolean {
  if (error instanceof McpFailure) return ["refused", "rejected", "unauthorized"].includes(error.kind);
  return error instanceof ConfigError;
}

/**
 * Whether an error's text is what a server's SDK says when it turns a call of `tool` away, before the tool's handler.
 *
 * Only the text can tell. The SDKs use the same codes, and the same `isError`, for a handler that threw after its
 * effect and for a result that failed their own checks. The text must name this tool, because a handler may pass on
 * the refusal of another tool that it called. A text that is not listed errs on the safe side: the call may have run.
 */
export function provesNotRun(text: string, tool: string): boolean {
  const said = text.replace(/^(MCP error -\d+: )+/, "").replace(/\b\d+ validation errors? for /, "validation of ");
  const whole = [
    // The TypeScript SDK.
    `Tool ${tool} not found`,
    `Tool ${tool} disabled`,
    // The Python SDK, and FastMCP.
    `Unknown tool: ${tool}`,
    `Unknown tool: '${tool}'`,
  ];
  const openings = [
    // The TypeScript SDK.
    `Input validation error: Invalid arguments for tool ${tool}: `,
    `Invalid arguments for tool ${tool}: `,
    // The Python SDK, and FastMCP.
    `Error executing tool ${tool}: validation of ${tool}Arguments\n`,
    `validation of call[${tool}]\n`,
  ];
  return whole.includes(said) || openings.some((opening) => said.startsWith(opening));
}
