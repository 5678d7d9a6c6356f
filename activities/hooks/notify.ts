import { Deadline, timedOut } from "../../core/base/abort.ts";
import { causeOf } from "../../core/base/text.ts";
import type { HandedBack, NotifyTask } from "../../core/wire/activities.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";

const HOOK_MS = 30_000;

export function notify({ agents }: Services, task: NotifyTask): Promise<{ notified: true } | HandedBack> {
  return withHeartbeat(async (heartbeat) => {
    const onRequest = agents.get(task.agent)?.agent.onRequest;
    if (!onRequest) return { handedBack: `No worker has onRequest for "${task.agent}".` };
    const context = { actor: task.actor, workflowId: task.workflowId ?? currentRun().workflowId };
    try {
      const deadline = new Deadline(heartbeat.signal).in(HOOK_MS, () => timedOut("It took over 30 s."));
      await deadline.run((signal) => onRequest(task.request, { ...context, signal }));
      return { notified: true };
    } catch (error) {
      logDetail("warn", "onRequest threw", causeOf(error), error);
      throw expectedFailure({ message: causeOf(error) });
    }
  });
}
