import type { Duration } from "../base/time.ts";
import { checkConfig } from "../checks/config.ts";
import type { AuditOptions } from "../wire/audit.ts";
import type { Agent } from "./agent.ts";
import type { GatewayConfig } from "./gateway.ts";
import type { Credentials } from "./mcp.ts";
import type { Schedule } from "./schedule.ts";
import type { DataConverter, Interceptors } from "./temporal.ts";

/** Declares the agents that a worker serves. It throws a ConfigError that lists every mistake. */
export function defineConfig<Agents extends AgentSet>(config: Config<Agents>): Config<Agents> {
  checkConfig(config);
  return config;
}

export type AgentSet = { readonly [name: string]: Agent };

export interface Config<Agents extends AgentSet = AgentSet> {
  agents: Agents;
  /** Agents to run on a cron schedule. `outlast schedules sync` applies them to Temporal. */
  schedules?: { readonly [name: string]: Schedule };
  /** Who may reach the agents over HTTP, through `outlast serve` or `outlast dev`. */
  gateway?: GatewayConfig;
  /** Supplies a bearer token for an MCP server with `auth: "actor"`, if the actor has none that it accepts. */
  credentials?: Credentials;
  /** What audit records keep of the arguments, on a worker with `OUTLAST_AUDIT`. Default: only a keyed hash. */
  audit?: AuditOptions;
  /** During a deploy, how long work waits for a worker that has its agent or tool. Default `"30s"`. */
  deployGrace?: Duration;
  /** A conversation continues as a new workflow run at about this many history events. Default 2,000. */
  rolloverEvents?: number;
  /** After this long idle, a quarter of `rolloverEvents` is enough if the context is small. Default `"5m"`. */
  idleRollover?: Duration;
  /** Whether workers write search attributes, which are never encrypted. Default: true, unless encryption is on. */
  searchAttributes?: boolean;
  /** Your payload codecs, for workers and every command. Give `connect` the same. */
  dataConverter?: DataConverter | undefined;
  /** Temporal's interceptors: `activity` for workers, and `client` for workers and every command. */
  interceptors?: Interceptors | undefined;
}
