// Reaches into the SDK to see each workflow activation before and after the sandbox runs it. The SDK has no interceptor
// there, so this overrides a protected method. The guards for queries and for search attributes both need it.
// Checked against the SDK by test/deploy/sdk.test.ts.
import proto, { type coresdk } from "@temporalio/proto";
import type { Worker as TemporalWorker } from "@temporalio/worker";
import { ThreadReusingWorker } from "./workflow-thread.ts";

export type Activation = coresdk.workflow_activation.WorkflowActivation;

/** Stands between Temporal and the workflow's sandbox, where it may do I/O. */
export interface Guard {
  /** Returning a message fails the activation, which makes the worker drop its copy of the run. It must not throw. */
  before(activation: Activation): Promise<string | undefined>;
  /** Takes and gives an encoded WorkflowActivationCompletion. */
  after?(completion: Uint8Array): Uint8Array;
}

const { WorkflowActivationCompletion: Completion } = proto.coresdk.workflow_completion;

export function guardedBy(...guards: Guard[]): Pick<typeof TemporalWorker, "create"> {
  return class extends ThreadReusingWorker {
    protected override async handleActivation(
      ...[state, work]: Parameters<TemporalWorker["handleActivation"]>
    ): ReturnType<TemporalWorker["handleActivation"]> {
      for (const guard of guards) {
        const message = await guard.before(work.activation);
        if (message === undefined) continue;
        const failed = { runId: work.activation.runId, failed: { failure: { message } } };
        return { state, output: { close: false, completion: Completion.encodeDelimited(failed).finish() } };
      }
      const handled = await super.handleActivation(state, work);
      const { output } = handled;
      for (const guard of guards) output.completion &&= guard.after?.(output.completion) ?? output.completion;
      return handled;
    }
  };
}
