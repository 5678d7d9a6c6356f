import type { WorkflowInterceptors } from "@temporalio/workflow";
import { ENCRYPTS } from "../../core/base/errors.ts";
import { hidingFailures } from "../../core/wire/failure-hiding.ts";

// One bundle serves every worker, so a run learns from its input whether this worker encrypts.
// biome-ignore lint/plugin: Each run learns it again.
let encrypts = false;

export const failureConverter = hidingFailures(() => encrypts);

export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          encrypts ||= (input.activation.jobs ?? []).some(({ initializeWorkflow }) =>
            Boolean(initializeWorkflow?.arguments?.[0]?.metadata?.[ENCRYPTS]),
          );
          next(input);
        },
      },
    ],
  };
}
