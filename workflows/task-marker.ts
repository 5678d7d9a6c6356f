// Keeps a workflow task from ending with no command. The SDK takes two such tasks in a row for a part of the next one.
// A worker that loads the run for an update would then handle the update first, and write a journal, and maybe a
// history, that no replay gives. The marker is a deprecated patch's, since that is the one event that a replay skips.
import { type WorkflowInternalsInterceptor, workflowInfo } from "@temporalio/workflow";

export function markQuietTasks(): WorkflowInternalsInterceptor {
  let hasNews = false;
  return {
    activate(input, next) {
      // An update or a local activity leaves events of its own, unless it is a refused update, which must leave none.
      hasNews ||= (input.activation.jobs ?? []).some(
        ({ doUpdate, queryWorkflow, resolveActivity }) => !doUpdate && !queryWorkflow && !resolveActivity?.isLocal,
      );
      next(input);
    },
    concludeActivation({ commands }, next) {
      const { historyLength, unsafe } = workflowInfo();
      const isQuiet =
        hasNews && !unsafe.isReplaying && commands.every(({ updateResponse }) => updateResponse?.rejected);
      hasNews = false;
      const marker = { setPatchMarker: { patchId: `task-${historyLength}`, deprecated: true } };
      return next({ commands: isQuiet ? [...commands, marker] : commands });
    },
  };
}
