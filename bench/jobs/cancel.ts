import { now } from "../clock.ts";
import type { Figure } from "../figures.ts";
import { printed } from "../processes.ts";
import { type Rig, withRig } from "../rig.ts";
import { modelDoes } from "../stage.ts";
import { startBusyTurn } from "./busy.ts";

const ROUNDS = 5;

/** From `turn.cancel()` until the model sees its client hang up, or the tool sees its signal abort. */
export function cancel(): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const stream = await slowest(rig, "stall", (text) => modelDoes(rig, "hung_up", text));
    const tool = await slowest(rig, "wait", () => printed(rig.worker.stdout, /Stopped waiting/));
    return [
      { name: `Cancel to an aborted stream, slowest of ${ROUNDS}`, value: stream, unit: "s", atMost: 2 },
      { name: `Cancel to an aborted tool, slowest of ${ROUNDS}`, value: tool, unit: "s", atMost: 2 },
    ];
  });
}

async function slowest(rig: Rig, command: string, aborted: (text: string) => Promise<unknown>): Promise<number> {
  const seconds: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const text = `${command} ${round}`;
    const turn = await startBusyTurn(rig, text);
    const start = now();
    await Promise.all([aborted(text), turn.cancel()]);
    seconds.push((now() - start) / 1000);
  }
  return Math.max(...seconds);
}
