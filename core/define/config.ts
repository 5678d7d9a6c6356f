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
  /** The agents, by name. */
  agents: Agents;
  /**
   * Runs of agents at set times, by name. `outlast schedules sync` applies them to Temporal.
   * @see docs/reference/schedules.md
   */
  schedules?: { readonly [name: string]: Schedule };
  /** Who may reach the agents over HTTP, through `outlast serve` or `outlast dev`. @see docs/reference/gateway.md */
  gateway?: GatewayConfig;
  /**
   * Supplies a bearer token for an MCP server with `auth: "actor"`, if the actor has none that the server accepts.
   * @see docs/reference/identity.md#unattended-runs-and-expired-tokens
   */
  credentials?: Credentials;
  /**
   * Which arguments the audit trail keeps and masks, on a worker with `OUTLAST_AUDIT`. Default: only a keyed hash.
   * @see docs/reference/audit.md#arguments
   */
  audit?: AuditOptions;
  /** During a deploy, how long work waits for a worker that has its agent or tool. Default `"30s"`. */
  deployGrace?: Duration;
  /**
   * A conversation rolls over to a new run at about this many history events, from 40 to 4,000. Default 2,000.
   * @see docs/reference/conversations.md#rollover
   */
  rolloverEvents?: number;
  /**
   * After this long idle, a conversation with a small context rolls over at a quarter of `rolloverEvents`. With `"0s"`,
   * it does not wait. Default `"5m"`.
   */
  idleRollover?: Duration;
  /**
   * Whether workers write search attributes, which are never encrypted. Default `true`, or `false` with encryption or a codec.
   * @see docs/reference/operations.md#search-attributes
   */
  searchAttributes?: boolean;
  /**
   * Your payload codecs, for workers and every command. Give `connect` the same.
   * @see docs/reference/temporal.md#your-codec-interceptors-and-connection
   */
  dataConverter?: DataConverter | undefined;
  /** Temporal's interceptors: `activity` for workers, and `client` for workers and every command. */
  interceptors?: Interceptors | undefined;
}
