import type { Interrupt } from "@ag-ui/core";
import { z } from "zod";
import type { Conversation } from "../../client/index.ts";
import { questionIn } from "../../core/journal/request.ts";
import { checkAnswer, giveAnswer, ownedByCaller } from "../auth/policy.ts";
import { Refusal } from "../refusal.ts";
import { checked, type RouteContext } from "../route.ts";
import type { GatewayRequest, RequestAnswer } from "../schemas.ts";
import { approvalSchema, type RunInput } from "./protocol.ts";
import type { Thread } from "./thread.ts";

type Entry = NonNullable<RunInput["resume"]>[number];

const replySchema = z.object({ answer: z.string().regex(/\S/) });

export function interruptOf({ id, kind, callId, tool, input, reason, agent, expiresAt }: GatewayRequest): Interrupt {
  const asks = kind === "question";
  return {
    id,
    reason: asks ? "input_required" : "tool_call",
    toolCallId: callId,
    message: asks ? questionIn({ input }).question : (reason ?? `Approve the call to ${tool}?`),
    responseSchema: z.toJSONSchema(asks ? replySchema : approvalSchema, { io: "input" }),
    expiresAt,
    // A sub-agent's call is not among the messages, and a `check` may have changed the arguments that are.
    metadata: { tool, input, ...(agent && { agent }) },
  };
}

/** Answers the interrupts. Nothing is answered unless every entry is good, and an answer given before is no error. */
export async function resume(
  context: RouteContext,
  chat: Conversation,
  { entries, thread }: { entries: readonly Entry[]; thread: Thread },
): Promise<void> {
  if (entries.length === 0) return;
  if (new Set(entries.map(({ interruptId }) => interruptId)).size < entries.length) {
    throw new Refusal("invalid_input", "resume names an interrupt twice.");
  }
  // `mayApprove` must see each request whole, so these are not the redacted ones in `thread`.
  const open = await chat.requests();
  const due = entries.flatMap((entry) => {
    const request = open.find(({ id }) => id === entry.interruptId);
    const answer = answerOf(entry, thread.questions.has(entry.interruptId) || request?.kind === "question");
    if (!request) checkRepeated(entry, answer, thread);
    return request ? [{ request, answer }] : [];
  });
  for (const { request, answer } of due) await checkAnswer(context, ownedByCaller(context, chat, request), answer);
  for (const each of due) await giveAnswer(context, chat, each);
  for (const { interruptId } of entries) thread.open.delete(interruptId);
}

function answerOf({ status, payload }: Entry, isQuestion: boolean): RequestAnswer {
  if (status === "cancelled") return { verdict: "denied" };
  if (isQuestion) {
    const reply = typeof payload === "string" ? { answer: payload } : payload;
    return { verdict: "resolved", result: checked(replySchema, reply, "resume.payload").answer };
  }
  const { approved, reason, editedArgs } = checked(approvalSchema, payload, "resume.payload");
  return approved ? { verdict: "approved", reason, input: editedArgs } : { verdict: "denied", reason };
}

function checkRepeated(entry: Entry, answer: RequestAnswer, thread: Thread): void {
  const verdict = thread.verdicts.get(entry.interruptId);
  if (!verdict && !thread.open.has(entry.interruptId))
    throw new Refusal("not_found", "This thread has no such interrupt.");
  if (entry.status === "cancelled" || verdict === answer.verdict) return;
  const message = `That interrupt was already ${verdict ?? "answered"}. Resume it as "cancelled" to go on.`;
  throw new Refusal("already_answered", message);
}
