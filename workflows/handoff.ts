// A handoff tool's call only says who is next. The conversation moves once that step's other calls have ended.
import { isJsonObject } from "../core/base/json.ts";
import { COUNTS } from "../core/base/sizes.ts";
import { type Call, callsOf, type Handoff, openingMessage } from "../core/journal/entries.ts";
import { type Outcome, refusal } from "../core/journal/outcome.ts";
import type { KnownCall } from "./calls/call.ts";
import { TurnStop } from "./errors.ts";
import { recordWarnings } from "./record.ts";
import { actorOf, type Conversation, type ConversationView, specOf, type Turn } from "./state.ts";
import { resolveAgent } from "./step/agent.ts";
import { beforeTurn } from "./step/hooks.ts";
import { openReplyOf, stepEntries } from "./step/open-step.ts";
import { catchUpOnCalls } from "./turn-end.ts";

type Wanted = Omit<Handoff, "from">;

export async function acceptHandoff(
  conversation: Conversation,
  { turn, call }: KnownCall,
  admitted?: Outcome,
): Promise<Outcome> {
  const first = firstHandoffCall(conversation);
  if (first?.call.id !== call.id) return refusal("only the first handoff of a reply counts.");
  if (first.to === conversation.state.agent) return refusal("you are that agent, and have the conversation already.");
  if ((turn.handoffs ?? 0) >= COUNTS.handoffs) {
    return refusal(`this turn has used its ${COUNTS.handoffs} handoffs. Answer the user yourself.`);
  }
  return { status: "ok", result: { handedTo: first.to }, input: admitted?.input, mends: admitted?.mends };
}

/** The handoff that the open step has accepted, if any. */
export function handoffOfStep(conversation: ConversationView): Wanted | undefined {
  const first = firstHandoffCall(conversation);
  const outcome = first && stepEntries(conversation, "outcome").find(({ callId }) => callId === first.call.id);
  if (!first || outcome?.status !== "ok") return undefined;
  const input = outcome.input ?? first.call.input;
  const reason = isJsonObject(input) && typeof input.reason === "string" ? input.reason : undefined;
  return { to: first.to, cause: "call", reason };
}

/** If the other agent cannot take over, the conversation stays where it is, and the model is told. */
export async function handOff(conversation: Conversation, turn: Turn, wanted: Wanted): Promise<void> {
  const { journal } = conversation;
  const request = { text: openingMessage(journal.context, turn.id)?.text ?? "", actor: actorOf(conversation) };
  turn.handoffs = (turn.handoffs ?? 0) + 1;
  try {
    recordWarnings(journal, turn, await resolveAgent(conversation, turn, { ...request, handoff: wanted }));
  } catch (error) {
    noteNoHandoff(conversation, turn, wanted);
    if (!(error instanceof TurnStop) || error.failure.reason !== "unknown_agent") throw error;
    recordWarnings(journal, turn, [error.failure.message]);
    turn.stale = true;
    return;
  }
  catchUpOnCalls(conversation, turn.id);
  turn.owesBeforeTurn = true;
  turn.orderAtHandoff = turn.order;
  await beforeTurn(conversation, turn);
  turn.orderAtHandoff = undefined;
}

/** The call's result says that the conversation was handed over, so the model must hear that it was not. */
export function noteNoHandoff({ journal }: Conversation, turn: Turn, { to }: Wanted): void {
  const text = `The agent "${to}" could not take over, so you still have the conversation.`;
  journal.append(turn.id, { type: "notice", text });
}

function firstHandoffCall(conversation: ConversationView): { call: Call; to: string } | undefined {
  const { tools } = specOf(conversation);
  for (const call of callsOf(openReplyOf(conversation))) {
    const runs = tools.find(({ name }) => name === call.tool)?.runs;
    if (runs?.in === "handoff") return { call, to: runs.agent };
  }
  return undefined;
}
