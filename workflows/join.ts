import {
  CancellationScope,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  isCancellation,
  setHandler,
} from "@temporalio/workflow";
import { signalTo } from "./children/signals.ts";

/**
 * A run that `runAgent` has joined is not its caller's child, so this is one in its place. Temporal cancels it if the
 * caller closes, and it passes that on. The caller sends `end` once it no longer waits.
 */
export async function outlastJoin({ workflowId }: { workflowId: string }): Promise<void> {
  let isOver = false;
  const end = (): void => {
    isOver = true;
  };
  setHandler(defineSignal("end"), end);
  try {
    // A caller that is reset again sends nothing.
    while (!(await condition(() => isOver, "1d"))) await signalTo(workflowId, "ping", {}).catch(endUnlessCancelled);
  } catch (error) {
    if (!isCancellation(error)) throw error;
    if (!isOver)
      await CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).cancel()).catch(end);
  }

  function endUnlessCancelled(error: unknown): void {
    if (isCancellation(error)) throw error;
    end();
  }
}
