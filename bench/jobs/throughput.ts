import { withContenders } from "../contenders.ts";
import type { Figure } from "../figures.ts";
import type { Options } from "../options.ts";
import { race } from "../race.ts";
import { accounts, type Measure, standings } from "../standings.ts";

const RATE: Measure = { name: "Steps a second", unit: "/s", of: ({ time }) => 1000 / time, higherIsBetter: true };

/** Many turns at once, on one worker. */
export function throughput({ conversations = 20, steps = 50, rounds = 2, ...options }: Options): Promise<Figure[]> {
  return withContenders({ ...options, usual: ["outlast", "floor"] }, async (stage, contenders) => {
    const laps = await race(stage, contenders, { conversations, steps, rounds });
    return [
      {
        name: `Tool calls in each of ${conversations} turns, in each of ${rounds} rounds`,
        value: steps,
        unit: "calls",
      },
      ...standings(laps, RATE, { peer: { atLeast: 1.5 }, floor: { atLeast: 0.8 } }),
      ...accounts(laps),
    ];
  });
}
