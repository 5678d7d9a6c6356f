import { tsToDate } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import { z } from "zod";
import { matchesActor } from "../../core/base/actor.ts";
import { KeyError } from "../../core/base/errors.ts";
import { splitWorkflowId } from "../../core/base/names.ts";
import { functionOption } from "../../core/checks/options.ts";
import { type Memo, TITLE_MEMO_KEY, WORKFLOW_TYPE } from "../../core/wire/conversation.ts";
import {
  ATTRIBUTES,
  actorKeyword,
  type ConversationStatus,
  keywordOf,
  SEARCH_FIELDS,
  type SearchFields,
} from "../../core/wire/search.ts";
import { valueIn } from "../../temporal/grpc.ts";
import { type Execution, publishedBy, quoted, startTermOf, termOf } from "../../temporal/visibility.ts";
import { isInvalid } from "../connection/failures.ts";
import { invalidInput } from "../connection/input.ts";
import { request } from "../connection/rpc.ts";
import { describeRun } from "../connection/runs.ts";
import type { Session } from "../connection/session.ts";

export interface ConversationInfo extends Pick<Memo, "turns" | "requests"> {
  workflowId: string;
  agent: string;
  /** The agent that has the conversation now, if that is another. */
  handedTo?: string | undefined;
  id: string;
  title?: string | undefined;
  open: boolean;
  status: ConversationStatus;
  /** These five are unset until a worker has begun the first turn. */
  actor?: string | undefined;
  tenant?: string | undefined;
  issuer?: string | undefined;
  model?: string | undefined;
  variant?: string | undefined;
  /** When its newest run started, in ISO 8601. */
  runStartedAt: string;
  /** When a turn last ended or a request moved, or else when it began. */
  activeAt: string;
  /** Names its key, if this client lacks that. Then trust only its ids, `open`, `runStartedAt` and `cursor`. */
  unreadable?: string | undefined;
  /** Pass it to `list` as `after`, for the conversations that follow this one. */
  cursor: string;
}

export type Filter = { [Field in keyof SearchFields]?: SearchFields[Field] | undefined } & {
  tenant?: string | undefined;
  issuer?: string | undefined;
  open?: boolean | undefined;
  idPrefix?: string | undefined;
  since?: Date | undefined;
};

/** The terms of a query. Those that are `indexed` only narrow it, since a namespace may lack their attributes. */
export interface Terms {
  plain: string[];
  indexed: string[];
}

/** The token of one of Temporal's pages, and a run on it, with its index in case it has moved off. */
type Position = [token: string, runId: string, index: number];

const PAGE_SIZE = 200;
const NOT_A_CURSOR = "expected the cursor of a conversation from list(), unchanged";

export const positionInput = z.string().transform((text, context): Position => {
  const [, token, runId, index] = /^1\.([\w-]*)\.([\w-]+)\.(\d{1,4})$/.exec(text) ?? [];
  if (token !== undefined && runId) return [token, runId, Number(index)];
  context.addIssue({ code: "custom", message: NOT_A_CURSOR });
  return z.NEVER;
});

/** Temporal's query only narrows the list. The exact match is made here, so every visibility store gives the same. */
export async function* conversations(
  session: Session,
  filter: Filter,
  { after, onUnreadable = warnOfUnreadable }: { after?: Position } & UnreadableOptions = {},
): AsyncGenerator<ConversationInfo> {
  const seen = new Set<string>();
  let [token = "", lastRun, lastIndex = -1] = after ?? [];
  do {
    const { executions, next } = await readPage(session, termsOf(session, filter), token);
    const found = executions.findIndex(({ execution }) => execution?.runId === lastRun);
    for (const [index, execution] of executions.entries()) {
      const cursor = `1.${token}.${execution.execution?.runId}.${index}`;
      const info = { ...(await readInfo(session, execution)), cursor };
      // A reset or a retry leaves two runs under one id.
      const isNew = index > (found < 0 ? lastIndex : found) && !seen.has(info.workflowId);
      seen.add(info.workflowId);
      if (!isNew || !matchesId(info, filter)) continue;
      // An unreadable conversation cannot be matched, and listing it anyway could show it to the wrong actor.
      if (info.unreadable && asksForFields(filter))
        onUnreadable({ workflowId: info.workflowId, reason: info.unreadable });
      else if (matchesFields(info, filter) && !(await wasRetried(session, info, execution))) yield info;
    }
    [token, lastRun, lastIndex] = [next, undefined, -1];
  } while (token);
}

/** The run that took over from a failed one may lie on an earlier page, or not match the filter. */
async function wasRetried(session: Session, info: ConversationInfo, { execution }: Execution): Promise<boolean> {
  if (info.open || info.status !== "failed") return false;
  const newest = await describeRun({ session, workflowId: info.workflowId });
  return newest !== undefined && newest.execution?.runId !== execution?.runId;
}

