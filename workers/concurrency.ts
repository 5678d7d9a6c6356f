import type { WorkerOptions } from "@temporalio/worker";
import { z } from "zod";
import { checkOptions, optionsObject } from "../core/checks/options.ts";

export interface Concurrency {
  /** `OUTLAST_MAX_ACTIVITIES`: model calls and tool calls that run at once. Default 500. */
  activities?: number | undefined;
  /** `OUTLAST_MAX_WORKFLOW_TASKS`: conversations that advance at once. At least 2. Default 40. */
  workflowTasks?: number | undefined;
  /** `OUTLAST_MAX_CACHED_WORKFLOWS`: conversations kept in memory. Any other is replayed. At least 2. Default 200. */
  cachedWorkflows?: number | undefined;
}

// Two is the least for workflows, since the SDK keeps a task slot and a cache slot for each of its two workflow queues.
const LIMITS = {
  activities: { variable: "OUTLAST_MAX_ACTIVITIES", min: 1, byDefault: 500 },
  workflowTasks: { variable: "OUTLAST_MAX_WORKFLOW_TASKS", min: 2, byDefault: 40 },
  cachedWorkflows: { variable: "OUTLAST_MAX_CACHED_WORKFLOWS", min: 2, byDefault: 200 },
} as const;
const MAX = 100_000;

function countOf(name: keyof Concurrency): z.ZodType<number> {
  const { min } = LIMITS[name];
  const error = `expected a whole number from ${min} to ${MAX}`;
  return z.int({ error }).min(min, { error }).max(MAX, { error });
}

export const concurrencyOption = optionsObject({
  activities: countOf("activities").optional(),
  workflowTasks: countOf("workflowTasks").optional(),
  cachedWorkflows: countOf("cachedWorkflows").optional(),
});

export function slotsFor(given: Concurrency | undefined, env: NodeJS.ProcessEnv): Partial<WorkerOptions> {
  const limit = (name: keyof Concurrency): number => {
    const { variable, byDefault } = LIMITS[name];
    return given?.[name] ?? (env[variable] ? checkOptions(countOf(name), Number(env[variable]), variable) : byDefault);
  };
  return {
    maxConcurrentActivityTaskExecutions: limit("activities"),
    // A task needs its conversation in the cache.
    maxConcurrentWorkflowTaskExecutions: Math.min(limit("workflowTasks"), limit("cachedWorkflows")),
    maxCachedWorkflows: limit("cachedWorkflows"),
  };
}
