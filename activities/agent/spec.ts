import { DEFAULTS } from "../../core/base/defaults.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { hashOf } from "../../core/base/hash.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { resolveRetry } from "../../core/base/retry.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { formatBytes } from "../../core/base/text.ts";
import { toMs } from "../../core/base/time.ts";
import { type Agent, type Budget, type Limits, limitsOf, modelsOf } from "../../core/define/agent.ts";
import type { Config } from "../../core/define/config.ts";
import { HOOKS } from "../../core/define/hooks.ts";
import type { Model } from "../../core/define/model.ts";
import { choosesModel } from "../../core/define/variants.ts";
import type { AgentSpec, BudgetSpec, LimitsSpec, ModelSpec, ToolSpec } from "../../core/journal/spec.ts";
import { describeModel } from "../../models/index.ts";
import { shownSchemaOf } from "../../tools/spec.ts";

export interface SpecSource {
  config: Config;
  /** With its variant, and what its functions chose, in place. */
  agent: Agent;
  /** As the config has it, with the variant's instructions. */
  declared: Agent;
  variant: string | undefined;
  /** The agent's path in the config, for errors. */
  where: string;
  instructions: string;
  skills: string | undefined;
  tools: ToolSpec[];
  search?: AgentSpec["search"];
  storage: boolean;
  clashes?: string[] | undefined;
}

export async function agentSpecOf(source: SpecSource): Promise<AgentSpec> {
  const { config, agent, declared, where, instructions, tools, storage, clashes } = source;
  const spec: Omit<AgentSpec, "hash"> = {
    variant: source.variant,
    instructions: instructions.toWellFormed(),
    skills: source.skills,
    tools,
    search: source.search,
    models: modelsOf(agent).map((model, index, all) => modelSpecOf(model, index < all.length - 1)),
    output: agent.output && (await shownSchemaOf(agent.output, `${where}.output`)),
    toolChoice: agent.toolChoice ?? "auto",
    limits: limitsSpecOf(limitsOf(agent), tools),
    onStepLimit: agent.onStepLimit ?? "error",
    invalidCallsMessage: agent.invalidCallsMessage,
    compaction: agent.compaction ?? "summarize",
    timeZone: agent.timeZone ?? DEFAULTS.timeZone,
    idleMs: idleMsOf(agent),
    deployGraceMs: toMs(config.deployGrace ?? DEFAULTS.deployGrace),
    rolloverEvents: config.rolloverEvents ?? DEFAULTS.rolloverEvents,
    idleRolloverMs: toMs(config.idleRollover ?? DEFAULTS.idleRollover),
    dynamic: isDynamic(declared),
    notifies: agent.onRequest !== undefined,
    hooks: HOOKS.filter((hook) => agent[hook] !== undefined),
    onTurnEnd: agent.onTurnEnd && true,
    choosesModel: choosesModel(declared) || undefined,
    clashes,
    storage,
  };
  const bytes = jsonBytes(spec);
  if (bytes > SIZES.agent) {
    const fix = "Shorten the instructions, the list of skills, the largest tool, or `toolSearch.always`.";
    const size = `${formatBytes(bytes)}, and the limit is ${formatBytes(SIZES.agent)}`;
    throw new ConfigError(`${where}: its instructions and tools take ${size}. ${fix}`);
  }
  return { ...spec, hash: hashOf(spec) };
}

export function idleMsOf({ idleTimeout }: Agent): number | undefined {
  return idleTimeout && toMs(idleTimeout);
}

export function isDynamic(agent: Agent): boolean {
  return [agent.instructions, agent.tools].some(isFunction) || hasChoices(agent) || hasServers(agent);
}

export function hasChoices(agent: Agent): boolean {
  return choosesModel(agent) || isFunction(agent.limits);
}

function isFunction(option: unknown): boolean {
  return typeof option === "function";
}

export function hasServers({ mcp = {} }: Agent): boolean {
  return Object.keys(mcp).length > 0;
}

function modelSpecOf(model: Model, hasBackup: boolean): ModelSpec {
  const { retry, timeout, attemptsBeforeBackup, outage } = DEFAULTS.model;
  return {
    ...describeModel(model),
    priced: model.options.price !== undefined,
    price: model.options.price,
    timeoutMs: toMs(model.options.timeout ?? timeout),
    retry: resolveRetry(model.options.retry, hasBackup ? { ...retry, attempts: attemptsBeforeBackup } : retry),
    outageMs: model.options.retry ? 0 : toMs(outage),
  };
}

function limitsSpecOf(limits: Limits, tools: readonly ToolSpec[]): LimitsSpec {
  const runsScripts = tools.some(({ runs }) => runs?.in === "script");
  const steps = limits.steps ?? DEFAULTS.limits.steps;
  return {
    steps,
    calls: limits.calls ?? steps * DEFAULTS.limits.callsPerStep,
    ...(runsScripts && limits.calls === undefined && { scriptCalls: DEFAULTS.limits.scriptCalls }),
    parallelCalls: limits.parallelCalls ?? DEFAULTS.limits.parallelCalls,
    invalidCalls: limits.invalidCalls ?? DEFAULTS.limits.invalidCalls,
    repeatedCalls: limits.repeatedCalls ?? DEFAULTS.limits.repeatedCalls,
    argumentBytes: limits.argumentBytes ?? DEFAULTS.limits.argumentBytes,
    argumentDepth: limits.argumentDepth ?? DEFAULTS.limits.argumentDepth,
    backgroundCalls: limits.backgroundCalls ?? DEFAULTS.limits.backgroundCalls,
    subAgents: limits.subAgents ?? DEFAULTS.limits.subAgents,
    depth: limits.depth ?? DEFAULTS.limits.depth,
    wakeups: limits.wakeups,
    wakeTurns: limits.wakeTurns,
    wakeAheadMs: limits.wakeAhead && toMs(limits.wakeAhead),
    turn: budgetOf(limits.turn),
    conversation: budgetOf(limits.conversation),
  };
}

export function budgetOf({ tokens, cost, time }: Budget = {}): BudgetSpec {
  return { tokens, cost, timeMs: time && toMs(time) };
}
