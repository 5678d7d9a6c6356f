import { hasEnded } from "../core/claim.ts";
import type { Request } from "../core/request.ts";
import { ENDED_SIGNAL, requestOf, UNKNOWN_WORKFLOW_TYPE, type UnknownStart, unknownIdOf } from "../core/unknown.ts";
import { readInputs } from "../stores/run-inputs.ts";
import type { Address } from "./link.ts";
import { request } from "./rpc.ts";
import type { Session } from "./session.ts";
import { quoted } from "./visibility.ts";

const READ_AT_ONCE = 16;

export async function unsettledIn({ session, workflowId }: Address): Promise<Request[]> {
  return (await listUnknown(session, workflowId)).map(requestOf);
}

/** The calls whose outcome is unknown, oldest first: of one conversation, or of this task queue. It needs no worker. */
export async function listUnknown(session: Session, conversation?: string): Promise<UnknownStart["holder"][]> {
  const { namespace, taskQueue } = session.settings;
  const whose =
    conversation === undefined
      ? `TaskQueue = ${quoted(taskQueue)}`
      : `WorkflowId STARTS_WITH ${quoted(unknownIdOf(conversation))}`;
  const query = `WorkflowType = ${quoted(UNKNOWN_WORKFLOW_TYPE)} AND ExecutionStatus = 'Running' AND ${whose}`;
  const found: UnknownStart["holder"][] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await request(session, () =>
      session.temporal.workflowService.listWorkflowExecutions({ namespace, query, nextPageToken }),
    );
    const ids = page.executions.map(({ execution }) => execution?.workflowId ?? "");
    while (ids.length > 0)
      found.push(...(await Promise.all(ids.splice(0, READ_AT_ONCE).map((id) => ifUnknown(session, id)))).flat());
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return found.sort((a, b) => a.since - b.since);
}

/** Temporal's list lags, so each workflow's own history says whether its call is still unknown. */
async function ifUnknown(session: Session, workflowId: string): Promise<UnknownStart["holder"][]> {
  const run = await request(session, () => readInputs<UnknownStart>(session.temporal, { workflowId }, ENDED_SIGNAL));
  return run?.isOpen && run.signals.length === 0 && !hasEnded(run.start.holder) ? [run.start.holder] : [];
}
