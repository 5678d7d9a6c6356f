import { z } from "zod";
import type { Agent } from "./agent.ts";
import { subAgentOf } from "./agent-tool.ts";
import { toMs } from "./duration.ts";
import { checkServedAgents, GATEWAY_OPTIONS } from "./gateway.ts";
import { isJsonObject } from "./json.ts";
import { mcpServerCheck } from "./mcp-checks.ts";
import { type Model, modelLabel } from "./model.ts";
import { modelOptionsShape } from "./model-options.ts";
import { AGENT_NAME, isToolName } from "./names.ts";
import {
  checkOptions,
  countOption,
  durationOption,
  functionOption,
  optionsObject,
  retryOption,
  timeoutOption,
} from "./options.ts";
import { checkScheduledAgents, schedulesOption } from "./schedule-checks.ts";
import { COUNTS, SIZES } from "./sizes.ts";
import { BASE, everyModelOf } from "./variants.ts";

export function checkConfig(value: unknown): void {
  checkOptions(config, value, "config");
}

/** For tools that a function returned, which `checkConfig` could not see. */
export function checkTools(value: unknown, where: string): void {
  checkOptions(tools, value, where);
}

export function checkServers(value: unknown, where: string): void {
  checkOptions(servers, value, where);
}

/** Picks the check by the value's kind, so that a mistake is reported in place and not as "no union member fits". */
function either(pick: (value: unknown) => z.ZodType): z.ZodType {
  return z.unknown().superRefine((value, context) => {
    for (const { path, message } of pick(value).safeParse(value).error?.issues ?? []) {
      context.addIssue({ code: "custom", path, message });
    }
  });
}

function orFunction(schema: z.ZodType): z.ZodType {
  return either((value) => (typeof value === "function" ? functionOption : schema));
}

function named(isName: (name: string) => boolean, rule: string, member: z.ZodType): z.ZodType {
  return z.record(z.string(), member).superRefine((members, context) => {
    for (const name of Object.keys(members).filter((key) => !isName(key))) {
      context.addIssue({ code: "custom", path: [name], message: rule });
    }
  });
}

/** An agent's models and those of its sub-agents, as far as they can be seen before a turn. */
function modelsUnder(agent: Agent): Model[] {
  const subAgents = typeof agent.tools === "object" ? Object.values(agent.tools).map(subAgentOf) : [];
  return [...everyModelOf(agent), ...subAgents.flatMap((each) => (typeof each === "object" ? modelsUnder(each) : []))];
}

export function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

const schema = z.custom(isJsonObject, { error: "expected a zod schema or a JSON Schema object" });
const validation = z.enum(["lenient", "strict"]).optional();

const NEED_RUN = [
  "timeout",
  "retry",
  "hidden",
  "cache",
  "inline",
  "reconcile",
  "onUnknown",
  "fallback",
  "background",
  "taskQueue",
] as const;

const tool = optionsObject({
  description: z.string().regex(/\S/, "describe the tool: the model picks it by this text"),
  input: schema,
  output: schema.optional(),
  effect: z.enum(["read", "idempotent", "once"], {
    error: 'expected "read" (changes nothing), "idempotent" (safe to repeat) or "once" (never repeated)',
  }),
  timeout: timeoutOption.optional(),
  heartbeatTimeout: timeoutOption.refine((value) => toMs(value) >= 1000, 'expected at least "1s"').optional(),
  retry: retryOption.optional(),
  validation,
  hidden: z.boolean().optional(),
  check: functionOption.optional(),
  rateLimit: optionsObject({
    calls: countOption,
    per: durationOption,
    scope: z.enum(["tool", "actor"]).optional(),
  }).optional(),
  needsApproval: orFunction(z.boolean()).optional(),
  requestTimeout: durationOption.optional(),
  cache: either((value) =>
    isJsonObject(value) ? optionsObject({ ttl: durationOption, shared: z.boolean().optional() }) : durationOption,
  ).optional(),
  inline: z.boolean().optional(),
  reconcile: functionOption.optional(),
  onUnknown: z.enum(["report", "hold"]).optional(),
  fallback: z.unknown().optional(),
  toModel: functionOption.optional(),
  maxResultBytes: z.int().min(1024).max(SIZES.stepResults).optional(),
  background: optionsObject({ after: durationOption }).optional(),
  taskQueue: z
    .string()
    .regex(/^[\w][\w./-]{0,199}$/, "expected up to 200 letters, digits, _, ., / or -")
    .optional(),
  queueTimeout: durationOption.optional(),
  run: functionOption.optional(),
  agent: either((value): z.ZodType => (typeof value === "string" ? z.string() : agent)).optional(),
}).superRefine((options, context) => {
  const refuse = (option: keyof typeof options, message: string): void => {
    if (options[option] !== undefined) context.addIssue({ code: "custom", path: [option], message });
  };
  if (options.taskQueue === undefined) refuse("queueTimeout", "only a tool with a taskQueue waits on one");
  if (options.background && options.onUnknown === "hold")
    refuse("onUnknown", 'a background call cannot "hold". Give it reconcile.');
  if (options.inline && (options.background || options.taskQueue))
    refuse("inline", "an inline call runs on its conversation's worker, so it takes no taskQueue or background");
  if (options.agent !== undefined) refuse("run", "a tool has an agent or a run function, not both");
  for (const option of options.run ? [] : NEED_RUN) refuse(option, "only a tool with a run function takes this");
  checkEffectOptions(options, context);
});

