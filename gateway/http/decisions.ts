// Tells approvers and operators what became of a request that has left their list.
import { z } from "zod";
import type { Conversation, DurableEvent, Request } from "../../client/index.ts";
import { seqOfCallId, splitWorkflowId } from "../../core/base/names.ts";
import { formatCursor } from "../../core/views/events.ts";
import { verdictsFor } from "../auth/policy.ts";
import { tenantInView } from "../lists.ts";
import { Refusal } from "../refusal.ts";
import { checkServed, type RouteContext, route } from "../route.ts";
import { checkHasRole } from "./requests.ts";
import { decisionSchema, type KnownDecision } from "./schemas.ts";

type Answered = Extract<DurableEvent, { type: "request_answered" }>;

const EVENTS_AT_ONCE = 1000;

const decision = route({
  name: "getDecision",
  method: "get",
  path: "/requests/{requestId}/decision",
  summary: "For approvers and operators: who decided what. It is a 404 until there is a decision.",
  params: z.object({ requestId: z.string() }),
  query: z.strictObject({ workflowId: z.string(), callId: z.string().describe("The request's `callId`.") }),
  reply: decisionSchema,
  async handle({ params: { requestId }, query: { workflowId, callId } }, context) {
    checkHasRole(context);
    checkServed(context, splitWorkflowId(workflowId).agent);
    const chat = context.options.client.conversationOf(workflowId);
    const answered = await visibleDecision(context, chat, { requestId, callId }).catch((error: { code?: string }) => {
      if (error.code !== "not_found" && error.code !== "invalid_input") throw error;
    });
    // What the caller may not see looks like what does not exist.
    if (!answered) throw new Refusal("not_found", "No decision on that request is known.");
    return answered;
  },
});

export const DECISION_ROUTES = [decision];

/** A decision is shown to those who could have made it. */
async function visibleDecision(
  context: RouteContext,
  chat: Conversation,
  ids: { requestId: string; callId: string },
): Promise<KnownDecision | undefined> {
  const owner = await chat.actor();
  const tenant = tenantInView(context.options, context.caller);
  if (tenant !== undefined && tenant !== (owner.tenant ?? null)) return undefined;
  const { request, answered } = await find(chat, ids);
  const late = !answered && context.caller.isOperator && (await chat.lateSettlement(ids.requestId));
  if (late) return { verdict: "settled", ...late };
  // An unknown outcome that no turn waited for was never opened in the conversation.
  if (!request) return answered?.verdict === "settled" && context.caller.isOperator ? answered : undefined;
  const verdicts = await verdictsFor(context, { request, owner, workflowId: chat.workflowId });
  return verdicts.length > 0 ? answered : undefined;
}

/** It reads from the call on, since a conversation may be long. */
async function find(
  chat: Conversation,
  { requestId, callId }: { requestId: string; callId: string },
): Promise<{ request?: Request; answered?: Answered }> {
  const seq = seqOfCallId(callId);
  let after = seq === undefined ? undefined : formatCursor({ seq, index: 0 });
  let request: Request | undefined;
  for (;;) {
    const events = await chat.transcript({ after, limit: EVENTS_AT_ONCE, all: true });
    for (const event of events) {
      if (event.type === "request_opened" && event.request.id === requestId) request = event.request;
      if (event.type === "request_answered" && event.requestId === requestId) return { request, answered: event };
    }
    if (events.length < EVENTS_AT_ONCE) return { request };
    after = events.at(-1)?.cursor;
  }
}
