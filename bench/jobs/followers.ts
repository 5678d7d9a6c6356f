import type { Turn } from "outlast/client";
import { now } from "../clock.ts";
import { type Figure, median } from "../figures.ts";
import { type Rig, withRig } from "../rig.ts";

const ROUNDS = 9;
const STEPS = 50;

export function followers(): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const [one, twenty]: [number[], number[]] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      // The two take turns to go first, since the worker and the server warm up as they go.
      for (const count of round % 2 ? [1, 20] : [20, 1]) (count === 1 ? one : twenty).push(await timeWith(rig, count));
    }
    return [
      { name: `Time a step with one follower, median of ${ROUNDS} turns`, value: median(one) / STEPS, unit: "ms" },
      { name: "Twenty followers against one", value: median(twenty) / median(one), unit: "x", atMost: 1.1 },
    ];
  });
}

async function timeWith(rig: Rig, count: number): Promise<number> {
  const start = now();
  const turn = await rig.newChat().send(`steps ${STEPS}`);
  await Promise.all(Array.from({ length: count }, () => readToEnd(turn)));
  return now() - start;
}

async function readToEnd(turn: Turn): Promise<void> {
  for await (const event of turn.events()) {
    if (event.type === "turn_ended" && event.error) throw new Error(event.error.message);
  }
}
