import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection, Client as Temporal } from "@temporalio/client";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { bytesOf, type History, historiesOf } from "../support/history.ts";

/** Each conversation's runs, by workflow id. */
export type Histories = Map<string, History[]>;

/** Those of these workflows and of their children. */
export async function fetchHistories(address: string, workflowIds: string[]): Promise<Histories> {
  const connection = await Connection.connect({ address });
  const temporal = new Temporal({ connection });
  const all: Histories = new Map();
  async function fetchWithChildren(workflowId: string): Promise<void> {
    const runs = await historiesOf(temporal, workflowId).catch(() => []);
    all.set(workflowId, runs);
    for (const { startChildWorkflowExecutionInitiatedEventAttributes: child } of runs.flatMap(
      ({ events }) => events ?? [],
    )) {
      if (child) await fetchWithChildren(child.workflowId!);
    }
  }
  await Promise.all(workflowIds.map(fetchWithChildren)).finally(() => connection.close());
  return all;
}

/** Waits for the audit's couriers among these workflows, which may outlive their conversations. */
export async function awaitCouriers(address: string, workflowIds: string[]): Promise<void> {
  const connection = await Connection.connect({ address });
  const { workflow } = new Temporal({ connection });
  const couriers = workflowIds.filter((workflowId) => workflowId.startsWith("outlast:audit/"));
  await Promise.all(couriers.map((workflowId) => workflow.result(workflowId))).finally(() => connection.close());
}

/** A worker replays only the runs that it happens to take over. This replays them all. */
export async function replayFailures(all: Histories, codePath: string): Promise<string[]> {
  if (!Runtime._instance) Runtime.install({ logger: new DefaultLogger("ERROR", () => {}) });
  const runs = [...all].flatMap(([workflowId, histories]) => histories.map((history) => ({ workflowId, history })));
  const sinks = { outlastContext: { seed: { fn() {} }, append: { fn() {} } }, outlastFacts: { report: { fn() {} } } };
  const failures: string[] = [];
  for await (const { workflowId, runId, error } of Worker.runReplayHistories(
    { workflowBundle: { codePath }, sinks },
    runs,
  )) {
    if (error) failures.push(`${workflowId}: run ${runId}: ${error.message}`);
  }
  return failures;
}

/** Writes each run as a protobuf `History`, and returns the folder. */
export async function saveHistories(all: Histories): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "outlast-chaos-histories-"));
  for (const [workflowId, histories] of all) {
    for (const [index, history] of histories.entries()) {
      await writeFile(join(folder, `${workflowId.split("/")[1]}-${index + 1}.binpb`), bytesOf(history));
    }
  }
  return folder;
}
