import { activityInfo, log } from "@temporalio/activity";
import { actorKey } from "../core/actor.ts";
import { ConfigError } from "../core/errors.ts";
import { causeOf } from "../core/text.ts";
import { variantFor } from "../core/variants.ts";
import type { AgentResult, AgentTask, HandedBack } from "../core/work.ts";
import { idleMsOf } from "./agent-spec.ts";
import { noSuchAgent, type ServedAgent } from "./agents.ts";
import { callerOf } from "./caller.ts";
import { expectedFailure } from "./failure.ts";
import { withHeartbeat } from "./heartbeat.ts";
import { logDetail } from "./log.ts";
import type { Services } from "./services.ts";
import { currentRun } from "./workflow.ts";

export async function resolveAgent({ agents, stores }: Services, task: AgentTask): Promise<AgentResult> {
  const served = agents.get(task.agent);
  if (!served) return noSuchAgent(agents, task.agent);
  const variant = variantFor(served.agent, currentRun().workflowId, task.variant);
  const fixedSpec = served.fixedSpecs.get(variant);
  if (!fixedSpec && activityInfo().isLocal) return { needsIo: true };
  const { spec, warnings } = fixedSpec
    ? { spec: fixedSpec, warnings: [] }
    : await runFunctions(served, { ...task, variant }, stores);
  for (const warning of warnings) log.warn(warning);
  return { ...(spec.hash !== task.known && { spec }), ...(warnings.length > 0 && { warnings }) };
}

export async function idleTimeoutOf({ agents }: Services, name: string): Promise<{ ms?: number } | HandedBack> {
  const served = agents.get(name);
  return served ? { ms: idleMsOf(served.agent) } : noSuchAgent(agents, name);
}

/** Names a turn among all conversations. The actor is in it because a workflow id can be used again after retention. */
export function turnKeyOf({ actor, turn }: Pick<AgentTask, "actor" | "turn">): string {
  return JSON.stringify([currentRun().workflowId, actorKey(actor), turn]);
}

function runFunctions(
  served: ServedAgent,
  task: AgentTask,
  stores: Services["stores"],
): ReturnType<ServedAgent["resolve"]> {
  return withHeartbeat(async ({ signal }) => {
    const { actor, message, schedule } = task;
    try {
      const turn = { actor, message, schedule, workflowId: currentRun().workflowId, signal };
      return await served.resolve(turnKeyOf(task), turn, { ...task, caller: callerOf(stores, task) });
    } catch (error) {
      logDetail("warn", "The agent could not be prepared", causeOf(error), error);
      throw expectedFailure({ message: causeOf(error, 1500), nonRetryable: error instanceof ConfigError });
    }
  });
}
