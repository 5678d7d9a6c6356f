import { activityInfo, log } from "@temporalio/activity";
import { ConfigError } from "../core/errors.ts";
import type { AgentSpec } from "../core/spec.ts";
import { causeOf } from "../core/text.ts";
import type { AgentResult, AgentTask } from "../core/work.ts";
import { noSuchAgent, type ServedAgent } from "./agents.ts";
import { expectedFailure } from "./failure.ts";
import { withHeartbeat } from "./heartbeat.ts";
import type { Services } from "./services.ts";
import { currentRun } from "./workflow.ts";

export async function resolveAgent({ agents }: Services, task: AgentTask): Promise<AgentResult> {
  const served = agents.get(task.agent);
  if (!served) return noSuchAgent(agents, task.agent);
  if (!served.fixedSpec && activityInfo().isLocal) return { needsIo: true };
  const spec = served.fixedSpec ?? (await runFunctions(served, task));
  return spec.hash === task.known ? {} : { spec };
}

/** Names a turn among all conversations. The actor is in it because a workflow id can be used again after retention. */
export function turnKeyOf({ actor, turn }: Pick<AgentTask, "actor" | "turn">): string {
  return JSON.stringify([currentRun().workflowId, actor.id, turn]);
}

function runFunctions(served: ServedAgent, task: AgentTask): Promise<AgentSpec> {
  return withHeartbeat(async ({ signal }) => {
    const { actor, message } = task;
    try {
      return await served.resolve(turnKeyOf(task), { actor, message, workflowId: currentRun().workflowId, signal });
    } catch (error) {
      log.warn(`The agent's function failed: ${causeOf(error)}`, { error });
      throw expectedFailure({ message: causeOf(error, 1500), nonRetryable: error instanceof ConfigError });
    }
  });
}
