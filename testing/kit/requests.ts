import type { Conversation, Turn } from "../../client/index.ts";
import type { Request } from "../../core/journal/request.ts";
import { ScriptError } from "./script-player.ts";
import type { TestAgentOptions, Verdict } from "./types.ts";

const BY = "tester";

/** Gives each request of a turn to `decide`, and resolves when the turn has ended. */
export async function answerRequests(
  chat: Conversation,
  turn: Turn,
  decide: TestAgentOptions["decide"],
): Promise<void> {
  for await (const event of turn.events()) {
    if (event.type !== "request_opened") continue;
    const { request } = event;
    // A message that answers a question joins its turn, whose earlier requests are closed.
    if (await isAnswered(chat, request)) continue;
    if (!decide) {
      throw new ScriptError(
        `The turn waits for an answer to its ${request.kind} request about ${request.tool}. ` +
          "Give testAgent a decide function, or use send and nextRequest in place of ask.",
      );
    }
    await apply(chat, request.id, await decide(request));
  }
}

export async function nextRequest(chat: Conversation): Promise<Request> {
  for await (const { type } of chat.events()) {
    if (type !== "request_opened" && type !== "turn_ended") continue;
    const [oldest] = await chat.requests();
    if (oldest) return oldest;
    if (type === "turn_ended" && (await isIdle(chat))) break;
  }
  throw new ScriptError("nextRequest found no request: every turn has ended.");
}

async function isAnswered(chat: Conversation, { id }: Request): Promise<boolean> {
  const events = await chat.transcript();
  return events.some((event) => event.type === "request_answered" && event.requestId === id);
}

async function isIdle(chat: Conversation): Promise<boolean> {
  return (await chat.transcript()).at(-1)?.type === "turn_ended";
}

function apply(chat: Conversation, id: string, verdict: Verdict): Promise<void> {
  if (verdict === "approve") return chat.approve(id, { by: BY });
  if (verdict === "deny") return chat.deny(id, { by: BY });
  if (typeof verdict === "object" && verdict !== null) {
    if ("approve" in verdict) return chat.approve(id, { by: BY, input: verdict.approve });
    if ("deny" in verdict) return chat.deny(id, { by: BY, reason: verdict.deny });
    if ("happened" in verdict) return chat.settle(id, { by: BY, ...verdict });
    if ("result" in verdict) return chat.resolve(id, verdict.result, { by: BY });
  }
  throw new ScriptError(
    `decide returned ${JSON.stringify(verdict)}. ` +
      'Return "approve", "deny", { approve }, { deny }, { result } or { happened }.',
  );
}
