import type { Stores } from "../stores/index.ts";
import type { Agents } from "./agent/agents.ts";
import type { Contexts } from "./contexts.ts";
import type { Followers } from "./followers.ts";

/** What a worker's activities share. */
export interface Services {
  agents: Agents;
  contexts: Contexts;
  followers: Followers;
  stores: Stores;
  /** Aborts when the worker closes. */
  closing: AbortSignal;
}
