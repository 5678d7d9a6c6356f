import proto, { type coresdk } from "@temporalio/proto";
import type { Worker as TemporalWorker } from "@temporalio/worker";
import { SandboxedWorker } from "./sandbox.ts";

export type Activation = coresdk.workflow_activation.WorkflowActivation;

/** Stands between Temporal and the workflow's sandbox, where it may do I/O. */
export interface Guard {
  /** A message fails the activation, which makes the worker drop its copy of the run. It must not throw. */
  before(activation: Activation): Promise<string | undefined>;
  /** Takes and gives an encoded WorkflowActivationCompletion. */
  after?(completion: Uint8Array): Uint8Array;
}

const { WorkflowActivationCompletion: Completion } = proto.coresdk.workflow_completion;

/** The SDK has no interceptor at this place, only a protected method. Its version is pinned. */
export function guardedBy(...guards: Guard[]): Pick<typeof TemporalWorker, "create"> {
  return class extends SandboxedWorker {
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
