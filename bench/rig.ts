import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Connection, Client as Temporal } from "@temporalio/client";
import { type Conversation, connect } from "outlast/client";
import { startDevServer } from "outlast/testing";
import type { ModelNews } from "./model.ts";
import { startModel, startValkey, startWorker, stop } from "./processes.ts";

/** A fresh server, mock model and warm worker, each in its own process. The client is in this one. */
export interface Rig {
  worker: ChildProcess;
  newChat(): Conversation;
  /** Kills the worker as `kill -9` does, and starts another. */
  replaceWorker(): Promise<void>;
  /** Calls `listener` for what the model does, until the function that it returns is called. */
  onModel(listener: (news: ModelNews) => void): () => void;
  /** The history size of each of a conversation's runs, in bytes, as the server counts it. */
  runSizes(chat: Conversation): Promise<number[]>;
}

export async function withRig<T>({ redis }: { redis?: boolean }, use: (rig: Rig) => Promise<T>): Promise<T> {
  const [server, valkey] = await Promise.all([startDevServer(), redis ? startValkey() : undefined]);
  const model = startModel();
  // Node keeps messages that nobody listens to, and would hand them to the next listener.
  model.on("message", () => {});
  const [ready] = (await once(model, "message")) as [Extract<ModelNews, { type: "ready" }>];
  const settings = {
    address: server.address,
    namespace: "default",
    taskQueue: "bench",
    storage: "",
    redisUrl: valkey?.url ?? "",
  };
  const env = {
    ...ready.env,
    TEMPORAL_ADDRESS: settings.address,
    TEMPORAL_NAMESPACE: settings.namespace,
    OUTLAST_TASK_QUEUE: settings.taskQueue,
    OUTLAST_STORAGE: settings.storage,
    OUTLAST_REDIS_URL: settings.redisUrl,
    OUTLAST_LOG_LEVEL: "ERROR",
    NODE_NO_WARNINGS: "1",
  };
  const client = await connect({ ...settings, timeout: "60s" });
  const connection = await Connection.connect({ address: server.address });
  const rig: Rig = {
    worker: startWorker(env),
    newChat: () => client.conversation("bench", randomUUID()),
    async replaceWorker() {
      await stop(rig.worker, "SIGKILL");
      rig.worker = startWorker(env);
    },
    onModel(listener) {
      model.on("message", listener);
      return () => model.off("message", listener);
    },
    runSizes: ({ workflowId }) => runSizes(new Temporal({ connection }), workflowId),
  };
  try {
    await rig.newChat().ask("steps 20");
    return await use(rig);
  } finally {
    await Promise.all([client.close(), connection.close(), stop(rig.worker)]);
    await Promise.all([stop(model), valkey && stop(valkey.child), server.stop()]);
  }
}

/** Resolves when the model next does that with this message. */
export function modelDoes(rig: Rig, type: "asked" | "hung_up", text: string): Promise<void> {
  return new Promise((resolve) => {
    const off = rig.onModel((news) => {
      if (news.type !== type || news.text !== text) return;
      off();
      resolve();
    });
  });
}

async function runSizes(temporal: Temporal, workflowId: string, runId?: string): Promise<number[]> {
  const { historySize = Number.NaN } = await temporal.workflow.getHandle(workflowId, runId).describe();
  const start = { namespace: "default", execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await temporal.workflowService.getWorkflowExecutionHistory(start);
  const before = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  return [...(before ? await runSizes(temporal, workflowId, before) : []), historySize];
}
