import { z } from "zod";
import type { Conversation, Request } from "../../client/index.ts";
import { splitWorkflowId } from "../../core/names.ts";
import { checkAnswer, giveAnswer } from "../policy.ts";
import { Refusal } from "../refusal.ts";
import { checkServed, ownConversation, route, type Visit } from "../route.ts";
import { answerSchema, doneSchema, inboxSchema, type RequestAnswer } from "../schemas.ts";
import { shownRequest } from "../shown.ts";
import { PATH, params } from "./conversation.ts";

const answering = { method: "post", body: answerSchema, exactNumbers: true, reply: doneSchema } as const;

export const answerOwn = route({
  ...answering,
  name: "answerRequest",
  path: `${PATH}/requests/{requestId}`,
  summary: "Answer a request of your own conversation",
  params: params.extend({ requestId: z.string() }),
  handle: ({ params, body }, visit) => answer(visit, ownConversation(visit, params), { ...params, body }),
});

export const inbox = route({
  name: "listRequests",
  method: "get",
  path: "/requests",
  summary: "For approvers and operators: the open requests that you may answer, in anyone's conversation",
  reply: inboxSchema,
  async handle(_, visit) {
    checkStaff(visit);
    const { client, agents } = visit.options;
    const served = (await client.requests()).filter(({ workflowId }) =>
      agents.includes(splitWorkflowId(workflowId).agent),
    );
    const all = served.map(async ({ workflowId, owner, ...request }) => {
      const { agent } = splitWorkflowId(workflowId);
      return { workflowId, agent, owner, request: await shownRequest(visit, { request, workflowId, owner }) };
    });
    return { requests: (await Promise.all(all)).filter(({ request }) => request.verdicts.length > 0) };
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
  const isIt = ({ id }: Request): boolean => id === requestId;
  const request = (await chat.requests()).find(isIt) ?? (await chat.unsettled()).find(isIt);
  if (!request) throw new Refusal("not_found", "No such request is open. It may have been answered, or have expired.");
  // An unknown outcome is an operator's whoever owns it, and may have outlived the conversation that could say who does.
  const owner = request.kind === "unknown" ? "" : await chat.owner();
  await checkAnswer(visit, { request, workflowId: chat.workflowId, owner }, body);
  await giveAnswer(visit, chat, { request, answer: body });
  return { ok: true };
}

/** It comes before any look-up, so that not even the time taken tells others what exists. */
function checkStaff({ caller }: Visit): void {
  if (caller.isApprover || caller.isOperator) return;
  throw new Refusal("forbidden", "Only approvers and operators may use /requests.");
}
