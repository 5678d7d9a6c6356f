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
import { readInputs } from "../../temporal/run-inputs.ts";
import { quoted } from "../../temporal/visibility.ts";
import type { Address } from "../connection/link.ts";
import { request } from "../connection/rpc.ts";
import type { Session } from "../connection/session.ts";

export interface UnsettledRequest extends Request {
  /** That of the actor whom the call was made for. */
  tenant?: string | undefined;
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
    const handle = session.temporal.workflow.getHandle(id);
    const { status, closeTime = closedAt } = await request(session, () => handle.describe());
    if (status.name !== "COMPLETED" || closeTime < closedAt) return [];
    const result: Undelivered | undefined = await request(session, () => handle.result());
    return result?.workflowId === workflowId ? [result.late] : [];
  });
  return found.map(({ callId, tool, result, error, note }) =>
    jsonBytes(result) <= SIZES.decision / found.length
      ? { callId, tool, result, error, note }
      : { callId, tool, result: null, note: "It is too long to show." },
  );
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
