import { z } from "zod";
import { isJsonObject } from "../base/json.ts";
import { AGENT_NAME, isToolName } from "../base/names.ts";
import { SIZES } from "../base/sizes.ts";
import { toMs } from "../base/time.ts";
import { isStandardSchema } from "../define/standard-schema.ts";
import { mcpServerCheck } from "./mcp.ts";
import {
  countOption,
  durationOption,
  either,
  functionOption,
  named,
  optionsObject,
  orFunction,
  retryOption,
  timeoutOption,
} from "./options.ts";

/** Tools under their names. `subAgent` checks the agent of one that `agentTool` made. */
export function toolsCheck(subAgent: z.ZodType): z.ZodType {
  // Built once, since a function may return thousands of tools for every turn.
  const checkOf = (own: z.ZodRawShape): z.ZodType =>
    optionsObject({ ...shape, ...ownShape, ...own }).superRefine(checkTogether);
  const [activity, workflow] = [checkOf(activityShape), checkOf(workflowShape)];
  const plain = checkOf({ agent: subAgent.optional(), ...builtInShape });
  return named(
    isToolName,
    'a tool\'s name has 1 to 128 characters, no spaces, and does not start with "outlast"',
    either((tool) => {
      if (isJsonObject(tool) && "inputSchema" in tool && !("input" in tool)) return bareTool;
      return isJsonObject(tool) && "activity" in tool
        ? activity
        : isJsonObject(tool) && "workflow" in tool
          ? workflow
          : plain;
    }),
  );
}

const bareTool = z.never({
  error: 'this is a tool of the AI SDK. Wrap it in aiSdkTool(tool, { effect }), from "outlast/ai-sdk".',
});

export const schemaOption = z.custom((value) => isJsonObject(value) || isStandardSchema(value), {
  error: "expected a zod schema, another Standard Schema or a JSON Schema object",
});
export const validationOption = z.enum(["lenient", "strict"]).optional();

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

const shape = {
  description: z.string().regex(/\S/, "describe the tool: the model picks it by this text"),
  input: schemaOption,
  output: schemaOption.optional(),
  effect: z.enum(["read", "idempotent", "once"], {
    error: 'expected "read" (changes nothing), "idempotent" (safe to repeat) or "once" (never repeated)',
  }),
  key: functionOption.optional(),
  keyFor: durationOption.optional(),
  repeatable: z.boolean().optional(),
  timeout: timeoutOption.optional(),
  heartbeatTimeout: timeoutOption.refine((value) => toMs(value) >= 1000, 'expected at least "1s"').optional(),
  retry: retryOption.optional(),
  validation: validationOption,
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
  browser: z.boolean().optional(),
  run: functionOption.optional(),
};

const undo = functionOption.optional();
/** An MCP server's tools take only `undo` of these. */
const ownShape = { undo, wakes: z.literal(true).optional() };

const builtInShape = {
  script: optionsObject({
    tools: z.array(z.string().min(1), "expected a list of tools' names").min(1).max(1000).optional(),
    maxCalls: z.int().min(1).max(100_000).optional(),
    timeout: timeoutOption.optional(),
  }).optional(),
  asksUser: z.literal(true).optional(),
  handoff: z.string({ error: 'expected the name of an agent of the config, as in handoffTool("billing")' }).optional(),
};

const foreignName = z
  .string()
  .regex(
    /^(?!outlast)[^\p{C}]{1,200}$/u,
    'expected the name that your worker has registered, not starting with "outlast"',
  );
const QUEUE_RULE = "expected the task queue that your worker polls";
const foreignShape = {
  taskQueue: z.string({ error: QUEUE_RULE }).regex(/^[^\p{C}]{1,200}$/u, QUEUE_RULE),
  run: z.undefined({ error: "your own worker runs this tool, so it takes no run function" }).optional(),
};
const activityShape = { ...foreignShape, activity: foreignName };
const workflowShape = {
  ...foreignShape,
  workflow: foreignName,
  timeout: durationOption.optional(),
  heartbeatTimeout: z.undefined({ error: "a workflow does not heartbeat" }).optional(),
};

export const serversOption = named(
  (name) => AGENT_NAME.test(name),
  "a server's name has 1 to 64 letters, digits, _ . or -",
  either(mcpServerCheck({ ...shape, undo }, checkEffectOptions)),
);

function checkTogether(
  options: { [Name in keyof typeof shape | "undo" | "agent" | "activity" | "workflow"]?: unknown },
  context: z.RefinementCtx,
): void {
  const refuse = (option: keyof typeof options, message: string): void => {
    if (options[option] !== undefined) context.addIssue({ code: "custom", path: [option], message });
  };
  if (options.taskQueue === undefined) refuse("queueTimeout", "only a tool with a taskQueue waits on one");
  if (options.background && options.onUnknown === "hold")
    refuse("onUnknown", 'a background call cannot "hold". Give it reconcile.');
  if (options.inline && (options.background || options.taskQueue))
    refuse("inline", "an inline call runs on its conversation's worker, so it takes no taskQueue or background");
  if (options.effect === "read") refuse("undo", 'a tool with effect "read" has no effect to undo');
  if (options.agent !== undefined) {
    refuse("run", "a tool has an agent or a run function, not both");
    for (const option of ["key", "repeatable", "undo"] as const)
      refuse(option, "set this on the sub-agent's own tools");
  }
  const runs = options.run || options.activity !== undefined || options.workflow !== undefined;
  if (options.browser && (runs || options.agent !== undefined))
    refuse("browser", "the browser runs this tool, so it takes no run function, agent, activity or workflow");
  for (const option of runs ? [] : NEED_RUN) refuse(option, "only a tool with a run function takes this");
  checkEffectOptions(options, context);
}

/** `effect` may be unset for an MCP tool, which is checked again once its server has listed it. */
function checkEffectOptions(options: Record<string, unknown>, context: z.RefinementCtx): void {
  const refuse = (option: string, message: string): void => {
    if (options[option]) context.addIssue({ code: "custom", path: [option], message });
  };
  if (options.key) refuse("repeatable", "a key says which calls are the same effect, so leave one of the two out");
  else refuse("keyFor", "only a tool with a key holds one");
  if (options.effect === "read")
    for (const option of ["key", "repeatable"]) refuse(option, 'a tool with effect "read" has no effect to repeat');
  for (const [option, effect] of [
    ["cache", "read"],
    ["inline", "read"],
    ["reconcile", "once"],
    ["onUnknown", "once"],
    ["keyFor", "once"],
  ] as const) {
    if ((options.effect ?? effect) !== effect) refuse(option, `only a tool with effect "${effect}" takes this`);
  }
}
