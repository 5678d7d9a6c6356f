import { z } from "zod";
import { agentOption, toolsOption } from "./agent-checks.ts";
import { checkServedAgents, GATEWAY_OPTIONS } from "./gateway-checks.ts";
import { AGENT_NAME } from "./names.ts";
import { checkOptions, durationOption, either, functionOption, named, optionsObject } from "./options.ts";
import { checkScheduledAgents, schedulesOption } from "./schedule-checks.ts";
import { serversOption } from "./tool-checks.ts";

export function checkConfig(value: unknown): void {
  checkOptions(config, value, "config");
}

/** For tools that a function returned, which `checkConfig` could not see. */
export function checkTools(value: unknown, where: string): void {
  checkOptions(toolsOption, value, where);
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
  idleRollover: either((value) => (value === "0s" ? z.string() : durationOption)).optional(),
})
  .superRefine(checkScheduledAgents)
  .superRefine(checkServedAgents);
