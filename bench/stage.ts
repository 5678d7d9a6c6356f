import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { Connection, Client as Temporal } from "@temporalio/client";
import { type Client, connect } from "outlast/client";
import { startDevServer } from "outlast/testing";
import { startValkey } from "../test/support/valkey.ts";
import type { ModelNews } from "./model.ts";
import { startModel, stop } from "./processes.ts";

/** A fresh server and mock model, each in its own process. Clients are in this one. */
export interface Stage {
  address: string;
  model: ChildProcess;
  temporal: Temporal;
  /** The environment of a worker on that queue. */
  envFor(taskQueue: string): Record<string, string>;
  /** An Outlast client, which closes with the stage. */
  clientFor(taskQueue: string): Promise<Client>;
  /** Calls `listener` for what the model does, until the function that it returns is called. */
  onModel(listener: (news: ModelNews) => void): () => void;
  /** The history size of each of a workflow's runs, in bytes, as the server counts it. */
  runSizes(workflowId: string): Promise<number[]>;
}

export const NAMESPACE = "default";

export async function withStage<T>({ redis }: { redis?: boolean }, use: (stage: Stage) => Promise<T>): Promise<T> {
  const model = startModel();
  // Node keeps messages that nobody listens to, and would hand them to the next listener.
  model.on("message", () => {});
  const [[ready], server, valkey] = await Promise.all([
    once(model, "message") as Promise<[Extract<ModelNews, { type: "ready" }>]>,
    startDevServer(),
    redis ? startValkey() : undefined,
  ]);
  const { address } = server;
  const redisUrl = valkey?.url ?? "";
  const connection = await Connection.connect({ address });
  const temporal = new Temporal({ connection });
  const clients: Client[] = [];
  try {
    return await use({
      address,
      model,
      temporal,
      envFor: (taskQueue) => ({
        ...ready.env,
        TEMPORAL_ADDRESS: address,
        TEMPORAL_NAMESPACE: NAMESPACE,
        OUTLAST_TASK_QUEUE: taskQueue,
        OUTLAST_STORAGE: "",
        OUTLAST_REDIS_URL: redisUrl,
        OUTLAST_LOG_LEVEL: "ERROR",
      }),
      async clientFor(taskQueue) {
        const client = await connect({
          address,
          namespace: NAMESPACE,
          taskQueue,
          storage: "",
          redisUrl,
          timeout: "60s",
        });
        clients.push(client);
        return client;
      },
      onModel(listener) {
        model.on("message", listener);
        return () => model.off("message", listener);
      },
      runSizes: (workflowId) => runSizes(temporal, workflowId),
    });
  } finally {
    await Promise.all([...clients, connection].map((each) => each.close()));
    await Promise.all([stop(model), valkey?.stop(), server.stop()]);
  }
}

/** Resolves, with the time by the model's clock, when it next does that with this message. */
export function modelDoes(stage: Stage, type: "asked" | "hung_up", text: string): Promise<number> {
  return new Promise((resolve) => {
    const off = stage.onModel((news) => {
      if (news.type !== type || news.text !== text) return;
      off();
      resolve(news.at);
    });
  });
}

async function runSizes(temporal: Temporal, workflowId: string, runId?: string): Promise<number[]> {
  const { historySize = Number.NaN } = await temporal.workflow.getHandle(workflowId, runId).describe();
  const start = { namespace: NAMESPACE, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await temporal.workflowService.getWorkflowExecutionHistory(start);
  const before = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  return [...(before ? await runSizes(temporal, workflowId, before) : []), historySize];
}
