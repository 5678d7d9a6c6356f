import { z } from "zod";
import { isJsonObject } from "../base/json.ts";
import { AGENT_NAME } from "../base/names.ts";
import { COUNTS, SIZES } from "../base/sizes.ts";
import { isTimeZone } from "../base/time.ts";
import { type Agent, limitsOf, modelsOf } from "../define/agent.ts";
import { subAgentOf } from "../define/agent-tool.ts";
import type { BedrockOptions } from "../define/bedrock.ts";
import { type Model, modelLabel } from "../define/model.ts";
import { BASE, everyModelOf } from "../define/variants.ts";
import { MOST_WAKEUPS } from "../wire/wakeup.ts";
import { modelOptionsShape } from "./model.ts";
import { countOption, durationOption, either, functionOption, named, optionsObject, orFunction } from "./options.ts";
import { schemaOption, serversOption, toolsCheck, validationOption } from "./tool.ts";

export const toolsOption = toolsCheck(either((value) => (typeof value === "string" ? z.string() : agentOption)));

const WRAP_MODEL = 'aiSdkModel(model), from "outlast/ai-sdk"';
const ownModel = z.looseObject(
  { provider: z.string().min(1), id: z.string().min(1), options: z.looseObject(modelOptionsShape) },
  { error: `expected a model, such as bedrock("<model id>") or ${WRAP_MODEL}` },
);
const bareModel = z.never({ error: `this is a model of the AI SDK. Wrap it in ${WRAP_MODEL}.` });
export const modelOption = either((value) => ("specificationVersion" in Object(value) ? bareModel : ownModel));

const budget = optionsObject({
  tokens: z.int().min(1).optional(),
  cost: z.number().positive().optional(),
  time: durationOption.optional(),
}).optional();

const limits = optionsObject({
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
  wakeups: z.int().min(1).max(MOST_WAKEUPS).optional(),
  wakeTurns: countOption.optional(),
  wakeAhead: durationOption.optional(),
  turn: budget,
  conversation: budget,
});

const models = either((value) => (Array.isArray(value) ? z.array(modelOption).min(1) : modelOption));
const instructions = orFunction(z.string()).optional();
const PERCENTAGE = "expected the percentage of new conversations that it takes, from 0 to 100";

const variants = named(
  (name) => AGENT_NAME.test(name) && name !== BASE,
  `a variant's name has 1 to 64 letters, digits, _ . or -, and is not "${BASE}", which is the agent itself`,
  optionsObject({ weight: z.number(PERCENTAGE).min(0).max(100), model: orFunction(models).optional(), instructions }),
).superRefine((members, context) => {
  const weights = Object.values(members as NonNullable<Agent["variants"]>).map(({ weight }) => weight);
  const total = Number(weights.reduce((sum, weight) => sum + weight, 0).toFixed(6));
  const message = `the weights are percentages, and add up to ${total}. Lower them to 100 at most.`;
  if (total > 100 && context.issues.length === 0) context.addIssue({ code: "custom", message });
});

const toolSearch = either((value) =>
  isJsonObject(value)
    ? optionsObject({ always: z.array(z.string().min(1)).max(COUNTS.alwaysOffered).optional() })
    : z.boolean("expected true, or { always: [<names of tools>] }"),
);
const skillFolder = z.custom(
  (value) => (value instanceof URL ? value.protocol === "file:" : typeof value === "string" && /^[^\0]+$/.test(value)),
  'expected the path or the file URL of a folder, such as "./skills"',
);

export const agentOption: z.ZodType = optionsObject({
  model: orFunction(models),
  instructions,
  variants: variants.optional(),
  tools: orFunction(toolsOption).optional(),
  mcp: serversOption.optional(),
  toolSearch: toolSearch.optional(),
  skills: either((value) => (Array.isArray(value) ? z.array(skillFolder) : skillFolder)).optional(),
  output: schemaOption.optional(),
  toolChoice: either((value) =>
    isJsonObject(value) ? optionsObject({ tool: z.string() }) : z.enum(["auto", "required"]),
  ).optional(),
  limits: orFunction(limits).optional(),
  onStepLimit: z.enum(["error", "summarize"]).optional(),
  invalidCallsMessage: z.string().min(1).optional(),
  validation: validationOption,
  compaction: z.enum(["summarize", "window"]).optional(),
  timeZone: z.string().refine(isTimeZone, 'expected an IANA time zone, like "Asia/Tokyo"').optional(),
  idleTimeout: durationOption.optional(),
  requestTimeout: durationOption.optional(),
  onRequest: functionOption.optional(),
  beforeTurn: functionOption.optional(),
  afterTurn: functionOption.optional(),
  onResult: functionOption.optional(),
  onTurnEnd: functionOption.optional(),
}).superRefine(checkModels);

function checkModels(options: unknown, context: z.RefinementCtx): void {
  if (context.issues.length > 0) return;
  checkGuardrails(options as Agent, context);
  const { turn, conversation } = limitsOf(options as Agent);
  if ((turn?.cost ?? conversation?.cost) === undefined) return;
  for (const unpriced of modelsUnder(options as Agent).filter((each) => !each.options.price)) {
    const message = `a cost limit needs a price for ${modelLabel(unpriced)}. Give it price: { input, output }, for a million tokens.`;
    context.addIssue({ code: "custom", path: ["limits"], message });
  }
}

/** A guardrail checks only its own model's messages and replies, so no model without one may stand in for that model. */
function checkGuardrails(agent: Agent, context: z.RefinementCtx): void {
  const check = (list: Agent["model"], path: string[]): void => {
    const own = modelsOf({ model: list });
    const [guarded, bare] = [[...own, ...modelsOf(agent)].find(hasGuardrail), own.find((each) => !hasGuardrail(each))];
    if (!guarded || !bare) return;
    const fix = canHaveGuardrail(bare) ? "Give it a guardrail too" : "Only a bedrock() model takes one, so replace it";
    const message = `${modelLabel(bare)} would answer without the guardrail that ${modelLabel(guarded)} has. ${fix}.`;
    context.addIssue({ code: "custom", path, message });
  };
  check(agent.model, ["model"]);
  for (const [name, variant] of Object.entries(agent.variants ?? {})) {
    if (variant.model) check(variant.model, ["variants", name, "model"]);
  }
}

function hasGuardrail(model: Model<BedrockOptions>): boolean {
  return canHaveGuardrail(model) && model.options.guardrail !== undefined;
}

function canHaveGuardrail({ provider, generate }: Model): boolean {
  return provider === "bedrock" && !generate;
}

/** An agent's models and those of its sub-agents, as far as they can be seen before a turn. */
function modelsUnder(agent: Agent): Model[] {
  const subAgents = typeof agent.tools === "object" ? Object.values(agent.tools).map(subAgentOf) : [];
  return [...everyModelOf(agent), ...subAgents.flatMap((each) => (typeof each === "object" ? modelsUnder(each) : []))];
}
