import type { ContentBlock, SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Json } from "../../core/base/json.ts";
import { inertLine } from "../../core/base/text.ts";
import { REQUEST_KINDS } from "../../core/journal/request.ts";
import type { EventOf, GatewayEvent, GatewayRequest } from "../schemas.ts";
import { callContent, fenced, textBlock } from "./content.ts";

/** An open request, and the id of the tool call under which the client sees it. */
export interface Waiting {
  request: GatewayRequest;
  turn: string;
  toolCallId: string;
}

/** Shows calls, and the requests that they wait for, as the protocol's tool calls. */
export class Calls {
  /** By the request's id, oldest first. */
  readonly waiting = new Map<string, Waiting>();
  readonly #running = new Set<string>();

  updatesOf(event: GatewayEvent, files: ContentBlock[]): SessionUpdate[] {
    switch (event.type) {
      case "call_started": {
        const { callId: toolCallId, tool, input: rawInput, parentCallId } = event;
        this.#running.add(toolCallId);
        const call = {
          toolCallId,
          title: tool,
          name: tool,
          rawInput,
          ...(parentCallId && { _meta: { parentCallId } }),
        };
        return [{ sessionUpdate: "tool_call", kind: "other", status: "in_progress", ...call }];
      }
      case "call_progress":
        return update(event.callId, { content: callContent(literal(event.text)) });
      case "call_retrying":
        return update(event.callId, { content: note(`Attempt ${event.attempt} failed, and another follows.`) });
      case "call_backgrounded":
        return update(event.callId, { content: note("It goes on in the background.") });
      case "call_finished":
        this.#running.delete(event.callId);
        return update(event.callId, outcomeOf(event, files));
      case "call_resolved":
        return update(event.callId, success(event.result, []));
      case "call_undone":
        return update(event.callId, { title: `${event.tool} (undone)` });
      case "request_opened":
        return this.#open(event);
      case "request_answered":
        return this.#close(event);
      default:
        return [];
    }
  }

  /** A sub-agent's call is not among those shown, so its request gets a tool call of its own. */
  #open({ request, turn }: EventOf<"request_opened">): SessionUpdate[] {
    const isShown = request.agent === undefined && this.#running.has(request.callId);
    const waiting = { request, turn, toolCallId: isShown ? request.callId : request.id };
    this.waiting.set(request.id, waiting);
    return [{ sessionUpdate: isShown ? "tool_call_update" : "tool_call", ...waitingCall(waiting) }];
  }

  #close({ requestId, verdict, by }: EventOf<"request_answered">): SessionUpdate[] {
    const { toolCallId } = this.waiting.get(requestId) ?? {};
    if (toolCallId === undefined) return [];
    this.waiting.delete(requestId);
    const isGiven = verdict !== "expired" && verdict !== "cancelled";
    const content = note(isGiven ? `It was ${verdict} by ${inertLine(by)}.` : `The request is ${verdict}.`);
    const goesOn = isGiven && verdict !== "denied";
    if (toolCallId === requestId) return update(toolCallId, { content, status: goesOn ? "completed" : "failed" });
    return this.#running.has(toolCallId)
      ? update(toolCallId, { content, ...(goesOn && { status: "in_progress" }) })
      : [];
  }
}

/** An approval shows the exact arguments that it lets run, which a `check` or a repair may have changed. */
export function waitingCall({ request, toolCallId }: Waiting) {
  const { id: requestId, kind, tool, agent, input, reason, verdicts } = request;
  const whose = kind === "approval" && !verdicts.includes("approved") ? " from someone else" : "";
  return {
    toolCallId,
    title: agent === undefined ? tool : `${agent}: ${tool}`,
    status: "pending",
    ...(kind === "approval" && { rawInput: input }),
    content: note(`It waits for ${REQUEST_KINDS[kind].waitsFor}${whose}.${reason ? ` ${inertLine(reason)}` : ""}`),
    _meta: { requestId },
  } satisfies ToolCallUpdate;
}

type Change = Omit<ToolCallUpdate, "toolCallId">;

function update(toolCallId: string, change: Change): SessionUpdate[] {
  return [{ sessionUpdate: "tool_call_update", toolCallId, ...change }];
}

function outcomeOf({ status, result = null, error, input }: EventOf<"call_finished">, files: ContentBlock[]): Change {
  const ranWith = input === undefined ? {} : { rawInput: input };
  if (status === "ok") return { ...ranWith, ...success(result, files) };
  const content = callContent(literal(error?.message ?? status));
  return { ...ranWith, status: "failed", content, rawOutput: { status, error } };
}

function success(result: Json, files: ContentBlock[]): Change {
  const text = typeof result === "string" ? result : JSON.stringify(result);
  return { status: "completed", content: callContent(literal(text), ...files), rawOutput: result };
}

function literal(text: string): ContentBlock {
  return textBlock(fenced(text));
}

function note(text: string): ReturnType<typeof callContent> {
  return callContent(textBlock(text));
}
