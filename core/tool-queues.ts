import { withSubAgents } from "./agent-tool.ts";
import type { Config } from "./config.ts";
import { ConfigError } from "./errors.ts";

/** The task queues that the config's tools name, as far as they can be seen before a turn. */
export function toolQueuesOf(config: Config): string[] {
  const sets = Object.values(withSubAgents(config).agents).map(({ tools }) => (typeof tools === "object" ? tools : {}));
  return [...new Set(sets.flatMap(Object.values).flatMap(({ taskQueue }) => taskQueue ?? []))].sort();
}

/** A worker on a misspelt queue would look well, and never get a call. */
export function checkToolQueue(config: Config, toolQueue: string, own: string): void {
  if (toolQueue === own) {
    throw new ConfigError(`toolQueue: "${own}" is the conversations' task queue, which needs a whole worker.`);
  }
  const known = toolQueuesOf(config);
  const isOpen = Object.values(withSubAgents(config).agents).some(({ tools }) => typeof tools === "function");
  if (isOpen || known.includes(toolQueue)) return;
  throw new ConfigError(
    `toolQueue: no tool has taskQueue "${toolQueue}". The config has: ${known.join(", ") || "none"}.`,
  );
}
