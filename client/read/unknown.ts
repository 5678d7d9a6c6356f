import pMap from "p-map";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import type { LateOutcome } from "../../core/journal/entries.ts";
import type { Request } from "../../core/journal/request.ts";
import { hasEnded } from "../../core/wire/claim.ts";
import {
  ENDED_SIGNAL,
  requestOf,
  UNKNOWN_WORKFLOW_TYPE,
  type Undelivered,
  type UnknownStart,
  unknownIdOf,
} from "../../core/wire/unknown.ts";
import { isNotFound } from "../../temporal/grpc.ts";
import { readInputs } from "../../temporal/run-inputs.ts";
import { quoted } from "../../temporal/visibility.ts";
import { checkInput, idInput } from "../connection/input.ts";
import type { Address } from "../connection/link.ts";
import { request } from "../connection/rpc.ts";
import type { Session } from "../connection/session.ts";

export interface UnsettledRequest extends Request {
  /** That of the actor whom the call was made for. */
  tenant?: string | undefined;
}

export interface LateSettlement {
  by: string;
  reason?: string | undefined;
  happened: boolean;
  /** In ISO 8601. */
  at: string;
}

const READ_AT_ONCE = 16;

/** A conversation's calls whose outcome is unknown, oldest first. It needs no worker. */
export async function unsettledIn({ session, workflowId }: Address): Promise<UnsettledRequest[]> {
  const terms = `ExecutionStatus = 'Running' AND ${idTerm(workflowId)}`;
  const holders = await readEach(session, terms, (id) => holderIfUnknown(session, id));
  return holders.sort((a, b) => a.since - b.since).map((holder) => ({ ...requestOf(holder), tenant: holder.tenant }));
}

/** Finds the workflows of this task queue's unknown outcomes. */
export function unknownTerms({ settings: { taskQueue } }: Session): string[] {
  return [
    `WorkflowType = ${quoted(UNKNOWN_WORKFLOW_TYPE)}`,
    `TaskQueue = ${quoted(taskQueue)}`,
    "ExecutionStatus = 'Running'",
  ];
}

/** The outcomes that became known after a conversation closed at `closedAt`, each cut to a share of one payload. */
export async function settledSince({ session, workflowId }: Address, closedAt: Date): Promise<LateOutcome[]> {
  const found = await readEach(session, idTerm(workflowId), async (id) => {
    const undelivered = await undeliveredBy(session, id, closedAt);
    return undelivered?.workflowId === workflowId ? [undelivered.late] : [];
  });
  return found.map(({ callId, tool, result, error, note }) =>
    jsonBytes(result) <= SIZES.decision / found.length
      ? { callId, tool, result, error, note }
      : { callId, tool, result: null, note: "It is too long to show." },
  );
}

/** How an operator settled a call after its conversation had ended, which no transcript tells. */
export async function lateSettlementIn(
  { session, workflowId }: Address,
  requestId: string,
): Promise<LateSettlement | undefined> {
  const id = unknownIdOf(workflowId, checkInput(idInput, requestId, "lateSettlement: the request id"));
  const undelivered = await undeliveredBy(session, id).catch((error: unknown) => {
    if (!isNotFound(error)) throw error;
  });
  if (!undelivered?.late.decision) return undefined;
  const { by, reason, happened } = undelivered.late.decision;
  return { by, reason, happened: happened === true, at: undelivered.at.toISOString() };
}

/** What the workflow of an unknown outcome could not tell its conversation, if it ended at `since` or later. */
async function undeliveredBy(
  session: Session,
  id: string,
  since = new Date(0),
): Promise<(Undelivered & { at: Date }) | undefined> {
  const handle = session.temporal.workflow.getHandle(id);
  const { status, closeTime: at = since } = await request(session, () => handle.describe());
  if (status.name !== "COMPLETED" || at < since) return undefined;
  const result: Undelivered | undefined = await request(session, () => handle.result());
  return result && { ...result, at };
}

function idTerm(conversation: string): string {
  return `WorkflowId STARTS_WITH ${quoted(unknownIdOf(conversation))}`;
}

/** Reads each workflow of an unknown outcome that matches the terms. */
async function readEach<T>(session: Session, terms: string, read: (workflowId: string) => Promise<T[]>): Promise<T[]> {
  const { namespace } = session.settings;
  const query = `WorkflowType = ${quoted(UNKNOWN_WORKFLOW_TYPE)} AND ${terms}`;
  const ids = new Set<string>();
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await request(session, () =>
      session.temporal.workflowService.listWorkflowExecutions({ namespace, query, nextPageToken }),
    );
    for (const { execution } of page.executions) ids.add(execution?.workflowId ?? "");
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return (await pMap(ids, read, { concurrency: READ_AT_ONCE })).flat();
}

/** Temporal's list lags, so each workflow's own history says whether its call is still unknown. */
export async function holderIfUnknown(session: Session, workflowId: string): Promise<UnknownStart["holder"][]> {
  const run = await request(session, () => readInputs<UnknownStart>(session.temporal, { workflowId }, ENDED_SIGNAL));
  return run?.isOpen && run.signals.length === 0 && !hasEnded(run.start.holder) ? [run.start.holder] : [];
}
