import type { Json } from "../../../core/base/json.ts";
import type { FailedAttempt } from "../../../core/journal/outcome.ts";
import type { GatewayEvent, GatewayRequest } from "../../schemas.ts";
import { filesOf, type SharedFile } from "./files.ts";
import type { Part } from "./thread.ts";

export interface Call {
  kind: "call";
  id: string;
  tool: string;
  /** The latest that is known: as proposed, then as asked about, then as run. */
  input?: Json | undefined;
  /** A `CallStatus`, which may gain members, or `undone`. */
  status: string;
  failures: readonly FailedAttempt[];
  /** A sub-agent's call may have several. */
  requests: readonly { request: GatewayRequest; decision?: Decision }[];
  progress?: string | undefined;
  result?: Json | undefined;
  error?: string | undefined;
  attachments?: SharedFile[];
  /** Short facts about how it ran. */
  remarks?: readonly string[];
  isInBackground?: true;
  /** It stands for a sign-in that a server wanted before any call, so it ends with that request. */
  isSignIn?: true | undefined;
  /** The call that runs the script which made this one. */
  parentCallId?: string | undefined;
}

export type Decision = Extract<GatewayEvent, { type: "request_answered" }>;

export type CallEvent = Extract<GatewayEvent, { type: `call_${string}` | `request_${string}` | "hook_called" }>;

/** Recognises the call that an event is about, if it is about one. */
export function matcherOf(event: GatewayEvent): ((part: Part) => part is Call) | undefined {
  if (event.type === "request_answered") {
    return (part): part is Call =>
      part.kind === "call" && part.requests.some(({ request }) => request.id === event.requestId);
  }
  const id = event.type === "request_opened" ? event.request.callId : "callId" in event ? event.callId : undefined;
  return id === undefined ? undefined : (part): part is Call => part.kind === "call" && part.id === id;
}

/** Any event may be the first to name a call: a hook's has no start, and a start may lie in a gap. */
export function callAfter(before: Call | undefined, event: CallEvent): Call | undefined {
  if (event.type === "request_answered") {
    const answer = (each: Call["requests"][number]) =>
      each.request.id === event.requestId ? { ...each, decision: event } : each;
    const ended = before?.isSignIn && {
      status: event.verdict === "resolved" ? "ok" : event.verdict === "cancelled" ? "cancelled" : "denied",
    };
    return before && { ...before, ...ended, requests: before.requests.map(answer) };
  }
  const { callId: id, tool } = event.type === "request_opened" ? event.request : event;
  const call: Call = before ?? { kind: "call", id, tool, status: "running", failures: [], requests: [] };
  switch (event.type) {
    case "call_started":
      return { ...call, input: event.input, parentCallId: event.parentCallId };
    case "call_progress":
      return { ...call, progress: event.text };
    case "call_retrying": {
      // A stream that resumes tells of the same attempts again.
      const { attempt, error } = event;
      const failures = [...call.failures.filter((each) => each.attempt !== attempt), { attempt, error }];
      return { ...call, progress: undefined, failures: failures.sort((a, b) => a.attempt - b.attempt) };
    }
    case "call_backgrounded":
      return { ...call, isInBackground: true };
    case "request_opened": {
      const { request } = event;
      if (request.kind === "consent")
        return { ...call, isSignIn: before ? undefined : true, requests: [...call.requests, { request }] };
      // The input of an elicitation is what the server asks, and not the call's arguments.
      const isOfCall = request.agent === undefined && request.kind !== "elicitation";
      const input = isOfCall ? request.input : call.input;
      return { ...call, input, requests: [...call.requests, { request }] };
    }
    case "call_finished": {
      const { status, result, error, input = call.input, failures = call.failures } = event;
      const remarks = [
        ...(call.status === "unknown" ? ["Its outcome was unknown at first."] : []),
        ...(event.mends ?? []).map((repair) => `Mended: ${repair}`),
        ...(event.cached ? ["The result came from the cache."] : []),
        ...(event.fallback ? ["The result is the tool's fallback."] : []),
      ];
      return { ...call, status, result, error: error?.message, attachments: filesOf(event), input, failures, remarks };
    }
    case "call_resolved": {
      const [{ result }, attachments] = [event, filesOf(event)];
      return { ...call, status: "ok", result, attachments, error: undefined, remarks: ["It reported late."] };
    }
    case "call_undone":
      // A sub-agent's calls come under the id of the call that ran it, which is not undone itself.
      return before?.tool === tool ? { ...before, status: "undone" } : before;
    case "hook_called": {
      const { status, input, error, hook } = event;
      return { ...call, status, input, error: error?.message, remarks: [`Called by the ${hook} hook.`] };
    }
    default:
      return before;
  }
}

export function openRequestsOf(call: Call): GatewayRequest[] {
  return call.status === "running" ? call.requests.flatMap(({ request, decision }) => (decision ? [] : [request])) : [];
}
