import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { Client, Connection } from "@temporalio/client";
import type { DataConverter } from "@temporalio/common";
import type { NativeConnection } from "@temporalio/worker";
import type { WorkerActivities } from "../activities/index.ts";
import { Quotas } from "../activities/quota/index.ts";
import type { Clients } from "../activities/quota/server.ts";
import type { ResolvedSettings } from "../core/base/settings.ts";
import type { Config } from "../core/define/config.ts";
import { isHandedBack } from "../core/wire/activities.ts";
import type { Security } from "../temporal/security.ts";

interface PacingOptions extends Pick<ResolvedSettings, "address" | "namespace" | "taskQueue"> {
  config: Config;
  connection: NativeConnection;
  /** Unset if only `connection` reaches the server. Polls then go over that, and run to their deadline. */
  security: Security | undefined;
  dataConverter: DataConverter;
  warn(message: string): void;
}

export interface Pacing {
  close(): Promise<void>;
}

/** Puts the activities that ask a model under its quota, and serves the models' queues until it is closed. */
export async function paceModels(
  { activities, chosenModel }: WorkerActivities,
  options: PacingOptions,
): Promise<Pacing> {
  const { config, connection, address, namespace, taskQueue, security, dataConverter, warn } = options;
  // Workers are counted by identity, and containers can share both a process id and a host name.
  const identity = `${process.pid}@${hostname()}/${randomUUID().slice(0, 8)}`;
  let polling: Client | undefined;
  const clients: Clients = {
    temporal: new Client({ connection, namespace, identity, dataConverter }),
    get polling() {
      if (!security) return clients.temporal;
      // No interceptors, since the SDK's own would retry a poll that has run out.
      polling ??= new Client({ connection: Connection.lazy({ address, ...security, interceptors: [] }), namespace });
      return polling;
    },
  };
  const life = new AbortController();
  // Every open poll listens.
  setMaxListeners(0, life.signal);
  const quotas = new Quotas(config, life.signal);
  await quotas.start(taskQueue, clients, warn);
  const { "outlast.agent": resolve, "outlast.model": reply, "outlast.summary": summarize } = activities;
  activities["outlast.agent"] = async (task) => {
    const result = await resolve(task);
    if (isHandedBack(result)) return result;
    return { ...result, batchQueue: quotas.batchQueueOf(task.agent, result.spec?.variant ?? task.variant) };
  };
  activities["outlast.model"] = async (task) => quotas.within(task, () => reply(task), await chosenModel(task));
  activities["outlast.summary"] = async (task) => quotas.within(task, () => summarize(task), await chosenModel(task));
  return {
    async close() {
      life.abort();
      await polling?.connection.close();
    },
  };
}
