import { withContenders } from "../contenders.ts";
import type { Figure } from "../figures.ts";
import type { Options } from "../options.ts";
import { race } from "../race.ts";
import { accounts, type Measure, standings } from "../standings.ts";

const HISTORY: Measure = { name: "History", unit: "KB", of: ({ history }) => history / 1000 };
const TIME: Measure = { name: "Time a step", unit: "ms", of: ({ time }) => time };

/** One long turn at a time. */
export function steps({ steps = 100, rounds = 9, ...options }: Options): Promise<Figure[]> {
  return withContenders({ ...options, usual: ["outlast", "no-inline", "floor"] }, async (stage, contenders) => {
    const laps = await race(stage, contenders, { conversations: 1, steps, rounds });
    return [
      { name: `Tool calls in a turn, in each of ${rounds} rounds`, value: steps, unit: "calls" },
      ...standings(laps, HISTORY, { peer: { atLeast: 25 } }),
      ...standings(laps, TIME, { peer: { atLeast: 2 }, floor: { atMost: 1.25 } }),
      ...accounts(laps, { peer: { atLeast: 2 } }),
    ];
  });
}
