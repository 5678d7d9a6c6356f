import { setTimeout as delay } from "node:timers/promises";
import { now } from "../clock.ts";
import { type Figure, median, spreadOf } from "../figures.ts";
import { type Rig, withRig } from "../rig.ts";

const STEPS = 30;
const ROUNDS = 7;
/** Past a claim's first workflow task, and the lag of Temporal's list. */
const REST_MS = 4000;

/** The events that Temporal Cloud counts as Actions. Heartbeats count too, and no history shows them. */
const BILLED = [
  "workflowExecutionStartedEventAttributes",
  "activityTaskScheduledEventAttributes",
  "timerStartedEventAttributes",
  "workflowExecutionSignaledEventAttributes",
] as const;

/** The same turn with a `read` tool and with a `once` tool, in alternating order. */
export function once(): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const times = { steps: [] as number[], pay: [] as number[] };
    const events = { steps: 0, pay: 0 };
    const seen = new Set<string>();
    for (let round = -1; round < ROUNDS; round++) {
      for (const kind of round % 2 ? (["steps", "pay"] as const) : (["pay", "steps"] as const)) {
        const start = now();
        await rig.newChat().ask(`${kind} ${STEPS + 1}`);
        if (round >= 0) times[kind].push((now() - start) / STEPS);
        await delay(REST_MS);
        events[kind] = await newBilledEvents(rig, seen);
      }
    }
    return [
      { name: "A step with a read call", ...spreadOf(times.steps), unit: "ms" },
      { name: "A step with a once call", ...spreadOf(times.pay), unit: "ms" },
      { name: "The second against the first", value: median(times.pay) / median(times.steps), unit: "x" },
      { name: "Billed events that a once call adds", value: (events.pay - events.steps) / STEPS, unit: "" },
    ];
  });
}

async function newBilledEvents({ temporal }: Rig, seen: Set<string>): Promise<number> {
  let count = 0;
  for await (const { workflowId } of temporal.workflow.list()) {
    if (seen.has(workflowId)) continue;
    seen.add(workflowId);
    const { events } = await temporal.workflow.getHandle(workflowId).fetchHistory();
    count += (events ?? []).filter((event) => BILLED.some((name) => event[name])).length;
  }
  return count;
}
