import type { Conversation } from "outlast/client";
import { now } from "../clock.ts";
import type { Figure } from "../figures.ts";
import { withRig } from "../rig.ts";
import { residentMegabytes } from "../usage.ts";

const LENGTH = 2000;

export function longTurn(): Promise<Figure[]> {
  return measure(`One turn of ${LENGTH} steps`, (chat) => chat.ask(`steps ${LENGTH}`));
}

export function longConversation(): Promise<Figure[]> {
  return measure(`${LENGTH} turns`, async (chat) => {
    for (let turn = 0; turn < LENGTH; turn++) await chat.ask(`Question ${turn}. `.padEnd(200, "lorem ipsum "));
  });
}

/** A step lasts from one request to the model until the next, so summaries and rollovers are counted in. */
function measure(name: string, work: (chat: Conversation) => Promise<unknown>): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const times: number[] = [];
    const memory: number[] = [];
    rig.onModel(({ type }) => {
      if (type === "asked" && times.push(now()) % 20 === 0) memory.push(residentMegabytes(rig.worker));
    });
    const chat = rig.newChat();
    await work(chat);
    if (times.length !== LENGTH) throw new Error(`The model was asked ${times.length} times, not ${LENGTH}.`);

    const stepMs = (which: number): number => {
      const span = tenth(times, which);
      return ((span.at(-1) as number) - (span[0] as number)) / (span.length - 1);
    };
    const runs = await rig.runSizes(chat.workflowId);
    return [
      { name: `${name}: time a step in the second tenth`, value: stepMs(2), unit: "ms" },
      { name: "The last tenth against the second", value: stepMs(10) / stepMs(2), unit: "x", atMost: 1.3 },
      { name: `The largest of its ${runs.length} runs`, value: Math.max(...runs) / 1e6, unit: "MB", atMost: 10 },
      { name: "Worker memory at its peak", value: Math.max(...memory), unit: "MB", atMost: 500 },
      {
        name: "Its peak in the last tenth against the sixth",
        value: Math.max(...tenth(memory, 10)) / Math.max(...tenth(memory, 6)),
        unit: "x",
        atMost: 1.1,
      },
    ];
  });
}

function tenth(values: readonly number[], which: number): number[] {
  return values.slice(((which - 1) * values.length) / 10, (which * values.length) / 10);
}
