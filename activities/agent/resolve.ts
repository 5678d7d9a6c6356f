import { activityInfo, log } from "@temporalio/activity";
import { actorKey, type SealedToken } from "../../core/base/actor.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { type Limits, limitsOf, type TurnContext } from "../../core/define/agent.ts";
import type { Actor } from "../../core/define/tool.ts";
import { variantFor } from "../../core/define/variants.ts";
import { withFound } from "../../core/journal/found-tools.ts";
import type { Policy } from "../../core/journal/spec.ts";
import type { AgentResult, AgentTask, HandedBack } from "../../core/wire/activities.ts";
import { fairnessKeyOf } from "../../core/wire/quota.ts";
import type { Stores } from "../../stores/index.ts";
import type { Caller } from "../../tools/mcp/transport/bearers.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { grantsOpener } from "../grants.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";
import { noSuchAgent, type ServedAgent } from "./agents.ts";
import { boundBy, earlierAgentsOf } from "./earlier.ts";
import { idleMsOf } from "./spec.ts";

const UPGRADING = "The workers are being upgraded, and none of this conversation's release took the turn.";

export async function resolveAgent({ agents, stores }: Services, task: AgentTask): Promise<AgentResult> {
  const served = agents.get(task.agent);
  if (!served) return noSuchAgent(agents, task.agent);
  if (!task.fenced && !activityInfo().isLocal) return { handedBack: UPGRADING };
  const variant = variantFor(served.agent, currentRun().workflowId, task.variant);
  const fixedSpec = served.fixedSpecs.get(variant);
  const earlier = earlierAgentsOf(agents, task);
  const choosesLimits = earlier.some((each) => typeof each.served.agent.limits === "function");
  if ((!fixedSpec || choosesLimits) && activityInfo().isLocal) return { needsIo: true };
  const {
    spec: own,
    warnings,
    consents,
    catalogue,
  } = fixedSpec
    ? { spec: fixedSpec, warnings: [], consents: [], catalogue: served.fixedCatalogue }
    : await runFunctions(task, (turn) =>
        served.resolve(turnKeyOf(task), turn, { ...task, variant, caller: callerOf(stores, task) }),
      );
  const limits = await (choosesLimits
    ? runFunctions(task, (turn) => Promise.all(earlier.map((each) => limitsFor(each.served, task, turn))))
    : earlier.map((each) => limitsOf(each.served.agent)));
  const bound = earlier.length > 0 ? boundBy(own, earlier, limits) : own;
  const spec = bound.search && catalogue && task.found ? withFound(bound, await catalogue.load(task.found)) : bound;
  for (const warning of warnings) log.warn(warning);
  const fairnessKey = fairnessKeyOf(task.actor, stores.names);
  return {
    fairnessKey,
    ...(spec.hash !== task.known && { spec }),
    ...(warnings.length > 0 && { warnings }),
    ...(consents.length > 0 && { consents }),
  };
}

export async function idleTimeoutOf({ agents }: Services, name: string): Promise<{ ms?: number } | HandedBack> {
  const served = agents.get(name);
  return served ? { ms: idleMsOf(served.agent) } : noSuchAgent(agents, name);
}

/** Names a turn among all conversations. The actor is in it because a workflow id can be used again after retention. */
export function turnKeyOf({ actor, turn }: Pick<AgentTask, "actor" | "turn">): string {
  return JSON.stringify([currentRun().workflowId, actorKey(actor), turn]);
}

async function limitsFor(served: ServedAgent, task: AgentTask, turn: TurnContext): Promise<Limits> {
  return limitsOf(await served.chosen({ actor: task.actor }, { turnKey: turnKeyOf(task), turn: async () => turn }));
}

function runFunctions<T>(task: AgentTask, run: (turn: TurnContext) => Promise<T>): Promise<T> {
  return withHeartbeat(async ({ signal }) => {
    const { actor, message, schedule } = task;
    try {
      return await run({ actor, message, schedule, workflowId: currentRun().workflowId, signal });
    } catch (error) {
      logDetail("warn", "The agent could not be prepared", causeOf(error), error);
      throw expectedFailure({ message: causeOf(error, 1500), nonRetryable: error instanceof ConfigError });
    }
  });
}

/** A token is opened only by a server that asks for it, so an agent without one needs no key. */
export function callerOf(
  stores: Stores,
  { actor, token, policy }: { actor: Actor; token?: SealedToken; policy?: Policy },
): Caller {
  const { tokens } = stores;
  return {
    actor,
    openGrants: grantsOpener(stores, policy),
    openToken:
      token && (() => tokens.open(token.sealed, { root: token.root, actorId: actor.id, tenant: actor.tenant })),
  };
}
