// Lists, stops and deletes Temporal's runs.
import { setTimeout as delay } from "node:timers/promises";
import pMap from "p-map";
import { type Execution, quoted, termOf } from "../../temporal/visibility.ts";
import { askTemporal, currentRun, describeRun, isGone } from "../workflow.ts";
import type { EraseAttempt } from "./attempt.ts";

export const AT_ONCE = 8;
/** How long a workflow has to wind down after a cancel. */
export const STOP_MS = 30_000;
/** Temporal's list shows a run a little after it has begun, and until a little after it was deleted. */
const LIST_LAG_MS = 10_000;
const PAUSE_MS = { first: 50, longest: 2000 };

export function idOf({ execution }: Execution): string {
  return execution?.workflowId ?? "";
}

export async function* listRuns({ signal }: EraseAttempt, terms: string[]): AsyncGenerator<Execution> {
  const query = terms.join(" AND ");
  let nextPageToken: Uint8Array | undefined;
  do {
    signal.throwIfAborted();
    const page = await askTemporal((service, namespace) =>
      service.listWorkflowExecutions({ namespace, query, nextPageToken, pageSize: 1000 }),
    );
    yield* page?.executions ?? [];
    nextPageToken = page?.nextPageToken;
  } while (nextPageToken?.length);
}

/** All the runs of a workflow id that are not being deleted, as they are now, with the newest last. */
export async function runsOf(attempt: EraseAttempt, workflowId: string, terms: string[] = []): Promise<Execution[]> {
  const newest = await describeRun({ workflowId });
  const earlier: Execution[] = [];
  for await (const run of listRuns(attempt, [...termOf("WorkflowId", workflowId), ...terms])) {
    if (idOf(run) === workflowId && run.execution?.runId !== newest?.execution?.runId) earlier.unshift(run);
  }
  const described = await pMap(earlier, (run) => describeRun(run.execution ?? {}), { concurrency: AT_ONCE });
  return [...described, newest].flatMap((run) => (run && !attempt.deleted.has(run.execution?.runId ?? "") ? run : []));
}

/** A cancel lets a conversation close its calls and write its audit records. */
export async function stop(attempt: EraseAttempt, workflowId: string): Promise<void> {
  const request = { workflowExecution: { workflowId }, reason: "It is being deleted." };
  if (await isGone(workflowId)) return;
  await askTemporal((service, namespace) => service.requestCancelWorkflowExecution({ namespace, ...request }));
  if (await until(attempt, () => isGone(workflowId), STOP_MS)) return;
  await askTemporal((service, namespace) => service.terminateWorkflowExecution({ namespace, ...request }));
}

/** Deletes the runs in the given order. Temporal terminates one that is still open. */
export async function deleteRuns(attempt: EraseAttempt, runs: Execution[]): Promise<void> {
  for (const run of runs) {
    const { execution: workflowExecution } = run;
    if (attempt.deleted.has(workflowExecution?.runId ?? "")) continue;
    attempt.deleted.set(workflowExecution?.runId ?? "", run);
    const request = askTemporal((service, namespace) =>
      service.deleteWorkflowExecution({ namespace, workflowExecution }),
    );
    if (await request) attempt.report.removed.runs += 1;
  }
}

export async function untilDeleted(attempt: EraseAttempt, runs: Execution[]): Promise<void> {
  for (const { execution } of runs) await until(attempt, async () => !(await describeRun(execution ?? {})));
  const lastRunId = runs.at(-1)?.execution?.runId;
  if (lastRunId) await until(attempt, async () => !(await isListed(attempt, lastRunId)), LIST_LAG_MS);
}

/** Waits until Temporal's list shows this erasure's own run. By then it shows the conversations that began earlier. */
export async function untilListIsFresh(attempt: EraseAttempt): Promise<void> {
  await until(attempt, () => isListed(attempt, currentRun().runId), LIST_LAG_MS);
}

async function isListed(attempt: EraseAttempt, runId: string): Promise<boolean> {
  return !(await listRuns(attempt, [`RunId = ${quoted(runId)}`]).next()).done;
}

/** Polls `isTrue`. It returns false if that is still false after `limitMs`. */
export async function until(
  { signal }: EraseAttempt,
  isTrue: () => Promise<boolean>,
  limitMs = Infinity,
): Promise<boolean> {
  const end = Date.now() + limitMs;
  for (let pause = PAUSE_MS.first; !(await isTrue()); pause = Math.min(pause * 1.5, PAUSE_MS.longest)) {
    if (Date.now() > end) return false;
    await delay(pause, undefined, { signal });
  }
  return true;
}
