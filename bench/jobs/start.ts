import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { now } from "../clock.ts";
import { type Figure, spreadOf } from "../figures.ts";
import type { Options } from "../options.ts";
import { CLI, OUTLAST_WORKER, printed, startNode, stop, whenReady } from "../processes.ts";
import { NAMESPACE, type Stage, withStage } from "../stage.ts";

const WORKFLOW_TASKS = 1;
const ACTIVITY_TASKS = 2;

/** The first of each goes untimed, since it reads its files from disk. */
export function start({ rounds = 7 }: Options): Promise<Figure[]> {
  return withStage({}, async (stage) => {
    const [ready, help, bare]: [number[], number[], number[]] = [[], [], []];
    for (let round = 0; round <= rounds; round++) {
      ready.push(await secondsToPoll(stage, `start-${round}`));
      help.push(await msToRun([CLI, "--help"], /Usage: outlast/));
      bare.push(await msToRun(["-p", "1"], /1/));
    }
    return [
      { name: `outlast worker, to polling, median of ${rounds}`, ...spreadOf(ready.slice(1)), unit: "s", atMost: 2 },
      { name: "outlast --help", ...spreadOf(help.slice(1)), unit: "ms", atMost: 200 },
      { name: "Node.js alone", ...spreadOf(bare.slice(1)), unit: "ms" },
    ];
  });
}

/** Until the server lists the worker as a poller of both kinds of task, on a queue that had none. */
async function secondsToPoll({ envFor, temporal }: Stage, name: string): Promise<number> {
  const begin = now();
  const worker = startNode(OUTLAST_WORKER, envFor(name));
  await whenReady(worker);
  for (const taskQueueType of [WORKFLOW_TASKS, ACTIVITY_TASKS]) {
    const queue = { namespace: NAMESPACE, taskQueue: { name }, taskQueueType };
    while ((await temporal.workflowService.describeTaskQueue(queue)).pollers.length === 0) await delay(10);
  }
  const seconds = (now() - begin) / 1000;
  await stop(worker);
  return seconds;
}

async function msToRun(args: string[], output: RegExp): Promise<number> {
  const begin = now();
  const command = startNode(args, {});
  await Promise.all([printed(command.stdout, output), once(command, "close")]);
  return now() - begin;
}
