import { setTimeout as delay } from "node:timers/promises";
import { now } from "../clock.ts";
import { type Figure, spreadOf } from "../figures.ts";
import type { Options } from "../options.ts";
import { type Rig, withRig } from "../rig.ts";
import { modelDoes } from "../stage.ts";
import { residentMegabytes } from "../usage.ts";

const AT_ONCE = 32;
const REST_MS = 5000;
const WAKES = 10;

export function idle({ conversations = 10_000 }: Options): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const peak = await fill(rig, conversations);
    await delay(REST_MS);
    const resting = residentMegabytes(rig.worker);
    const ended = "ExecutionStatus != 'Running' AND ExecutionStatus != 'ContinuedAsNew'";
    const { count } = await rig.temporal.workflow.count(ended);
    if (count > 0) throw new Error(`${count} of the conversations have ended, so they are not idle.`);

    const wakes: { request: number; answer: number }[] = [];
    while (wakes.length < Math.min(WAKES, conversations)) wakes.push(await wake(rig, wakes.length));
    const answers = wakes.map(({ answer }) => answer);
    return [
      { name: `Worker memory with ${conversations} idle conversations`, value: resting, unit: "MB", atMost: 500 },
      { name: `Its peak while they had their turns, ${AT_ONCE} at once`, value: peak, unit: "MB" },
      {
        name: `Waking each of the ${wakes.length} oldest: send to the model's request`,
        ...spreadOf(wakes.map(({ request }) => request)),
        unit: "ms",
      },
      { name: "Send to the answer", ...spreadOf(answers), unit: "ms" },
      { name: "The slowest answer", value: Math.max(...answers), unit: "ms", atMost: 1000 },
    ];
  });
}

/** Gives each conversation one turn, and returns the worker's peak memory. */
async function fill(rig: Rig, conversations: number): Promise<number> {
  let [next, peak] = [0, 0];
  const lane = async (): Promise<void> => {
    while (next < conversations) {
      const index = next++;
      await rig.newChat(`idle-${index}`).ask(`Question ${index}. `.padEnd(200, "lorem ipsum "));
      if (index % 20 === 0) peak = Math.max(peak, residentMegabytes(rig.worker));
      if (index % 1000 === 999) console.error(`  ${index + 1} conversations`);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  return peak;
}

async function wake(rig: Rig, index: number): Promise<{ request: number; answer: number }> {
  const text = `Again ${index}.`;
  const start = now();
  const [asked] = await Promise.all([modelDoes(rig, "asked", text), rig.newChat(`idle-${index}`).ask(text)]);
  return { request: asked - start, answer: now() - start };
}