/** An MCP tool may leave its effect to the server's hints, and is then checked once it is listed. */
function checkEffectOptions(options: Record<string, unknown>, context: z.RefinementCtx): void {
  for (const [option, effect] of [
    ["cache", "read"],
    ["inline", "read"],
    ["reconcile", "once"],
    ["onUnknown", "once"],
  ] as const) {
    if (!options[option] || (options.effect ?? effect) === effect) continue;
    context.addIssue({ code: "custom", path: [option], message: `only a tool with effect "${effect}" takes this` });
  }
}

const tools = named(
  isToolName,
  'a tool\'s name has 1 to 128 characters, no spaces, and does not start with "outlast"',
  tool,
);

const servers = named(
  (name) => AGENT_NAME.test(name),
  "a server's name has 1 to 64 letters, digits, _ . or -",
  either(mcpServerCheck(tool.shape, checkEffectOptions)),
);

const model = z.looseObject(
  { provider: z.string().min(1), id: z.string().min(1), options: z.looseObject(modelOptionsShape) },
  { error: 'expected a model, such as bedrock("<model id>")' },
);

const budget = optionsObject({
  tokens: z.int().min(1).optional(),
  cost: z.number().positive().optional(),
  time: durationOption.optional(),
}).optional();

const models = either((value) => (Array.isArray(value) ? z.array(model).min(1) : model));
const instructions = orFunction(z.string()).optional();
const PERCENTAGE = "expected the percentage of new conversations that it takes, from 0 to 100";

const variants = named(
  (name) => AGENT_NAME.test(name) && name !== BASE,
  `a variant's name has 1 to 64 letters, digits, _ . or -, and is not "${BASE}", which is the agent itself`,
  optionsObject({ weight: z.number(PERCENTAGE).min(0).max(100), model: models.optional(), instructions }),
).superRefine((members, context) => {
  const weights = Object.values(members as NonNullable<Agent["variants"]>).map(({ weight }) => weight);
  const total = Number(weights.reduce((sum, weight) => sum + weight, 0).toFixed(6));
  const message = `the weights are percentages, and add up to ${total}. Lower them to 100 at most.`;
  if (total > 100 && context.issues.length === 0) context.addIssue({ code: "custom", message });
});

const agent = optionsObject({
  model: models,
  instructions,
  variants: variants.optional(),
  tools: orFunction(tools).optional(),
  mcp: servers.optional(),
  output: schema.optional(),
  toolChoice: either((value) =>
    isJsonObject(value) ? optionsObject({ tool: z.string() }) : z.enum(["auto", "required"]),
  ).optional(),
  limits: optionsObject({
    steps: countOption.optional(),
    calls: countOption.optional(),
    parallelCalls: z.int().min(1).max(COUNTS.callsInReply).optional(),
    invalidCalls: countOption.optional(),
    repeatedCalls: z.int().min(3).optional(),
    argumentBytes: z
      .int()
      .min(2)
      .max(SIZES.reply / 2)
      .optional(),
    argumentDepth: z.int().min(1).max(48).optional(),
    backgroundCalls: z.int().min(1).max(COUNTS.callsInReply).optional(),
    subAgents: countOption.optional(),
    depth: z.int().min(0).max(10).optional(),
    turn: budget,
    conversation: budget,
  }).optional(),
  onStepLimit: z.enum(["error", "summarize"]).optional(),
  invalidCallsMessage: z.string().min(1).optional(),
  validation,
  compaction: z.enum(["summarize", "window"]).optional(),
  timeZone: z.string().refine(isTimeZone, 'expected an IANA time zone, like "Asia/Tokyo"').optional(),
  idleTimeout: durationOption.optional(),
  requestTimeout: durationOption.optional(),
  onRequest: functionOption.optional(),
  beforeTurn: functionOption.optional(),
  afterTurn: functionOption.optional(),
  onResult: functionOption.optional(),
}).superRefine((options, context) => {
  const { turn, conversation } = options.limits ?? {};
  if (context.issues.length > 0 || (turn?.cost ?? conversation?.cost) === undefined) return;
  for (const unpriced of modelsUnder(options as Agent).filter((each) => !each.options.price)) {
    const message = `a cost limit needs a price for ${modelLabel(unpriced)}. Give it price: { input, output }, for a million tokens.`;
    context.addIssue({ code: "custom", path: ["limits"], message });
  }
});

const config = optionsObject({
  agents: named((name) => AGENT_NAME.test(name), "an agent's name has 1 to 64 letters, digits, _ . or -", agent).refine(
    (agents) => Object.keys(agents as object).length > 0,
    "expected at least one agent",
  ),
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
