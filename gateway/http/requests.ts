import { z } from "zod";
import type { Conversation, Request } from "../../client/index.ts";
import { splitWorkflowId } from "../../core/base/names.ts";
import { checkAnswer, giveAnswer, type OwnedRequest } from "../auth/policy.ts";
import { tenantInView } from "../lists.ts";
import { redactRequest } from "../redact.ts";
import { Refusal } from "../refusal.ts";
import { checkServed, ownConversation, type RouteContext, route } from "../route.ts";
import { answerSchema, type RequestAnswer } from "../schemas.ts";
import { PATH, params } from "./conversation.ts";
import { doneSchema, inboxSchema } from "./schemas.ts";

const answering = { method: "post", body: answerSchema, exactNumbers: true, reply: doneSchema } as const;

const answerOwn = route({
  ...answering,
  name: "answerRequest",
  path: `${PATH}/requests/{requestId}`,
  summary: "Answer a request of your own conversation",
  params: params.extend({ requestId: z.string() }),
  handle: async ({ params, body }, context) =>
    answer(context, await ownConversation(context, params), { ...params, body }),
});

const inbox = route({
  name: "listRequests",
  method: "get",
  path: "/requests",
  summary: "For approvers and operators: the open requests that you may answer, in your tenant",
  query: z.strictObject({
    limit: z.coerce.number().int().min(1).optional().describe("Default: all. A page may hold fewer, and more follow."),
    after: z.string().max(200).optional().describe("The `cursor` of the page before."),
  }),
  reply: inboxSchema,
  async handle({ query }, context) {
    checkHasRole(context);
    const { requests, ...page } = await context.lists.requests(context.caller, query);
    const all = requests.map(async ({ workflowId, owner: id, tenant, issuer, cursor: _, ...request }) => {
      const shown = await redactRequest(context, { request, workflowId, owner: { id, tenant, issuer } });
      return { workflowId, agent: splitWorkflowId(workflowId).agent, owner: id, request: shown };
    });
    return { ...page, requests: (await Promise.all(all)).filter(({ request }) => request.verdicts.length > 0) };
  },
});

const answerAny = route({
  ...answering,
  name: "answerAnyRequest",
  path: "/requests/{requestId}",
  summary: "For approvers and operators: answer a request from that list",
  params: z.object({ requestId: z.string() }),
  query: z.strictObject({ workflowId: z.string() }),
  async handle({ params, query: { workflowId }, body }, context) {
    checkHasRole(context);
    checkServed(context, splitWorkflowId(workflowId).agent);
    return answer(context, context.options.client.conversationOf(workflowId), { ...params, body });
  },
});

export const REQUEST_ROUTES = [answerOwn, inbox, answerAny];

async function answer(
  context: RouteContext,
  chat: Conversation,
  { requestId, body }: { requestId: string; body: RequestAnswer },
): Promise<{ ok: true }> {
  const owned = await find(chat, requestId);
  const tenant = tenantInView(context.options, context.caller);
  // Another tenant's request looks like one that does not exist.
  if (!owned || (tenant !== undefined && tenant !== (owned.owner.tenant ?? null))) {
    throw new Refusal("not_found", "No such request is open. It may have been answered, or have expired.");
  }
  const { request } = owned;
  await checkAnswer(context, owned, body);
  await giveAnswer(context, chat, { request, answer: body });
  return { ok: true };
}

async function find(chat: Conversation, requestId: string): Promise<OwnedRequest | undefined> {
  const { workflowId } = chat;
  const isIt = ({ id }: Request): boolean => id === requestId;
  const request = (await chat.requests()).find(isIt);
  if (request) return { request, workflowId, owner: await chat.actor() };
  // An unknown outcome may outlive its conversation, which knew the owner. Only operators settle it, so none is needed.
  const unsettled = (await chat.unsettled()).find(isIt);
  return unsettled && { request: unsettled, workflowId, owner: { id: "", tenant: unsettled.tenant } };
}

/** Call it before any look-up, so that not even the response time tells other users what exists. */
export function checkHasRole({ caller }: RouteContext): void {
  if (caller.isApprover || caller.isOperator) return;
  throw new Refusal("forbidden", "Only approvers and operators may use /requests.");
}
