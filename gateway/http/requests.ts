import { z } from "zod";
import type { Conversation, Request } from "../../client/index.ts";
import { splitWorkflowId } from "../../core/base/names.ts";
import { type Asked, checkAnswer, giveAnswer } from "../auth/policy.ts";
import { tenantInView } from "../lists.ts";
import { Refusal } from "../refusal.ts";
import { checkServed, ownConversation, route, type Visit } from "../route.ts";
import { shownRequest } from "../shown.ts";
import { PATH, params } from "./conversation.ts";
import { answerSchema, doneSchema, inboxSchema, type RequestAnswer } from "./schemas.ts";

const answering = { method: "post", body: answerSchema, exactNumbers: true, reply: doneSchema } as const;

export const answerOwn = route({
  ...answering,
  name: "answerRequest",
  path: `${PATH}/requests/{requestId}`,
  summary: "Answer a request of your own conversation",
  params: params.extend({ requestId: z.string() }),
  handle: async ({ params, body }, visit) => answer(visit, await ownConversation(visit, params), { ...params, body }),
});

export const inbox = route({
  name: "listRequests",
  method: "get",
  path: "/requests",
  summary: "For approvers and operators: the open requests that you may answer, in your tenant",
  query: z.strictObject({
    limit: z.coerce.number().int().min(1).optional().describe("Default: all. A page may hold fewer, and more follow."),
    after: z.string().max(200).optional().describe("The `cursor` of the page before."),
  }),
  reply: inboxSchema,
  async handle({ query }, visit) {
    checkStaff(visit);
    const { requests, ...page } = await visit.lists.requests(visit.caller, query);
    const all = requests.map(async ({ workflowId, owner: id, tenant, issuer, cursor: _, ...request }) => {
      const shown = await shownRequest(visit, { request, workflowId, owner: { id, tenant, issuer } });
      return { workflowId, agent: splitWorkflowId(workflowId).agent, owner: id, request: shown };
    });
    return { ...page, requests: (await Promise.all(all)).filter(({ request }) => request.verdicts.length > 0) };
  },
});

export const answerAny = route({
  ...answering,
  name: "answerAnyRequest",
  path: "/requests/{requestId}",
  summary: "For approvers and operators: answer a request from that list",
  params: z.object({ requestId: z.string() }),
  query: z.strictObject({ workflowId: z.string() }),
  async handle({ params, query: { workflowId }, body }, visit) {
    checkStaff(visit);
    checkServed(visit, splitWorkflowId(workflowId).agent);
    return answer(visit, visit.options.client.conversationOf(workflowId), { ...params, body });
  },
});

async function answer(
  visit: Visit,
  chat: Conversation,
  { requestId, body }: { requestId: string; body: RequestAnswer },
): Promise<{ ok: true }> {
  const asked = await find(chat, requestId);
  const tenant = tenantInView(visit.options, visit.caller);
  // Another tenant's request looks like one that does not exist.
  if (!asked || (tenant !== undefined && tenant !== (asked.owner.tenant ?? null))) {
    throw new Refusal("not_found", "No such request is open. It may have been answered, or have expired.");
  }
  const { request } = asked;
  await checkAnswer(visit, asked, body);
  await giveAnswer(visit, chat, { request, answer: body });
  return { ok: true };
}

async function find(chat: Conversation, requestId: string): Promise<Asked | undefined> {
  const { workflowId } = chat;
  const isIt = ({ id }: Request): boolean => id === requestId;
  const request = (await chat.requests()).find(isIt);
  if (request) return { request, workflowId, owner: await chat.actor() };
  // An unknown outcome is an operator's whoever owns it, and may have outlived the conversation that could say who does.
  const unsettled = (await chat.unsettled()).find(isIt);
  return unsettled && { request: unsettled, workflowId, owner: { id: "", tenant: unsettled.tenant } };
}

/** It comes before any look-up, so that not even the time taken tells others what exists. */
function checkStaff({ caller }: Visit): void {
  if (caller.isApprover || caller.isOperator) return;
  throw new Refusal("forbidden", "Only approvers and operators may use /requests.");
}
