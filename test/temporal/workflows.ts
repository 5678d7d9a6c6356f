// A user's own workflows, which their worker bundles.
import { ApplicationFailure, condition, defineSignal, proxyActivities, setHandler } from "@temporalio/workflow";
import { AgentFailure, type CallContext, runAgent } from "outlast/workflow";

export { fulfilOrder } from "../../examples/orders/workflows.ts";

const { note } = proxyActivities<{ note(what: string): Promise<void> }>({ startToCloseTimeout: "1m" });

/** Makes the calls one after the other. */
export async function ask(...calls: Parameters<typeof runAgent>[]): Promise<unknown[]> {
  const answers = [];
  for (const call of calls) {
    const caught = (error: unknown) => {
      if (error instanceof AgentFailure) return { reason: error.reason, steps: error.partial?.steps };
      throw error;
    };
    answers.push(await runAgent(...call).catch(caught));
  }
  return answers;
}

/** Ends as its `finish` signal says, unless `id` says so first. */
export async function job({ id }: { id: string }, context: CallContext): Promise<unknown> {
  await note(`job ${id}`);
  if (id.startsWith("refuse")) throw ApplicationFailure.nonRetryable("Out of stock.");
  let isDone = id.startsWith("quick");
  setHandler(defineSignal("finish"), () => {
    isDone = true;
  });
  await condition(() => isDone);
  return { id, ...context };
}
