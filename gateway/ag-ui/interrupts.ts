import type { Interrupt } from "@ag-ui/core";
import { z } from "zod";
import type { Conversation } from "../../client/index.ts";
import { elicitationIn, questionIn } from "../../core/journal/request.ts";
import { checkAnswer, giveAnswer, ownedByCaller } from "../auth/policy.ts";
import { Refusal } from "../refusal.ts";
import { checked, type RouteContext } from "../route.ts";
import type { GatewayRequest, RequestAnswer } from "../schemas.ts";
import { promptOf } from "../tasks/prompts.ts";
import { approvalSchema, type RunInput } from "./protocol.ts";
import type { Thread } from "./thread.ts";

type Entry = NonNullable<RunInput["resume"]>[number];

const replySchema = z.object({ answer: z.string().regex(/\S/) });

export function interruptOf(request: GatewayRequest): Interrupt {
  const { id, kind, callId, tool, input, url, agent, expiresAt } = request;
  return {
    id,
    ...askingOf(request),
    // A sign-in may come before any call.
    ...(kind !== "consent" && { toolCallId: callId }),
    expiresAt,
    // A sub-agent's call is not among the messages, and a `check` may have changed the arguments that are.
    metadata: { tool, input, ...(url && { url }), ...(agent && { agent }) },
  };
}

function askingOf(request: GatewayRequest): Pick<Interrupt, "reason" | "message" | "responseSchema"> {
  const { kind, tool, reason } = request;
  if (kind === "approval") {
    const responseSchema = z.toJSONSchema(approvalSchema, { io: "input" });
    return { reason: "tool_call", message: reason ?? `Approve the call to ${tool}?`, responseSchema };
  }
  if (kind === "question") {
    const responseSchema = z.toJSONSchema(replySchema, { io: "input" });
    return { reason: "input_required", message: questionIn(request).question, responseSchema };
  }
  const asked = kind === "elicitation" ? elicitationIn(request) : undefined;
  if (asked?.mode !== "form") return { reason: "confirmation", message: promptOf(request) };
  return { reason: "input_required", message: promptOf(request), responseSchema: asked.schema };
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
  const stillOpen = new Set<string>();
  const due = entries.flatMap((entry) => {
    const request = open.find(({ id }) => id === entry.interruptId);
    const answer = answerOf(entry, request?.kind ?? thread.kinds.get(entry.interruptId));
    if (!request) checkRepeated(entry, answer, thread);
    // Only its callback resolves a sign-in. Until then, each run ends with the same interrupt.
    if (request?.kind === "consent" && answer.verdict === "resolved") stillOpen.add(request.id);
    return request && !stillOpen.has(request.id) ? [{ request, answer }] : [];
  });
  for (const { request, answer } of due) await checkAnswer(context, ownedByCaller(context, chat, request), answer);
  for (const each of due) await giveAnswer(context, chat, each);
  for (const { interruptId } of entries) if (!stillOpen.has(interruptId)) thread.open.delete(interruptId);
}

function answerOf({ status, payload }: Entry, kind: GatewayRequest["kind"] | undefined): RequestAnswer {
  if (status === "cancelled") return { verdict: "denied" };
  // `false` is how a front end says no to a confirmation.
  if (kind === "elicitation" || kind === "consent")
    return payload === false ? { verdict: "denied" } : { verdict: "resolved", result: payload ?? null };
  if (kind === "question") {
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
