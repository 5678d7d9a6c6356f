import type { Conversation, Request } from "../client/index.ts";
import { splitWorkflowId } from "../core/names.ts";
import { Refusal } from "./refusal.ts";
import type { Visit } from "./route.ts";
import type { GatewayRequest, RequestAnswer } from "./schemas.ts";

type Verdict = GatewayRequest["verdicts"][number];

/** Answers an open request in the caller's name, if the policy lets them. */
export async function answerRequest(
  visit: Visit,
  chat: Conversation,
  { request, answer }: { request: Request; answer: RequestAnswer },
): Promise<void> {
  await checkAnswer(visit, chat.workflowId, { request, answer });
  const who = { by: visit.caller.user.id, reason: answer.reason };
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

export async function checkAnswer(
  visit: Visit,
  workflowId: string,
  { request, answer }: { request: Request; answer: RequestAnswer },
): Promise<void> {
  const verdicts = await verdictsFor(visit, workflowId, request);
  if (!verdicts.includes(answer.verdict)) {
    const others = verdicts.length > 0 ? `You may answer: ${verdicts.join(", ")}.` : "Someone else must answer it.";
    throw new Refusal("forbidden", `You may not answer this request with "${answer.verdict}". ${others}`);
  }
  if (answer.verdict !== "approved" || answer.input === undefined) return;
  // Otherwise a policy that lets small amounts through would let any through, as a change to a small one.
  if (await mayApprove(visit, workflowId, { ...request, input: answer.input })) return;
  throw new Refusal("forbidden", "You may not approve the call with these arguments.");
}

/** The answers that the caller may give. An owner may always deny an approval, as they may cancel its turn. */
export async function verdictsFor(visit: Visit, workflowId: string, request: Request): Promise<Verdict[]> {
  const { isOperator } = visit.caller;
  if (request.kind === "unknown") return isOperator ? ["settled"] : [];
  if (request.kind === "result") return isOperator ? ["resolved", "denied"] : [];
  if (await mayApprove(visit, workflowId, request)) return ["approved", "denied"];
  return owns(visit, workflowId) ? ["denied"] : [];
}

async function mayApprove(visit: Visit, workflowId: string, request: Request): Promise<boolean> {
  const { options, caller } = visit;
  const { user, isApprover } = caller;
  const isOwner = owns(visit, workflowId);
  if (!isOwner && !isApprover) return false;
  if (!options.mayApprove) return isApprover && (!isOwner || !options.auth);
  const { agent } = splitWorkflowId(workflowId);
  try {
    return (await options.mayApprove({ user, isOwner, isApprover, agent, request })) === true;
  } catch (error) {
    // It is asked for every request that is shown, so one that it chokes on must not hide a whole transcript.
    options.onError(error);
    return false;
  }
}

function owns({ caller }: Visit, workflowId: string): boolean {
  return splitWorkflowId(workflowId).id.startsWith(caller.prefix);
}
