// A question to the conversation's owner: the call that asks it, and the message that answers it.
import { CancellationScope, condition } from "@temporalio/workflow";
import { SIZES } from "../../core/base/sizes.ts";
import { clip, headWithin } from "../../core/base/text.ts";
import { failure, type Outcome, withNote } from "../../core/journal/outcome.ts";
import { type Decision, questionIn, type Request } from "../../core/journal/request.ts";
import type { Message } from "../../core/wire/conversation.ts";
import { deliverResult } from "../calls/attempts.ts";
import type { KnownCall } from "../calls/call.ts";
import { NOT_STARTED } from "../calls/not-started.ts";
import { recordMessage } from "../record.ts";
import { type Conversation, type ConversationView, isAttended, type Queued, specOf, type Turn } from "../state.ts";
import { openCalls, openRequests, requestFor, stepCalls } from "../step/open-step.ts";
import { awaitDecision, openRequest, recordDecision } from "./requests.ts";

/** A call's result has this much of an answer, since the model reads a longer one as a message too. */
const ANSWER_LENGTH = 8000;
const QUOTED_LENGTH = 300;
const GO_ON = "Go on without it, and say what you assumed or left undone.";

/** Opens the question and waits for its answer. `admitted` is unset in a run that resumes it. */
export async function askUser(conversation: Conversation, known: KnownCall, admitted?: Outcome): Promise<Outcome> {
  const { turn, call } = known;
  let asked = requestFor(conversation, call.id, "question");
  if (!asked) {
    if (!isAttended(conversation)) return failure("unavailable", `Nobody is there to answer in this run. ${GO_ON}`);
    await CancellationScope.nonCancellable(() => condition(() => isNextToOpen(conversation, call.id)));
    if (turn.cancelled) return NOT_STARTED;
    const { input = call.input, mends, note } = admitted ?? {};
    asked = openRequest(conversation, known, { kind: "question", input, mends, note });
  }
  const { request, mends, note } = asked;
  const { input } = request;
  const decision = await awaitDecision(conversation, turn, request);
  const outcome =
    decision.verdict === "resolved"
      ? await deliverResult(conversation, known, { input, result: decision.result ?? null })
      : unanswered(decision);
  const fromMessage = decision.messageId === undefined ? undefined : true;
  return {
    ...(note && outcome.error ? withNote(outcome, note) : outcome),
    ...(mends && { input, mends }),
    fromMessage,
  };
}

/** The question that a message would answer if it came now: the oldest that is open. */
export function questionFor(conversation: ConversationView, { replaces, whenBusy }: Message): Request | undefined {
  const { turn, parent } = conversation.state;
  if (parent || turn?.cancelled || replaces !== undefined || whenBusy === "interrupt") return undefined;
  return openRequests(conversation).find(
    ({ kind, expiresAt }) => kind === "question" && Date.now() <= Date.parse(expiresAt),
  );
}

/** The message joins the running turn at once, as one that steers does, and so shares its answer. */
export function answerQuestion(conversation: Conversation, message: Queued): void {
  const turn = conversation.state.turn as Turn;
  const request = questionFor(conversation, message) as Request;
  const { id: messageId, actor, priority } = message;
  const result = resultOf(request, message);
  recordDecision(conversation, { requestId: request.id, verdict: "resolved", by: actor.id, result, messageId });
  const question = clip(questionIn(request).question, QUOTED_LENGTH);
  recordMessage(conversation, { ...message, answers: { requestId: request.id, question } }, turn);
  if (priority !== "batch") turn.priority = priority;
}

/** A sub-agent reads nothing but this, so it gets as much as a decision holds, and is told what it lacks. */
function resultOf({ agent }: Request, { text, attachments = [] }: Queued): string {
  const files = clip(attachments.map(({ name }) => name).join(", "), ANSWER_LENGTH);
  if (!agent) return text.trim() ? clip(text, ANSWER_LENGTH) : `The user answered only with files: ${files}`;
  const kept = headWithin(text, SIZES.decision);
  const lacks = [...(kept === text ? [] : ["the rest of this answer"]), ...(files ? [`the files ${files}`] : [])];
  return lacks.length > 0 ? `${kept}\n[Only the agent that the user talks to has ${lacks.join(", and ")}.]` : text;
}

/** A step's questions open in the order in which the model asked them, since messages answer them in that order. */
function isNextToOpen(conversation: ConversationView, callId: string): boolean {
  const asking = specOf(conversation).tools.filter(({ runs }) => runs?.in === "question");
  const open = openCalls(conversation);
  const calls = stepCalls(conversation);
  const own = calls.find(({ id }) => id === callId);
  const next = calls.find(
    ({ id, tool, parentCallId }) =>
      parentCallId === own?.parentCallId &&
      open.includes(id) &&
      asking.some(({ name }) => name === tool) &&
      !requestFor(conversation, id, "question"),
  );
  return next?.id === callId;
}

function unanswered({ verdict, reason }: Decision): Outcome {
  if (verdict === "cancelled") return failure("cancelled", "The turn was cancelled before the user answered.");
  if (verdict === "expired") return failure("timeout", `The user gave no answer in time. ${GO_ON}`);
  return failure("refused", `The user declined to answer${reason ? `: ${JSON.stringify(reason)}` : ""}. ${GO_ON}`);
}
