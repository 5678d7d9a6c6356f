// An MCP server's questions to the conversation's owner, as requests.
import type { EntryOf } from "../../core/journal/entries.ts";
import { withDefaults } from "../../core/journal/form.ts";
import { type Decision, elicitationIn, type Request } from "../../core/journal/request.ts";
import type { ElicitReply, HeldQuestion, Paused } from "../../core/wire/paused.ts";
import type { KnownCall } from "../calls/call.ts";
import type { Conversation, ConversationView } from "../state.ts";
import { decisionOn, stepEntries } from "../step/open-step.ts";
import { awaitDecision, closeUnanswered, openRequest } from "./requests.ts";

type Asked = EntryOf<"request">;
type Asking = Pick<KnownCall, "turn" | "call" | "tool">;

/** Opens a request for each question of a paused call. The first keeps the pause, for a new run to go on from. */
export function openQuestions(conversation: Conversation, known: Asking, pause: Pick<Asked, "paused" | "holds">): void {
  const { questions = {}, task } = pause.paused as Paused;
  const forMs = (task?.expiresAt ?? Infinity) - Date.now();
  for (const [index, [key, question]] of Object.entries(questions).entries())
    open(conversation, known, { key, asks: { question, forMs } }, index === 0 ? pause : {});
}

/** The request that has the call's latest pause. */
export function lastPauseOf(conversation: ConversationView, callId: string): Asked | undefined {
  return stepEntries(conversation, "request").findLast(({ request, paused }) => paused && request.callId === callId);
}

/** Waits, holding no worker, for the replies to the call's latest pause. */
export async function awaitReplies(conversation: Conversation, { turn, call }: Asking): Promise<Paused> {
  const { paused, seq, at } = lastPauseOf(conversation, call.id) as Asked;
  const { questions = {}, ...rest } = paused as Paused;
  const replies = await Promise.all(
    askedBy(conversation, call.id)
      .filter((each) => each.seq >= seq && Object.hasOwn(questions, each.asks?.key as string))
      .map(async ({ request, asks }) => [
        asks?.key,
        replyOf(request, await awaitDecision(conversation, turn, request)),
      ]),
  );
  const task = rest.task && { ...rest.task, dueAt: rest.task.dueAt + Date.now() - at };
  return { ...rest, task, replies: { ...rest.replies, ...Object.fromEntries(replies) } };
}

/** Opens or takes back a question that a running attempt holds. One that an earlier attempt asked stands. */
export function acceptHeldQuestion(
  conversation: Conversation,
  { callId = "", key = "", asks }: Partial<HeldQuestion>,
): void {
  const known = conversation.mcpCalls.get(callId);
  if (!known) return;
  const earlier = heldRequest(conversation, { callId, key });
  const verdict = earlier && decisionOn(conversation, earlier.id)?.verdict;
  if (earlier && !verdict && !asks) closeUnanswered(conversation, earlier, true);
  if (!asks?.question || !(asks.forMs > 0) || (earlier && verdict !== "cancelled")) return;
  void awaitDecision(conversation, known.turn, open(conversation, known, { key, asks }, {}));
}

/** Undefined while the question is open. */
export function heldReply(conversation: ConversationView, held: Partial<HeldQuestion>): ElicitReply | undefined {
  const request = heldRequest(conversation, held);
  if (!request) return { action: "cancel" };
  const decision = decisionOn(conversation, request.id);
  return decision && replyOf(request, decision);
}

/** Nobody would hear the answers to what a call's attempts left open. */
export function closeQuestions(conversation: Conversation, callId: string): void {
  for (const { request } of askedBy(conversation, callId))
    if (!decisionOn(conversation, request.id)) closeUnanswered(conversation, request, true);
}

function open(
  conversation: Conversation,
  { turn, call, tool }: Asking,
  { key, asks: { question, forMs } }: Required<Omit<HeldQuestion, "callId">>,
  pause: Pick<Asked, "paused" | "holds">,
): Request {
  const known = { turn, call, tool: { ...tool, requestMs: Math.max(1, Math.min(tool.requestMs, forMs)) } };
  const asks = { key, index: askedBy(conversation, call.id).length };
  return openRequest(conversation, known, { kind: "elicitation", input: question, asks, ...pause }).request;
}

function askedBy(conversation: ConversationView, callId: string | undefined): Asked[] {
  return stepEntries(conversation, "request").filter(({ request, asks }) => asks && request.callId === callId);
}

function heldRequest(conversation: ConversationView, { callId, key }: Partial<HeldQuestion>): Request | undefined {
  return askedBy(conversation, callId).findLast(({ asks }) => asks?.key === key)?.request;
}

function replyOf(request: Request, { verdict, result }: Decision): ElicitReply {
  if (verdict !== "resolved") return { action: verdict === "denied" ? "decline" : "cancel" };
  const asked = elicitationIn(request);
  return { action: "accept", ...(asked.mode === "form" && { content: withDefaults(asked.schema, result) }) };
}
