// A request in words, for a client that has no form of its own for it.
import { consentIn, elicitationIn, questionIn, REQUEST_KINDS } from "../../core/journal/request.ts";
import type { GatewayRequest } from "../schemas.ts";

/** Whether the caller can do more than refuse it. */
export function mayGrant({ verdicts }: GatewayRequest): boolean {
  return verdicts.some((verdict) => verdict !== "denied");
}

export function promptOf(request: GatewayRequest): string {
  const { kind, tool, input, reason, url } = request;
  switch (kind) {
    case "question": {
      const { question, choices } = questionIn(request);
      return [question, ...choices.map((choice) => `- ${choice}`)].join("\n");
    }
    case "approval": {
      const who = mayGrant(request) ? "approval" : "an approver, and you are not one";
      return `The call to ${tool} with ${JSON.stringify(input)} needs ${who}.${reason ? ` ${reason}` : ""}`;
    }
    case "elicitation": {
      const asked = elicitationIn(request);
      return `The MCP server ${asked.server} asks: ${asked.message}${asked.mode === "url" ? `\n${asked.url}` : ""}`;
    }
    case "consent":
      return `Sign in to ${consentIn(request).server} to go on: ${url}`;
    default:
      return `${tool} waits for ${REQUEST_KINDS[kind].waitsFor}.`;
  }
}
