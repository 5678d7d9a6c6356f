import { tsToDate } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import { z } from "zod";
import { KeyError } from "../core/key-error.ts";
import { splitWorkflowId } from "../core/names.ts";
import { ATTRIBUTES, type ConversationStatus, FACTS, FACTS_MEMO_KEY, type Facts, keywordOf } from "../core/search.ts";
import { MEMO_KEY, type Memo, TITLE_MEMO_KEY, WORKFLOW_TYPE } from "../core/wire.ts";
import { valueIn } from "../stores/payload.ts";
import { isInvalid, isNotFound } from "./failures.ts";
import { invalidInput } from "./input.ts";
import { request } from "./rpc.ts";
import type { Session } from "./session.ts";

export interface ConversationInfo extends Omit<Memo, "at"> {
  workflowId: string;
  agent: string;
  id: string;
  title?: string | undefined;
  open: boolean;
  status: ConversationStatus;
  /** These three are unset until a worker has begun the first turn. */
  actor?: string | undefined;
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

export type Filter = { [Fact in keyof Facts]?: Facts[Fact] | undefined } & {
  open?: boolean | undefined;
  idPrefix?: string | undefined;
  since?: Date | undefined;
};
type Execution = temporal.api.workflow.v1.IWorkflowExecutionInfo;

/** The token of one of Temporal's pages, and a run on it, with its index in case it has moved off. */
type Place = [token: string, runId: string, index: number];

const PAGE_SIZE = 200;
const ESCAPED = /['"\\]/;
const NOT_A_CURSOR = "expected the cursor of a conversation from list(), unchanged";

export const placeInput = z.string().transform((text, context): Place => {
  const [, token, runId, index] = /^1\.([\w-]*)\.([\w-]+)\.(\d{1,4})$/.exec(text) ?? [];
  if (token !== undefined && runId) return [token, runId, Number(index)];
  context.addIssue({ code: "custom", message: NOT_A_CURSOR });
  return z.NEVER;
});

/** Temporal narrows the list as far as it can. Each match is decided here, so that every store gives the same. */
export async function* conversations(
  session: Session,
  filter: Filter,
  after?: Place,
): AsyncGenerator<ConversationInfo> {
  const seen = new Set<string>();
  let [token = "", lastRun, lastIndex = -1] = after ?? [];
  do {
    const { executions, nextPageToken } = await readPage(session, filter, token);
    const found = executions.findIndex(({ execution }) => execution?.runId === lastRun);
    for (const [index, execution] of executions.entries()) {
      const cursor = `1.${token}.${execution.execution?.runId}.${index}`;
      const info = { ...(await readInfo(session, execution)), cursor };
      // A reset or a retry leaves two runs under one id.
      const isWanted = index > (found < 0 ? lastIndex : found) && !seen.has(info.workflowId) && matches(info, filter);
      if (isWanted && !(await wasRetried(session, info, execution))) yield info;
      seen.add(info.workflowId);
    }
    [token, lastRun, lastIndex] = [Buffer.from(nextPageToken ?? []).toString("base64url"), undefined, -1];
  } while (token);
}

/** The run that took over from a failed one may lie on an earlier page, or not match the filter. */
async function wasRetried(session: Session, info: ConversationInfo, { execution }: Execution): Promise<boolean> {
  if (info.open || info.status !== "failed") return false;
  const { namespace } = session.settings;
  const newest = { namespace, execution: { workflowId: info.workflowId } };
  return request(session, () => session.temporal.workflowService.describeWorkflowExecution(newest)).then(
    ({ workflowExecutionInfo }) => workflowExecutionInfo?.execution?.runId !== execution?.runId,
    (error: unknown) => (isNotFound(error) ? false : Promise.reject(error)),
  );
}

/** A namespace that lacks the attributes refuses a query that names them. */
async function readPage(
  session: Session,
  filter: Filter,
  token: string,
): Promise<temporal.api.workflowservice.v1.ListWorkflowExecutionsResponse> {
  const { namespace, taskQueue } = session.settings;
  const [plain, indexed] = [plainTerms(taskQueue, filter), attributeTerms(filter)];
  const list = (terms: string[]): ReturnType<typeof readPage> => {
    const page = { namespace, query: terms.join(" AND "), nextPageToken: Buffer.from(token, "base64url") };
    return request(session, () =>
      session.temporal.workflowService.listWorkflowExecutions({ ...page, pageSize: PAGE_SIZE }),
    );
  };
  return list([...plain, ...indexed])
    .catch((error: unknown) => (indexed.length > 0 && isInvalid(error) ? list(plain) : Promise.reject(error)))
    .catch((error: unknown) => {
      throw token && isInvalid(error) ? invalidInput(`list.after: ${NOT_A_CURSOR}`) : error;
    });
}

function plainTerms(taskQueue: string, { agent, idPrefix = "", status, open, since }: Filter): string[] {
  const isOpen = open ?? (status === undefined || status === "failed" ? undefined : status !== "ended");
  return [
    `WorkflowType = ${quoted(WORKFLOW_TYPE)} AND TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus != 'ContinuedAsNew'`,
    ...(isOpen === undefined ? [] : [`ExecutionStatus ${isOpen ? "=" : "!="} 'Running'`]),
    ...(since === undefined ? [] : [`StartTime >= ${quoted(since.toISOString())}`]),
    ...(agent === undefined ? [] : [`WorkflowId STARTS_WITH ${quoted(`${agent}/${idPrefix.split(ESCAPED)[0]}`)}`]),
  ];
}

/** A conversation whose last turn found no attributes has none, and keeps its facts in the memo. */
function attributeTerms({ agent: _, ...filter }: Filter): string[] {
  // A run that was terminated keeps the status that it had.
  const wanted: Filter = { ...filter, status: filter.status === "ended" ? undefined : filter.status };
  const terms = FACTS.flatMap((fact) => {
    const value = wanted[fact];
    return value === undefined ? [] : termOf(ATTRIBUTES[fact], keywordOf(value));
  });
  return terms.length > 0 ? [`((${terms.join(" AND ")}) OR ${ATTRIBUTES.status} IS NULL)`] : [];
}

/** Temporal's SQL stores escape a quote or a backslash once too often and find nothing, so such a term stops short. */
function termOf(attribute: string, value: string): string[] {
  const [start = ""] = value.split(ESCAPED);
  if (start === value) return [`${attribute} = ${quoted(value)}`];
  return start ? [`${attribute} STARTS_WITH ${quoted(start)}`] : [];
}

function matches(info: ConversationInfo, filter: Filter): boolean {
  const isMet = (fact: keyof Facts): boolean => {
    if (filter[fact] === undefined) return true;
    // Left out, it could hide an open request. Put in, it could show one actor's conversation to another.
    if (info.unreadable && fact !== "agent") throw new KeyError(`${info.workflowId}: ${info.unreadable}`);
    return keywordOf(filter[fact]) === info[fact];
  };
  return (filter.open ?? info.open) === info.open && info.id.startsWith(filter.idPrefix ?? "") && FACTS.every(isMet);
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
  const memo = execution.memo?.fields;
  const { turns = 0, requests = 0, at } = (await valueIn<Memo>(session, memo?.[MEMO_KEY])) ?? {};
  const facts = (await valueIn<Filter>(session, memo?.[FACTS_MEMO_KEY])) ?? attributesOf(execution);
  const { actor, model, variant } = facts;
  // The count is right even if the attributes were deleted in the middle of the turn.
  const status = requests > 0 ? "waiting" : (facts.status ?? "running");
  const open = !execution.closeTime;
  const runStartedAt = tsToDate(execution.startTime ?? {}).toISOString();
  return {
    workflowId,
    ...splitWorkflowId(workflowId),
    title: await valueIn<string>(session, memo?.[TITLE_MEMO_KEY]),
    open,
    status: open || status === "failed" ? status : "ended",
    actor,
    model,
    variant,
    runStartedAt,
    activeAt: at === undefined ? runStartedAt : new Date(at).toISOString(),
    turns,
    requests,
  };
}

/** Temporal itself must read search attributes, so they are plain JSON, which no converter touches. */
function attributesOf({ searchAttributes }: Execution): Filter {
  const values = FACTS.map((fact) => {
    const data = searchAttributes?.indexedFields?.[ATTRIBUTES[fact]]?.data;
    return [fact, data?.length ? ([JSON.parse(Buffer.from(data).toString())].flat()[0] ?? undefined) : undefined];
  });
  return Object.fromEntries(values) as Filter;
}

export function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}
