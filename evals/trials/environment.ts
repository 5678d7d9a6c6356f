import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { openSession } from "../../client/connection/session.ts";
import { type Client, connect } from "../../client/index.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { type Agent, modelsOf } from "../../core/define/agent.ts";
import { startDevServer } from "../../testing/dev-server.ts";
import { createWorker } from "../../workers/worker.ts";
import type { Trial } from "../plan.ts";
import type { EvalOptions } from "../run.ts";
import { type RunState, standInFor } from "./stand-in.ts";

/** A worker and a client on a task queue of their own, which serve stand-ins and nothing else. */
export interface EvalEnvironment {
  client: Client;
  /** The name under which a trial's stand-in is served. */
  names: ReadonlyMap<Trial, string>;
  /** By workflow id. */
  states: Map<string, RunState>;
  /** Ends a conversation at once, with or without a worker. */
  terminate(workflowId: string): Promise<void>;
}

/** With no `address`, it starts a Temporal server too, and removes it afterwards. */
export async function withEnvironment<T>(
  sides: Trial[][],
  { address, config }: Pick<EvalOptions, "address" | "config">,
  use: (environment: EvalEnvironment) => Promise<T>,
): Promise<T> {
  const states = new Map<string, RunState>();
  const { agents, names } = await standInsFor(sides, states);
  const cleanUps: (() => Promise<unknown>)[] = [];
  try {
    const server = address === undefined ? await startDevServer() : undefined;
    if (server) cleanUps.push(() => server.stop());
    const settings = {
      address: server?.address ?? address,
      taskQueue: `outlast-eval-${randomUUID()}`,
      env: variablesFor(address),
      // A server of the user's must not be sent in clear text what their codec would hide.
      dataConverter: server ? undefined : config.dataConverter,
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
    return await use({ client, names, states, terminate });
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp().catch((error: Error) => process.emitWarning(error));
  }
}

/** Passes on only the variables that reach the given Temporal server, so no production store is ever opened. */
function variablesFor(address: string | undefined): Record<string, string | undefined> {
  const temporal = Object.entries(process.env).filter(([name]) => address && name.startsWith("TEMPORAL_"));
  // The report tells of every failure, so the worker need not.
  return { ...Object.fromEntries(temporal), OUTLAST_LOG_LEVEL: process.env.OUTLAST_LOG_LEVEL || "ERROR" };
}

async function standInsFor(
  sides: Trial[][],
  states: ReadonlyMap<string, RunState>,
): Promise<{ agents: Record<string, Agent>; names: EvalEnvironment["names"] }> {
  const stateOf = (workflowId: string): RunState => {
    const state = states.get(workflowId);
    if (!state) throw new ConfigError(`${workflowId} is no run of this eval.`);
    return state;
  };
  const agents: Record<string, Agent> = {};
  const names = new Map<Trial, string>();
  for (const trials of sides) {
    for (const first of trials) {
      if (names.has(first)) continue;
      const { agentName } = first;
      const own = trials.filter((trial) => haveSameStandIn(trial, first));
      const name = `eval-${Object.keys(agents).length + 1}.${agentName}`.slice(0, 64);
      const standIn = await standInFor(own, stateOf);
      // With a `retry`, a model that is down fails its case in half a minute, where a turn would wait for an hour.
      for (const model of modelsOf(standIn)) model.options = { ...model.options, retry: model.options.retry ?? {} };
      agents[name] = standIn;
      for (const trial of own) names.set(trial, name);
    }
  }
  return { agents, names };
}

/** Functions may have given each case's actor another model, or other limits. */
function haveSameStandIn(a: Trial, b: Trial): boolean {
  return a.agentName === b.agentName && isDeepStrictEqual([a.model, a.agent.limits], [b.model, b.agent.limits]);
}
