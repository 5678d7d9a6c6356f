// Reaches into the SDK to see each workflow activation before and after the sandbox runs it. The SDK has no interceptor
// there, so this overrides a protected method. The guards, and the parting of joined tasks, all need it.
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

/** Gives the two activations that are to run in place of this one, if any. If it throws, the activation fails. */
export type Parting = (activation: Activation) => Promise<[Activation, Activation] | undefined>;

type Arguments = Parameters<TemporalWorker["handleActivation"]>;
type Handled = Awaited<ReturnType<TemporalWorker["handleActivation"]>>;

const { WorkflowActivationCompletion: Completion } = proto.coresdk.workflow_completion;

export function guardedBy(part: Parting, ...guards: Guard[]): Pick<typeof TemporalWorker, "create"> {
  return class extends ThreadReusingWorker {
    protected override async handleActivation(...[state, work]: Arguments): Promise<Handled> {
      const parts = await part(work.activation).catch((error) => `The run's history could not be read: ${error}`);
      if (typeof parts === "string") return failing(parts, state, work);
      if (!parts) return this.#handleGuarded(state, work);

      const first = await this.#handleGuarded(state, { ...work, activation: parts[0] });
      const earlier = Completion.decodeDelimited(first.output.completion as Uint8Array).successful;
      if (!earlier) return first;
      const second = await this.#handleGuarded(first.state, { ...work, activation: parts[1] });
      const completion = Completion.decodeDelimited(second.output.completion as Uint8Array);
      completion.successful?.commands?.unshift(...(earlier.commands ?? []));
      return { ...second, output: { ...second.output, completion: Completion.encodeDelimited(completion).finish() } };
    }

    async #handleGuarded(...[state, work]: Arguments): Promise<Handled> {
      for (const guard of guards) {
        const message = await guard.before(work.activation);
        if (message !== undefined) return failing(message, state, work);
      }
      const handled = await super.handleActivation(state, work);
      const { output } = handled;
      for (const guard of guards) output.completion &&= guard.after?.(output.completion) ?? output.completion;
      return handled;
    }
  };
}

function failing(message: string, ...[state, { activation }]: Arguments): Handled {
  const failed = { runId: activation.runId, failed: { failure: { message } } };
  return { state, output: { close: false, completion: Completion.encodeDelimited(failed).finish() } };
}
