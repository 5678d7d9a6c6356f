import type { Conversation, Request } from "../../client/index.ts";
import { type ActorName, isOwner } from "../../core/base/actor.ts";
import { splitWorkflowId } from "../../core/base/names.ts";
import { REQUEST_KINDS } from "../../core/journal/request.ts";
import { Refusal } from "../refusal.ts";
import type { RouteContext } from "../route.ts";
import type { GatewayRequest, RequestAnswer } from "../schemas.ts";

type Verdict = GatewayRequest["verdicts"][number];
type GivenAnswer = { request: Request; answer: RequestAnswer; replyId?: string | undefined };

/** A request, with its conversation and that conversation's actor. */
export interface OwnedRequest {
  request: Request;
  workflowId: string;
  owner: ActorName;
}

/** Answers an open request in the caller's name. Call `checkAnswer` first. */
export function giveAnswer(context: RouteContext, chat: Conversation, given: GivenAnswer): Promise<void> {
  return sendAnswer(context, chat, given).finally(() => context.lists.requestsChanged(context.caller));
}

function sendAnswer(
  { caller }: RouteContext,
  chat: Conversation,
  { request, answer, replyId }: GivenAnswer,
): Promise<void> {
  const who = { by: caller.user.id, reason: answer.reason, replyId };
  switch (answer.verdict) {
    case "approved":
      return chat.approve(request.id, { ...who, input: answer.input });
    case "denied":
      return chat.deny(request.id, { ...who, forNow: answer.forNow });
    case "settled":
      return chat.settle(request.id, { ...who, happened: answer.happened, result: answer.result });
    case "resolved":
      return chat.resolve(request.id, answer.result, who);
  }
}

export async function checkAnswer(context: RouteContext, owned: OwnedRequest, answer: RequestAnswer): Promise<void> {
  const verdicts = await verdictsFor(context, owned);
  if (!verdicts.includes(answer.verdict)) {
    const others = verdicts.length > 0 ? `You may answer: ${verdicts.join(", ")}.` : "Someone else must answer it.";
    throw new Refusal("forbidden", `You may not answer this request with "${answer.verdict}". ${others}`);
  }
  if (answer.verdict !== "approved" || answer.input === undefined) return;
  // Edited arguments pass the policy too, or a caller who may approve small amounts could edit one into a large one.
  if (await mayApprove(context, { ...owned, request: { ...owned.request, input: answer.input } })) return;
  throw new Refusal("forbidden", "You may not approve the call with these arguments.");
}

/** The answers that the caller may give. An owner may always deny an approval, as they may cancel its turn. */
export async function verdictsFor(context: RouteContext, owned: OwnedRequest): Promise<Verdict[]> {
  const { isOperator, actor } = context.caller;
  const { role, verdicts, ownerVerdicts } = REQUEST_KINDS[owned.request.kind];
  if (role && (role === "operator" ? isOperator : await mayApprove(context, owned))) return [...verdicts];
  return isOwner(owned.owner, actor) ? [...ownerVerdicts] : [];
}

/** For a request of a conversation from `ownConversation`. */
export function ownedByCaller({ caller }: RouteContext, { workflowId }: Conversation, request: Request): OwnedRequest {
  return { request, workflowId, owner: caller.actor };
}

async function mayApprove(
  { options, caller }: RouteContext,
  { request, workflowId, owner }: OwnedRequest,
): Promise<boolean> {
  const { user, isApprover } = caller;
  const owns = isOwner(owner, caller.actor);
  if (!owns && !isApprover) return false;
  if (!options.mayApprove) return isApprover && (!owns || !options.auth);
  const { agent } = splitWorkflowId(workflowId);
  try {
    return (await options.mayApprove({ user, owner: owner.id, isOwner: owns, isApprover, agent, request })) === true;
  } catch (error) {
    // `mayApprove` runs for every request that is shown, so a throw for one must not fail a whole transcript.
    options.onError(error);
    return false;
  }
}
