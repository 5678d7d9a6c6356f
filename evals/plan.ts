import { ConfigError } from "../core/base/errors.ts";
import { type Agent, limitsOf } from "../core/define/agent.ts";
import { withSubAgents } from "../core/define/agent-tool.ts";
import { type Model, modelLabel } from "../core/define/model.ts";
import { describeModel } from "../models/index.ts";
import type { Case } from "./cases/case.ts";
import { checkAgainstTools } from "./cases/check.ts";
import { agentFor, type Contender, modelFor } from "./contender.ts";
import { inParallel } from "./in-parallel.ts";
import type { EvalOptions } from "./run.ts";
import { type ResolvedAgent, withResolver } from "./trials/resolve.ts";

/** One case for one contender, with all that its agent would work out at each turn's start. */
export interface Trial {
  case: Case;
  agentName: string;
  agent: Agent;
  model: Model;
  /** The agent as each of the case's turns sees it. */
  resolved: ResolvedAgent[];
}

type PlanOptions = Pick<EvalOptions, "config" | "agent" | "token">;

/** Each contender's trials. Whatever is wrong with the cases or the contenders shows here, before any model is paid. */
export async function planTrials(cases: Case[], contenders: Contender[], options: PlanOptions): Promise<Trial[][]> {
  const config = withSubAgents(options.config);
  const names = new Map(cases.map((each) => [each, agentNameOf(each, options)]));
  const sides: Trial[][] = [];
  await withResolver(options, async (resolve) => {
    for (const contender of contenders) {
      const plan = async (each: Case): Promise<Trial> => {
        const agentName = names.get(each) as string;
        const declared = agentFor(config, agentName, contender);
        const query = { agent: agentName, variant: contender.variant, actor: each.actor };
        const failure = `${each.where}: ${agentName} could not be prepared for this case`;
        const own = await inParallel(each.turns, 1, ({ text }) => resolve({ ...query, message: text }, failure));
        const resolved = own.map((turn) => ({ ...turn, instructions: contender.instructions ?? turn.instructions }));
        // A case is credited to one model, so its first turn chooses for all.
        const agent = { ...declared, ...own[0]?.chosen };
        const model = checked(modelFor(contender, agent, config), agent);
        return { case: each, agentName, agent, model, resolved };
      };
      sides.push(await inParallel(cases, 8, plan));
    }
  });
  checkAgainstTools(sides.flat());
  return sides;
}

function agentNameOf({ agent, where }: Case, options: PlanOptions): string {
  const declared = Object.keys(options.config.agents);
  const name = options.agent ?? agent ?? (declared.length === 1 ? declared[0] : undefined);
  const all = Object.keys(withSubAgents(options.config).agents);
  if (name !== undefined && (options.agent || all.includes(name))) return name;
  const problem =
    name === undefined ? "say which agent this is for, with agent or --agent" : `there is no agent ${name}`;
  throw new ConfigError(`${where}: ${problem}. The config has: ${all.join(", ")}.`);
}

function checked(model: Model, agent: Agent): Model {
  const { turn, conversation } = limitsOf(agent);
  describeModel(model);
  if (model.options.price || (turn?.cost ?? conversation?.cost) === undefined) return model;
  const fix = "Add it to the config as a variant, with its price and a weight of 0.";
  throw new ConfigError(`The agent has a cost limit, and ${modelLabel(model)} has no price. ${fix}`);
}
