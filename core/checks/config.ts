import { z } from "zod";
import { ConfigError } from "../base/errors.ts";
import { AGENT_NAME } from "../base/names.ts";
import { withSubAgents } from "../define/agent-tool.ts";
import type { Config } from "../define/config.ts";
import { type Foreign, foreignOf } from "../define/foreign-tool.ts";
import { handoffTargetOf } from "../define/handoff-tool.ts";
import type { AnyTool } from "../define/tool.ts";
import { agentOption, toolsOption } from "./agent.ts";
import { checkServedAgents, GATEWAY_OPTIONS } from "./gateway.ts";
import { checkOptions, durationOption, either, functionOption, named, optionsObject } from "./options.ts";
import { checkScheduledAgents, schedulesOption } from "./schedule.ts";
import { dataConverterOption, workerInterceptorsOption } from "./temporal.ts";
import { serversOption } from "./tool.ts";

export function checkConfig(value: unknown): void {
  checkOptions(config, value, "config");
}

/** For tools that a function returned, which `checkConfig` could not see. */
export function checkTools(value: unknown, where: string): void {
  checkOptions(toolsOption, value, where);
}

/** For the models and limits that functions returned. */
export function checkChosen(value: unknown, where: string): void {
  checkOptions(agentOption, value, where);
}

export function checkServers(value: unknown, where: string): void {
  checkOptions(serversOption, value, where);
}

const config = optionsObject({
  agents: named(
    (name) => AGENT_NAME.test(name),
    "an agent's name has 1 to 64 letters, digits, _ . or -",
    agentOption,
  ).refine((agents) => Object.keys(agents as object).length > 0, "expected at least one agent"),
  schedules: schedulesOption.optional(),
  gateway: optionsObject(GATEWAY_OPTIONS).optional(),
  credentials: functionOption.optional(),
  audit: optionsObject({
    arguments: either((value) => (Array.isArray(value) ? z.array(z.string()) : z.boolean())).optional(),
    mask: z.array(z.string().min(1)).optional(),
  }).optional(),
  deployGrace: durationOption.optional(),
  rolloverEvents: z.int().min(40).max(4000).optional(),
  searchAttributes: z.boolean().optional(),
  dataConverter: dataConverterOption,
  interceptors: workerInterceptorsOption,
  idleRollover: either((value) => (value === "0s" ? z.string() : durationOption)).optional(),
})
  .superRefine(checkScheduledAgents)
  .superRefine(checkServedAgents)
  .superRefine(checkHandoffs);

function checkHandoffs(value: object, context: z.RefinementCtx): void {
  if (context.issues.length > 0) return;
  const names = Object.keys((value as Config).agents);
  for (const [agent, { tools = {} }] of Object.entries(withSubAgents(value as Config).agents)) {
    for (const [name, tool] of typeof tools === "function" ? [] : Object.entries(tools)) {
      const target = handoffTargetOf(tool);
      if (target === undefined || names.includes(target)) continue;
      const message = `there is no agent "${target}" to hand over to. There are: ${names.join(", ")}`;
      context.addIssue({ code: "custom", path: ["agents", agent, "tools", name], message });
    }
  }
}

/** The task queues that the config's tools name, as far as they can be seen before a turn. */
export function toolQueuesOf(config: Config): string[] {
  const own = fixedToolsOf(config).filter((tool) => !foreignOf(tool));
  return [...new Set(own.flatMap(({ taskQueue }) => taskQueue ?? []))].sort();
}

/** The activities and workflows that the config's tools name, as far as they can be seen before a turn. */
export function foreignToolsOf(config: Config): Foreign[] {
  return fixedToolsOf(config).flatMap((tool) => foreignOf(tool) ?? []);
}

function fixedToolsOf(config: Config): AnyTool[] {
  const sets = Object.values(withSubAgents(config).agents).map(({ tools }) => (typeof tools === "object" ? tools : {}));
  return sets.flatMap(Object.values);
}

/** Refuses a `toolQueue` that no tool names: its worker would look healthy, and never get a call. */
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
