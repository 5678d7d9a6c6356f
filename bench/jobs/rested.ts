import { setTimeout as delay } from "node:timers/promises";
import type { Figure } from "../figures.ts";
import { withRig } from "../rig.ts";

const STEPS = 100;
const LOOK_MS = 5000;

/** The turn of `steps`, once the conversation has been idle for long enough to roll over. */
export function rested(): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const chat = rig.newChat();
    await chat.ask(`steps ${STEPS + 1}`);
    while ((await rig.runSizes(chat.workflowId)).length < 2) await delay(LOOK_MS);
    const bytes = (await rig.runSizes(chat.workflowId)).reduce((sum, size) => sum + size);
    return [{ name: `History of both runs, ${STEPS} steps and a rollover`, value: bytes / 1000, unit: "KB" }];
  });
}