/** A namespace that lacks the attributes refuses a query that names them. */
export async function readPage(
  session: Session,
  { plain, indexed }: Terms,
  token: string,
): Promise<{ executions: Execution[]; next: string }> {
  const { namespace } = session.settings;
  const list = (terms: string[]): Promise<temporal.api.workflowservice.v1.ListWorkflowExecutionsResponse> => {
    const page = { namespace, query: terms.join(" AND "), nextPageToken: Buffer.from(token, "base64url") };
    return request(session, () =>
      session.temporal.workflowService.listWorkflowExecutions({ ...page, pageSize: PAGE_SIZE }),
    );
  };
  const { executions, nextPageToken } = await list([...plain, ...indexed])
    .catch((error: unknown) => (indexed.length > 0 && isInvalid(error) ? list(plain) : Promise.reject(error)))
    .catch((error: unknown) => {
      throw token && isInvalid(error) ? invalidInput(`list.after: ${NOT_A_CURSOR}`) : error;
    });
  return { executions, next: Buffer.from(nextPageToken ?? []).toString("base64url") };
}

export function termsOf({ settings }: Session, filter: Filter): Terms {
  return { plain: plainTerms(settings.taskQueue, filter), indexed: attributeTerms(filter) };
}

function plainTerms(taskQueue: string, { agent, idPrefix = "", status, open, since }: Filter): string[] {
  const isOpen = open ?? (status === undefined || status === "failed" ? undefined : status !== "ended");
  return [
    `WorkflowType = ${quoted(WORKFLOW_TYPE)} AND TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus != 'ContinuedAsNew'`,
    ...(isOpen === undefined ? [] : [`ExecutionStatus ${isOpen ? "=" : "!="} 'Running'`]),
    ...(since === undefined ? [] : [`StartTime >= ${quoted(since.toISOString())}`]),
    ...(agent === undefined ? [] : startTermOf("WorkflowId", `${agent}/${idPrefix}`)),
  ];
}

/** A conversation whose last turn found no attributes has none, and keeps its fields in the memo. */
function attributeTerms({ actor: id, tenant, status, model, variant }: Filter): string[] {
  const actor = id && actorKeyword({ id, tenant });
  // A run that was terminated keeps the status that it had.
  const wanted: Filter = { actor, status: status === "ended" ? undefined : status, model, variant };
  const terms = SEARCH_FIELDS.flatMap((field) => {
    const value = wanted[field];
    return value === undefined ? [] : termOf(ATTRIBUTES[field], keywordOf(value));
  });
  if (tenant && !actor) terms.push(...startTermOf(ATTRIBUTES.actor, keywordOf(actorKeyword({ id: "", tenant }))));
  return terms.length > 0 ? [`((${terms.join(" AND ")}) OR ${ATTRIBUTES.status} IS NULL)`] : [];
}

/** The filters that can be checked without decrypting the conversation. */
function matchesId(info: ConversationInfo, { open = info.open, agent = info.agent, idPrefix = "" }: Filter): boolean {
  return open === info.open && agent === info.agent && info.id.startsWith(idPrefix);
}

function asksForFields({ actor, tenant, issuer, status, model, variant }: Filter): boolean {
  return [actor, tenant, issuer, status, model, variant].some((value) => value !== undefined);
}

function matchesFields(info: ConversationInfo, filter: Filter): boolean {
  const isMet = (field: keyof SearchFields): boolean =>
    filter[field] === undefined || keywordOf(filter[field]) === info[field];
  return matchesActor(info, filter) && isMet("status") && isMet("model") && isMet("variant");
}

/** One conversation under a key that is gone must not take the whole list with it. */
async function readInfo(session: Session, execution: Execution): ReturnType<typeof infoOf> {
  try {
    return await infoOf(session, execution);
  } catch (error) {
    if (!(error instanceof KeyError)) throw error;
    return { ...(await infoOf(session, { ...execution, memo: null })), unreadable: error.message };
  }
}

async function infoOf(session: Session, execution: Execution): Promise<Omit<ConversationInfo, "cursor">> {
  const workflowId = execution.execution?.workflowId ?? "";
  const { turns, requests, at, actor, tenant, issuer, model, variant, ...fields } = await publishedBy(
    session,
    execution,
  );
  // The count is right even if the attributes were deleted in the middle of the turn.
  const status = requests > 0 ? "waiting" : (fields.status ?? "running");
  const open = !execution.closeTime;
  const runStartedAt = tsToDate(execution.startTime ?? {}).toISOString();
  const { agent, id } = splitWorkflowId(workflowId);
  return {
    workflowId,
    agent,
    ...(fields.agent && fields.agent !== agent && { handedTo: fields.agent }),
    id,
    title: await valueIn<string>(session, execution.memo?.fields?.[TITLE_MEMO_KEY], execution.execution),
    open,
    status: open || status === "failed" ? status : "ended",
    actor,
    tenant,
    issuer,
    model,
    variant,
    runStartedAt,
    activeAt: at === undefined ? runStartedAt : new Date(at).toISOString(),
    turns,
    requests,
  };
}

/** A workflow that a list left out, since it cannot be decrypted. Nothing says whose it is. */
export interface Unreadable {
  workflowId: string;
  /** Names the key, where that is known. */
  reason: string;
}

export interface UnreadableOptions {
  /** Hears of each workflow that may match, and cannot be read. Default: a process warning. */
  onUnreadable?: ((unreadable: Unreadable) => void) | undefined;
}

export const onUnreadableInput = functionOption.optional();

export function warnOfUnreadable({ workflowId, reason }: Unreadable): void {
  const message = `${workflowId} is left out of a list, since it cannot be read. ${reason}`;
  process.emitWarning(message, { code: "OUTLAST_UNREADABLE" });
}
