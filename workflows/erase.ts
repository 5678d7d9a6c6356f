import { workflowInfo } from "@temporalio/workflow";
import { isHandedBack } from "../core/wire/activities.ts";
import { FORMAT_VERSION } from "../core/wire/conversation.ts";
import type { Erasure, ErasureStart } from "../core/wire/erasure.ts";
import { runActivity, untilTaken } from "./activities.ts";

const GRACE_MS = 30_000;

/** Deletes a conversation, or all that an actor has. Each step is safe to repeat, so it is tried until it is done. */
export async function outlastErase({ version, ...target }: ErasureStart): Promise<Erasure> {
  // This fails only the task, so the erasure waits for a newer worker.
  if (version !== FORMAT_VERSION) throw new Error(`For format ${version}, upgrade Outlast.`);
  const task = { ...target, askedAt: workflowInfo().startTime.getTime() };
  const options = { startToCloseTimeout: "1d", retry: { maximumInterval: "1m" } } as const;
  for (;;) {
    const done = await untilTaken(GRACE_MS, (offer) => runActivity("outlast.erase", task, { ...options, ...offer }));
    if (!isHandedBack(done)) return done;
  }
}
