// The SDK would send any error's text to the caller, so each passes through here.
import { type CallToolResult, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { type RouteContext, refusalFor } from "../route.ts";

const CALLERS_MISTAKES = ["invalid_input", "not_found", "conflict", "ended", "forbidden"];

export function protocolError(context: RouteContext, error: unknown): ProtocolError {
  const { code, message } = refusalFor(context, error).problem;
  const number = CALLERS_MISTAKES.includes(code) ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError;
  return new ProtocolError(number, message, { code });
}

/** A failed call as a result, which the client's model reads. */
export function toolError(context: RouteContext, error: unknown): CallToolResult {
  return { isError: true, content: [{ type: "text", text: protocolError(context, error).message }] };
}
