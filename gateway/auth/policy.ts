import type { Conversation, Request } from "../../client/index.ts";
import { type ActorName, isOwner } from "../../core/base/actor.ts";
import { splitWorkflowId } from "../../core/base/names.ts";
import { REQUEST_KINDS } from "../../core/journal/request.ts";
import type { GatewayRequest, RequestAnswer } from "../http/schemas.ts";
import { Refusal } from "../refusal.ts";
import type { Visit } from "../route.ts";

type Verdict = GatewayRequest["verdicts"][number];

/** A request, and whose it is. */
export interface Asked {
  request: Request;
  workflowId: string;
  owner: ActorName;
}

/** Answers an open request in the caller's name. `checkAnswer` comes first. */
export async function giveAnswer(
  visit: Visit,
  chat: Conversation,
  given: { request: Request; answer: RequestAnswer },
): Promise<void> {
  await sendAnswer(visit, chat, given).finally(() => visit.lists.requestsChanged(visit.caller));
}

function sendAnswer(
  { caller }: Visit,
  chat: Conversation,
  { request, answer }: { request: Request; answer: RequestAnswer },
): Promise<void> {
  const who = { by: caller.user.id, reason: answer.reason };
  switch (answer.verdict) {
    case "approved":
      return chat.approve(request.id, { ...who, input: answer.input });
    case "denied":
      return chat.deny(request.id, who);
    case "settled":
      return chat.settle(request.id, { ...who, happened: answer.happened, result: answer.result });
    case "resolved":
      return chat.resolve(request.id, answer.result, who);
  }
}

export async function checkAnswer(visit: Visit, asked: Asked, answer: RequestAnswer): Promise<void> {
  const verdicts = await verdictsFor(visit, asked);
  if (!verdicts.includes(answer.verdict)) {
    const others = verdicts.length > 0 ? `You may answer: ${verdicts.join(", ")}.` : "Someone else must answer it.";
    throw new Refusal("forbidden", `You may not answer this request with "${answer.verdict}". ${others}`);
  }
  if (answer.verdict !== "approved" || answer.input === undefined) return;
  // Otherwise a policy that lets small amounts through would let any through, as a change to a small one.
  if (await mayApprove(visit, { ...asked, request: { ...asked.request, input: answer.input } })) return;
  throw new Refusal("forbidden", "You may not approve the call with these arguments.");
}

/** The answers that the caller may give. An owner may always deny an approval, as they may cancel its turn. */
export async function verdictsFor(visit: Visit, asked: Asked): Promise<Verdict[]> {
  const { isOperator, actor } = visit.caller;
  const { role, verdicts, ownerVerdicts } = REQUEST_KINDS[asked.request.kind];
  if (role === "operator" ? isOperator : await mayApprove(visit, asked)) return [...verdicts];
  return isOwner(asked.owner, actor) ? [...ownerVerdicts] : [];
}

/** For a request of a conversation from `ownConversation`. */
export function askedOfOwner({ caller }: Visit, { workflowId }: Conversation, request: Request): Asked {
  return { request, workflowId, owner: caller.actor };
}

async function mayApprove({ options, caller }: Visit, { request, workflowId, owner }: Asked): Promise<boolean> {
  const { user, isApprover } = caller;
  const owns = isOwner(owner, caller.actor);
  if (!owns && !isApprover) return false;
  if (!options.mayApprove) return isApprover && (!owns || !options.auth);
  const { agent } = splitWorkflowId(workflowId);
  try {
    return (await options.mayApprove({ user, owner: owner.id, isOwner: owns, isApprover, agent, request })) === true;
  } catch (error) {
    // It is asked for every request that is shown, so one that it chokes on must not hide a whole transcript.
    options.onError(error);
    return false;
  }
}
