import { setTimeout as delay } from "node:timers/promises";
import { type Client, QueryNotRegisteredError } from "@temporalio/client";
import { timedOut } from "../core/base/abort.ts";
import { isTaskUncommitted } from "../core/wire/conversation.ts";

/** With their pauses, the tries outlast the 10 s after which Temporal gives an unfinished task to another worker. */
const TRIES = 24;
const LONGEST_PAUSE_MS = 1000;

export interface Query {
  workflowId: string;
  runId: string | undefined;
  name: string;
  input: object;
  /** Makes one request under the caller's deadline. */
  send<T>(request: () => Promise<T>): Promise<T>;
}

/** Queries a run until the answer rests only on workflow tasks that completed. The worker's `onlyCommitted` says why. */
export async function queryCommitted(temporal: Client, query: Query): Promise<unknown> {
  const handle = temporal.workflow.getHandle(query.workflowId, query.runId);
  for (let tries = 1; ; tries++) {
    try {
      return await query.send(() => handle.query(query.name, query.input));
    } catch (error) {
      const mayReachAnother = cannotReplay(error) && tries < TRIES;
      if (!isTaskUncommitted(error) && !mayLackStorage(error) && !mayReachAnother) throw error;
      if (tries === TRIES) throw timedOut((error as Error).message);
    }
    await delay(Math.min(10 * 2 ** tries, LONGEST_PAUSE_MS));
  }
}

/** During an upgrade, a query may reach an old worker after a new one has taken the run further than it can follow. */
function cannotReplay(error: unknown): boolean {
  return error instanceof QueryNotRegisteredError && /\[TMPRL1100\]|upgrade Outlast/.test(error.message);
}

/**
 * A worker that must replay the run first reads its large payloads from storage, which may be down. With encryption,
 * Temporal's SDK hides the text of every failure, so any of them may be this one.
 */
function mayLackStorage(error: unknown): boolean {
  const said = /Storage driver 'OUTLAST_STORAGE' failed|^Encoded failure/;
  return error instanceof QueryNotRegisteredError && said.test(error.message);
}
