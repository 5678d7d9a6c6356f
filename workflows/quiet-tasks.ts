// Keeps a workflow task from ending with no command. If two such tasks are followed by one that an update asked for, the
// SDK runs the second as a part of that one: on a worker that has just loaded the run, or else in a replay. Its jobs
// then come in another order, and with another time and history length, which can give a history that does not replay.
import { type WorkflowInternalsInterceptor, workflowInfo } from "@temporalio/workflow";
import { FILLER_MEMO_KEY } from "../core/wire/conversation.ts";
import { fenceOffOldWorkers } from "./fence.ts";

const FILLER = {
  modifyWorkflowProperties: {
    upsertedMemo: {
      fields: { [FILLER_MEMO_KEY]: { metadata: { encoding: new TextEncoder().encode("binary/null") } } },
    },
  },
};

export function fillQuietTasks(): WorkflowInternalsInterceptor {
  const localActivities = new Set<unknown>();
  let lastTask: number | undefined;
  let needsCommand = false;
  return {
    activate(input, next) {
      const jobs = input.activation.jobs ?? [];
      // An update leaves events of its own, unless it is refused, and then a replay knows nothing of it.
      const hasNews = jobs.some(({ doUpdate, queryWorkflow }) => !doUpdate && !queryWorkflow);
      const { historyLength } = workflowInfo();
      // A replay groups a local activity's jobs otherwise, and its result is a command in any case.
      if (hasNews && historyLength !== lastTask && localActivities.size === 0) needsCommand = fenceOffOldWorkers();
      if (hasNews) lastTask = historyLength;
      for (const { resolveActivity } of jobs) localActivities.delete(resolveActivity?.seq);
      next(input);
    },
    concludeActivation({ commands }, next) {
      for (const { scheduleLocalActivity: local } of commands) if (local) localActivities.add(local.seq);
      const isQuiet = needsCommand && commands.every(({ updateResponse }) => updateResponse?.rejected);
      needsCommand = false;
      return next({ commands: isQuiet ? [...commands, FILLER] : commands });
    },
  };
}
