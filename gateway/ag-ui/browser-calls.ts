// A call to a browser tool is what AG-UI calls a frontend tool call: the run ends, and the next brings a tool message.
import type { Conversation } from "../../client/index.ts";
import type { Json } from "../../core/base/json.ts";
import { shownCallIdOf } from "../../core/views/shown-call.ts";
import { answerFromMessages } from "../answers.ts";
import { parseBody } from "../body.ts";
import type { RouteContext } from "../route.ts";
import type { GatewayEvent, RequestAnswer } from "../schemas.ts";
import type { SentMessage } from "./protocol.ts";
import type { Thread } from "./thread.ts";

/** Answers the browser calls that wait and have a tool message. Every other tool message is ignored. */
export async function answerBrowserCalls(
  context: RouteContext,
  chat: Conversation,
  { messages, thread }: { messages: readonly SentMessage[]; thread: Thread },
): Promise<void> {
  if (![...thread.open.values()].some(({ kind }) => kind === "browser")) return;
  const answered = await answerFromMessages(context, chat, (request) => {
    const sent = messages.findLast(({ role, toolCallId }) => role === "tool" && toolCallId === shownCallIdOf(request));
    return request.kind === "browser" && sent ? answerOf(sent) : undefined;
  });
  for (const id of answered) thread.open.delete(id);
}

function answerOf({ content = null, error }: SentMessage): RequestAnswer {
  if (error) return { verdict: "denied", reason: error };
  return { verdict: "resolved", result: typeof content === "string" ? parsed(content) : content };
}

function parsed(content: string): Json {
  try {
    return content.trim() === "" ? content : (parseBody(content) as Json);
  } catch {
    return content;
  }
}

/** A sub-agent's calls have no events. This makes them for its browser calls, which the client must see to run them. */
export class SubAgentCalls {
  readonly #tools = new Map<string, string>();

  eventsOf(event: GatewayEvent): GatewayEvent[] {
    if (event.type === "request_opened" && event.request.kind === "browser" && event.request.agent !== undefined) {
      const { request, ...place } = event;
      this.#tools.set(request.id, request.tool);
      return [event, { ...place, type: "call_started", callId: request.id, tool: request.tool, input: request.input }];
    }
    const tool = event.type === "request_answered" && this.#tools.get(event.requestId);
    if (!tool) return [event];
    const { turn, cursor, at, requestId: callId, verdict } = event;
    return [event, { type: "call_resolved", turn, cursor, at, callId, tool, result: { status: verdict } }];
  }
}
