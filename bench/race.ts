import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { now } from "./clock.ts";
import type { Contender, ContenderName } from "./contenders.ts";
import { rounded } from "./figures.ts";
import type { ModelNews } from "./model.ts";
import type { Stage } from "./stage.ts";
import { cpuMs, devServerProcess, type Running } from "./usage.ts";
import { verify } from "./verify.ts";

export const PROCESSES = ["worker", "server", "mock", "client"] as const;

export interface Load {
  conversations: number;
  /** The tool calls of each. One more step gives the answer. */
  steps: number;
}

/** One contender's go at a load. Times are in milliseconds a step, over the steps of all its conversations. */
export interface Lap {
  contender: ContenderName;
  time: number;
  cpu: Record<(typeof PROCESSES)[number], number>;
  /** Both in bytes, of the first conversation. Outside Temporal, the history and the server's CPU are NaN. */
  history: number;
  lastRequest: number;
}

const QUIET = { windowMs: 250, cpuMs: 30, mostWindows: 20 };

/** Warms each contender up, then has them take turns at the load, with another going first in each round. */
export async function race(stage: Stage, contenders: Contender[], load: Load & { rounds: number }): Promise<Lap[]> {
  const server = devServerProcess(stage.address);
  const warmUp = { conversations: 5, steps: Math.min(load.steps, 20) };
  for (const contender of contenders) await lap(contender, warmUp, { stage, server });
  const laps: Lap[] = [];
  for (let round = 0; round < load.rounds; round++) {
    const first = round % contenders.length;
    for (const contender of [...contenders.slice(first), ...contenders.slice(0, first)]) {
      const result = await lap(contender, load, { stage, server });
      console.error(`  Round ${round + 1}, ${contender.name}: ${rounded(result.time)} ms a step`);
      laps.push(result);
    }
  }
  return laps;
}

async function lap(
  contender: Contender,
  load: Load,
  { stage, server }: { stage: Stage; server: Running },
): Promise<Lap> {
  const running = { worker: contender.worker, server, mock: stage.model, client: process };
  const before = PROCESSES.map((name) => [name, cpuMs(running[name])] as const);
  const news: ModelNews[] = [];
  const stopListening = stage.onModel((each) => news.push(each));
  const texts = Array.from({ length: load.conversations }, () => `steps ${load.steps + 1} ${randomUUID()}`);

  const start = now();
  const turns = await Promise.all(texts.map(async (text) => ({ text, ...(await contender.ask(text)) })));
  const elapsed = now() - start;
  await settle([contender.worker, server]);
  const steps = load.conversations * (load.steps + 1);
  const cpu = Object.fromEntries(before.map(([name, used]) => [name, (cpuMs(running[name]) - used) / steps]));
  stopListening();

  const [lastRequest = 0] = turns.map((turn) => verify({ ...turn, name: contender.name }, load.steps, news));
  const workflowId = turns[0]?.workflowId;
  const history = workflowId ? (await stage.runSizes(workflowId)).reduce((sum, size) => sum + size) : Number.NaN;
  if (!workflowId) cpu.server = Number.NaN;
  return { contender: contender.name, time: elapsed / steps, cpu: cpu as Lap["cpu"], history, lastRequest };
}

/** Work that a lap leaves behind is counted in its CPU, and does not slow the next one. */
async function settle(processes: Running[]): Promise<void> {
  const used = (): number => processes.reduce((sum, each) => sum + cpuMs(each), 0);
  for (let window = 0; window < QUIET.mostWindows; window++) {
    const before = used();
    await delay(QUIET.windowMs);
    if (used() - before <= QUIET.cpuMs) return;
  }
}
