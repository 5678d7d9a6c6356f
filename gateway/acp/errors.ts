import type { ErrorResponse } from "@agentclientprotocol/sdk";
import type { Problem } from "../schemas.ts";

export const PARSE_ERROR = -32700;
const INTERNAL_ERROR = -32603;

const CODES: Record<string, number> = {
  invalid_input: -32602,
  too_large: -32602,
  conflict: -32602,
  not_found: -32002,
  token_expired: -32000,
};

/** JSON-RPC has few codes, so the gateway's own goes in `data`. */
export function rpcErrorOf({ message, ...data }: Problem): ErrorResponse {
  return { code: CODES[data.code] ?? INTERNAL_ERROR, message, data };
}
