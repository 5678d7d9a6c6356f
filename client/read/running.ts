// Pages through running workflows by start time, so that a cursor stays valid while other workflows start and end.

import { type Execution, quoted } from "../../temporal/visibility.ts";
import type { Session } from "../connection/session.ts";
import { readPage, type Terms } from "./visibility.ts";

export interface RunPosition {
  /** In epoch nanoseconds. */
  startedAt: bigint;
  runId: string;
}

export interface Run extends RunPosition {
  workflowId: string;
  execution: Execution;
}

const NS_PER_MS = 1_000_000n;

/** The running workflows that match `terms`, in batches, from the run at `from` on. */
export async function* newestFirst(session: Session, terms: Terms, from?: RunPosition): AsyncGenerator<Run[]> {
  const until = from && new Date(Number(from.startedAt / NS_PER_MS) + 1).toISOString();
  const plain = until ? [...terms.plain, `StartTime <= ${quoted(until)}`] : terms.plain;
  let [token, tied] = ["", [] as Run[]];
  do {
    const page = await readPage(session, { ...terms, plain }, token);
    const runs = [...tied, ...page.executions.map(runOf)].filter((run) => !from || byPosition(run, from) >= 0);
    runs.sort(byPosition);
    token = page.next;
    // Stores differ in how they order runs of one instant, so those wait for the rest of them on the next page.
    tied = token ? runs.splice(runs.findIndex(({ startedAt }) => startedAt === runs.at(-1)?.startedAt)) : [];
    yield runs;
  } while (token);
}

function runOf(execution: Execution): Run {
  const { seconds, nanos } = execution.startTime ?? {};
  const startedAt = BigInt(String(seconds ?? 0)) * 1000n * NS_PER_MS + BigInt(nanos ?? 0);
  const { workflowId, runId } = execution.execution ?? {};
  return { workflowId: workflowId ?? "", runId: runId ?? "", startedAt, execution };
}

function byPosition(a: RunPosition, b: RunPosition): number {
  return Number(b.startedAt - a.startedAt) || Number(a.runId > b.runId) - Number(a.runId < b.runId);
}
