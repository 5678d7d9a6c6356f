import { workflowInfo } from "@temporalio/workflow";
import { isHandedBack } from "../core/wire/activities.ts";
import type { Erasure, ErasureStart } from "../core/wire/erasure.ts";
import { offerActivity } from "./activities.ts";
import { requireFormat } from "./errors.ts";

const UNTIL_DONE = { graceMs: 30_000, startToCloseTimeout: "1d", retry: { maximumInterval: "1m" } } as const;

/** Deletes a conversation, or all that an actor has. Each step is safe to repeat, so it is tried until it is done. */
export async function outlastErase({ version, ...target }: ErasureStart): Promise<Erasure> {
  requireFormat(version);
  const task = { ...target, askedAt: workflowInfo().startTime.getTime() };
  for (;;) {
    const done = await offerActivity("outlast.erase", task, UNTIL_DONE);
    if (!isHandedBack(done)) return done;
  }
}
