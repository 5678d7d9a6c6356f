import { randomUUID } from "node:crypto";
import { openSession } from "../../client/connection/session.ts";
import { type Client, connect } from "../../client/index.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { type Agent, modelsOf } from "../../core/define/agent.ts";
import { startDevServer } from "../../testing/dev-server.ts";
import { createWorker } from "../../workers/worker.ts";
import type { Trial } from "../plan.ts";
import { type Stage, standInFor } from "./stand-in.ts";

/** A worker and a client on a task queue of their own, which serve stand-ins and nothing else. */
export interface Rig {
  client: Client;
  /** The name under which a trial's stand-in is served. */
  names: ReadonlyMap<Trial, string>;
  /** By workflow id. */
  stages: Map<string, Stage>;
  /** Ends a conversation at once, with or without a worker. */
  terminate(workflowId: string): Promise<void>;
}

/** With no `address`, it starts a Temporal server too, and removes it afterwards. */
export async function withRig<T>(
  sides: Trial[][],
  address: string | undefined,
  use: (rig: Rig) => Promise<T>,
): Promise<T> {
  const stages = new Map<string, Stage>();
  const { agents, names } = await standInsFor(sides, stages);
  const cleanUps: (() => Promise<unknown>)[] = [];
  try {
    const server = address === undefined ? await startDevServer() : undefined;
    if (server) cleanUps.push(() => server.stop());
    const settings = {
      address: server?.address ?? address,
      taskQueue: `outlast-eval-${randomUUID()}`,
      env: environmentFor(address),
    };
    const worker = await createWorker({
      ...settings,
      config: { agents, searchAttributes: false },
      shutdownGrace: "100ms",
      toolQueue: "",
      healthAddress: "",
    });
    // A worker's failure shows again in its shutdown.
    worker.run().catch(() => {});
    cleanUps.push(() => worker.shutdown());
    const client = await connect({ ...settings, timeout: "60s" });
    cleanUps.push(() => client.close());

    const terminate = async (workflowId: string): Promise<void> => {
      const session = await openSession(settings);
      await session.temporal.workflow
        .getHandle(workflowId)
        .terminate("The eval gave it up.")
        .finally(() => session.close());
    };
    return await use({ client, names, stages, terminate });
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp().catch((error: Error) => process.emitWarning(error));
  }
}

/** Only the way into a given server is passed on, so no store of production's is ever opened. */
function environmentFor(address: string | undefined): Record<string, string | undefined> {
  const temporal = Object.entries(process.env).filter(([name]) => address && name.startsWith("TEMPORAL_"));
  // The report tells of every failure, so the worker need not.
  return { ...Object.fromEntries(temporal), OUTLAST_LOG_LEVEL: process.env.OUTLAST_LOG_LEVEL || "ERROR" };
}

async function standInsFor(
  sides: Trial[][],
  stages: ReadonlyMap<string, Stage>,
): Promise<{ agents: Record<string, Agent>; names: Rig["names"] }> {
  const stageOf = (workflowId: string): Stage => {
    const stage = stages.get(workflowId);
    if (!stage) throw new ConfigError(`${workflowId} is no run of this eval.`);
    return stage;
  };
  const agents: Record<string, Agent> = {};
  const names = new Map<Trial, string>();
  for (const trials of sides) {
    for (const agentName of new Set(trials.map((trial) => trial.agentName))) {
      const own = trials.filter((trial) => trial.agentName === agentName);
      const name = `eval-${Object.keys(agents).length + 1}.${agentName}`.slice(0, 64);
      const standIn = await standInFor(own, stageOf);
      // With a `retry`, a model that is down fails its case in half a minute, where a turn would wait for an hour.
      for (const model of modelsOf(standIn)) model.options = { ...model.options, retry: model.options.retry ?? {} };
      agents[name] = standIn;
      for (const trial of own) names.set(trial, name);
    }
  }
  return { agents, names };
}
