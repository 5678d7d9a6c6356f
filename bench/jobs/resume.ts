import { now } from "../clock.ts";
import type { Figure } from "../figures.ts";
import { type Rig, withRig } from "../rig.ts";
import { startBusyTurn } from "./busy.ts";

/** From `kill -9` to the turn's answer. It includes the start of the new worker. */
export function resume(): Promise<Figure[]> {
  return withRig({}, async (rig) => [
    {
      name: "kill -9 in a model call, to the answer",
      value: await secondsToResume(rig, "stall"),
      unit: "s",
      atMost: 15,
    },
    { name: "kill -9 in a tool call, to the answer", value: await secondsToResume(rig, "wait"), unit: "s", atMost: 15 },
  ]);
}

async function secondsToResume(rig: Rig, text: string): Promise<number> {
  const turn = await startBusyTurn(rig, text);
  const start = now();
  await rig.replaceWorker();
  await turn.answer();
  return (now() - start) / 1000;
}
