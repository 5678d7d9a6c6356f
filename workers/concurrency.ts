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

// Temporal keeps a task, and a place in the cache, for each of a worker's two workflow queues.
const LIMITS = {
  activities: { variable: "OUTLAST_MAX_ACTIVITIES", least: 1, usual: 500 },
  workflowTasks: { variable: "OUTLAST_MAX_WORKFLOW_TASKS", least: 2, usual: 40 },
  cachedWorkflows: { variable: "OUTLAST_MAX_CACHED_WORKFLOWS", least: 2, usual: 200 },
} as const;
const MOST = 100_000;

function countOf(name: keyof Concurrency): z.ZodType<number> {
  const { least } = LIMITS[name];
  const error = `expected a whole number from ${least} to ${MOST}`;
  return z.int({ error }).min(least, { error }).max(MOST, { error });
}

export const concurrencyOption = optionsObject({
  activities: countOf("activities").optional(),
  workflowTasks: countOf("workflowTasks").optional(),
  cachedWorkflows: countOf("cachedWorkflows").optional(),
});

export function slotsFor(given: Concurrency | undefined, env: NodeJS.ProcessEnv): Partial<WorkerOptions> {
  const limit = (name: keyof Concurrency): number => {
    const { variable, usual } = LIMITS[name];
    return given?.[name] ?? (env[variable] ? checkOptions(countOf(name), Number(env[variable]), variable) : usual);
  };
  return {
    maxConcurrentActivityTaskExecutions: limit("activities"),
    // A task needs its conversation in the cache.
    maxConcurrentWorkflowTaskExecutions: Math.min(limit("workflowTasks"), limit("cachedWorkflows")),
    maxCachedWorkflows: limit("cachedWorkflows"),
  };
}
