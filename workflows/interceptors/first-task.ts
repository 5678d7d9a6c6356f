import type { WorkflowInterceptors } from "@temporalio/workflow";

/**
 * The SDK holds back the signals and updates of a run's first task, and hands them over name by name as each handler is
 * set. After a backlog or a reset, that would put messages, cancels and the end out of order. So if that task has a
 * message that came by signal, the workflow starts first, and then gets all the rest in the order of its history.
 */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          const [first, ...rest] = input.activation.jobs ?? [];
          const mustSplit =
            first?.initializeWorkflow && rest.some(({ signalWorkflow }) => signalWorkflow?.signalName === "send");
          if (!mustSplit) return next(input);
          for (const jobs of [[first], rest]) next({ ...input, activation: { ...input.activation, jobs } });
        },
      },
    ],
  };
}
