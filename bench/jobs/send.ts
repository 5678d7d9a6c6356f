import { setTimeout as delay } from "node:timers/promises";
import { WithStartWorkflowOperation } from "@temporalio/client";
import type { Conversation } from "outlast/client";
import { now } from "../clock.ts";
import { type Contender, withContenders } from "../contenders.ts";
import { type Figure, median, spreadOf } from "../figures.ts";
import type { Options } from "../options.ts";
import { printed } from "../processes.ts";
import { modelDoes, type Stage } from "../stage.ts";

/** Lets the last message's work end before the next is timed. */
const REST_MS = 100;

/** Both workflows are running and cached, and as many messages go untimed first as are then timed. */
export function send({ rounds = 40, ...options }: Options): Promise<Figure[]> {
  return withContenders({ ...options, usual: [], only: ["outlast", "floor"] }, async (stage, [, floor]) => {
    const chat = (await stage.clientFor("outlast")).conversation("bench", "warm");
    const [ours, bare]: [number[], number[]] = [[], []];
    for (let round = -rounds; round < rounds; round++) {
      for (const times of round % 2 ? [ours, bare] : [bare, ours]) {
        await delay(REST_MS);
        const time = await (times === ours
          ? toModel(stage, chat, `Question ${round}.`)
          : toActivity(stage, floor as Contender));
        if (round >= 0) times.push(time);
      }
    }
    return [
      { name: `Send to the model's request, median of ${rounds}`, ...spreadOf(ours), unit: "ms" },
      { name: "A bare update-with-start to its activity", ...spreadOf(bare), unit: "ms" },
      { name: "The first against the second", value: median(ours) / median(bare), unit: "x", atMost: 2 },
    ];
  });
}

async function toModel(stage: Stage, chat: Conversation, text: string): Promise<number> {
  const start = now();
  const [asked, turn] = await Promise.all([modelDoes(stage, "asked", text), chat.send(text)]);
  await turn.answer();
  return asked - start;
}

async function toActivity({ temporal }: Stage, { name, worker }: Contender): Promise<number> {
  const start = now();
  const startWorkflowOperation = new WithStartWorkflowOperation("inbox", {
    workflowId: "inbox",
    taskQueue: name,
    workflowIdConflictPolicy: "USE_EXISTING",
  });
  const [[, started]] = await Promise.all([
    printed(worker.stdout, /Started at (\S+)/),
    temporal.workflow.executeUpdateWithStart("send", { startWorkflowOperation }),
  ]);
  return Number(started) - start;
}
