import { setTimeout as delay } from "node:timers/promises";
import { now } from "../clock.ts";
import type { Figure } from "../figures.ts";
import { withRig } from "../rig.ts";

const STEPS = 100;
/** Past the default `idleRollover`. */
const REST_MS = 310_000;

/** The turn of `steps`, once the conversation has rested, and its next message on a worker that must replay it. */
export function rested(): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const chat = rig.newChat();
    await chat.ask(`steps ${STEPS + 1}`);
    await delay(REST_MS);
    const bytes = (await rig.runSizes(chat.workflowId)).reduce((sum, size) => sum + size);
    await rig.replaceWorker();
    await rig.newChat().ask("steps 20");
    const start = now();
    await chat.ask("Hello");
    return [
      { name: `History of all runs, ${STEPS} steps and a rest`, value: bytes / 1000, unit: "KB", atMost: 960 },
      { name: "The next answer, on a new worker", value: now() - start, unit: "ms" },
    ];
  });
}
