import type { Duration } from "../base/time.ts";
import { checkConfig } from "../checks/config.ts";
import type { AuditOptions } from "../wire/audit.ts";
import type { Agent } from "./agent.ts";
import type { GatewayConfig } from "./gateway.ts";
import type { Credentials } from "./mcp.ts";
import type { Schedule } from "./schedule.ts";

/** Declares the agents that a worker serves. It throws a ConfigError that lists every mistake. */
export function defineConfig<Agents extends AgentSet>(config: Config<Agents>): Config<Agents> {
  checkConfig(config);
  return config;
}

export type AgentSet = { readonly [name: string]: Agent };

export interface Config<Agents extends AgentSet = AgentSet> {
  agents: Agents;
  /** Runs that start by the clock. `outlast schedules sync` applies them. */
  schedules?: { readonly [name: string]: Schedule };
  /** Who may reach the agents over HTTP, through `outlast serve` or `outlast dev`. */
  gateway?: GatewayConfig;
  /** Supplies the bearer for an MCP server with `auth: "actor"` when a conversation has no token that it accepts. */
  credentials?: Credentials;
  /** What audit records keep of the arguments, on a worker with `OUTLAST_AUDIT`. Default: only a keyed hash. */
  audit?: AuditOptions;
  /** How long work waits for a worker that knows its agent or tool, while a deploy is mixed. Default `"30s"`. */
  deployGrace?: Duration;
  /** A conversation moves to a new run near this many history events. Default 2,000. */
  rolloverEvents?: number;
  /** One that has been idle for this long does so at a quarter of them, so that it wakes quickly. Default `"5m"`. */
  idleRollover?: Duration;
  /** Whether workers register and write search attributes, which are never encrypted. Default: unless they encrypt. */
  searchAttributes?: boolean;
}
