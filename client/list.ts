import { tsToDate } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import { z } from "zod";
import { splitWorkflowId } from "../core/names.ts";
import { countOption, optionsObject } from "../core/options.ts";
import type { Request } from "../core/request.ts";
import { MEMO_KEY, type Memo, WORKFLOW_TYPE } from "../core/wire.ts";
import { openRequestsOf } from "./conversation.ts";
import { agentInput, checkInput } from "./input.ts";
import { valueIn } from "./payload.ts";
import { request } from "./rpc.ts";
import type { Session } from "./session.ts";

export interface ListOptions {
  agent?: string | undefined;
  /** Only those that are open, or only those that have ended. */
  open?: boolean | undefined;
  /** Default 100. */
  limit?: number | undefined;
}

export interface ConversationInfo extends Memo {
  workflowId: string;
  agent: string;
  id: string;
  open: boolean;
  /** When its newest run started, in ISO 8601. */
  runStartedAt: string;
}

export interface OpenRequest extends Request {
  workflowId: string;
}

const ASKED_AT_ONCE = 8;

const listInput = optionsObject({
  agent: agentInput.optional(),
  open: z.boolean().optional(),
  limit: countOption.optional(),
});

export async function listConversations(session: Session, options: ListOptions): Promise<ConversationInfo[]> {
  const { limit = 100, ...filter } = checkInput(listInput, options, "list");
  const found: ConversationInfo[] = [];
  for await (const info of conversations(session, filter)) if (found.push(info) >= limit) break;
  return found;
}

/** It lists every open conversation, and asks only those whose memo counts a request. */
export async function listRequests(session: Session): Promise<OpenRequest[]> {
  const waiting: string[] = [];
  for await (const info of conversations(session, { open: true })) if (info.requests > 0) waiting.push(info.workflowId);
  const ask = async (workflowId: string): Promise<OpenRequest[]> =>
    (await openRequestsOf({ session, workflowId })).map((each) => ({ workflowId, ...each }));
  const found: OpenRequest[] = [];
  while (waiting.length > 0) found.push(...(await Promise.all(waiting.splice(0, ASKED_AT_ONCE).map(ask))).flat());
  return found;
}

async function* conversations(session: Session, { agent, open }: ListOptions): AsyncGenerator<ConversationInfo> {
  const { namespace, taskQueue } = session.settings;
  const query = [
    `WorkflowType = ${quoted(WORKFLOW_TYPE)} AND TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus != 'ContinuedAsNew'`,
    ...(open === undefined ? [] : [`ExecutionStatus ${open ? "=" : "!="} 'Running'`]),
    ...(agent === undefined ? [] : [`WorkflowId STARTS_WITH ${quoted(`${agent}/`)}`]),
  ].join(" AND ");
  const seen = new Set<string>();
  let nextPageToken: Uint8Array | undefined;
  do {
    const list = { namespace, query, nextPageToken, pageSize: 500 };
    const page = await request(session, () => session.temporal.workflowService.listWorkflowExecutions(list));
    for (const info of await Promise.all(page.executions.map((each) => infoOf(session, each)))) {
      // A reset leaves two runs under one id, and some stores match a prefix in any letter case.
      if (!seen.has(info.workflowId) && (agent ?? info.agent) === info.agent) yield info;
      seen.add(info.workflowId);
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

async function infoOf(
  session: Session,
  { execution, memo, startTime, closeTime }: temporal.api.workflow.v1.IWorkflowExecutionInfo,
): Promise<ConversationInfo> {
  const workflowId = execution?.workflowId ?? "";
  const { turns = 0, requests = 0 } = (await valueIn<Memo>(session, memo?.fields?.[MEMO_KEY])) ?? {};
  const runStartedAt = tsToDate(startTime ?? {}).toISOString();
  return { workflowId, ...splitWorkflowId(workflowId), open: !closeTime, runStartedAt, turns, requests };
}

function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}
