import { availableParallelism } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "outlast/client";
import { type MockReply, type MockRequest, startMockModel } from "outlast/testing";
import pMap from "p-map";
import { now } from "../clock.ts";
import { type Figure, median, quantile } from "../figures.ts";
import type { Options } from "../options.ts";
import { type Child, CLI, inRepo, startNode, stop, whenReady } from "../processes.ts";
import { type Stage, withStage } from "../stage.ts";
import { cpuMs, devServerProcess, residentMegabytes } from "../usage.ts";

const TENANTS = 20;
const STEPS = 2;
/** 1,000 tokens, as Bedrock counts them for Claude. */
const USAGE = { inputTokens: 750, outputTokens: 50, cacheReadTokens: 0, cacheWriteTokens: 0 };
const REQUEST_TOKENS = 1000;
const REPLY_MS = 200;
/** The quota lets the runs through in `leastSeconds`, at `most` this many requests a second. */
const RATE = { leastSeconds: 60, most: 12 };
/** Runs start this many times as fast as the quota serves them. All at once, starting them would take every core. */
const START_PACE = 2;
const PROGRESS_MS = 15_000;
const BURST_SECONDS = 3;
const IDLE_ASKS = 20;
const LIVE_PAUSE_MS = 2000;
const WORKER = [CLI, "worker", "--config", inRepo("bench/quota.config.ts")];

export function statedQuota(options: Options): Promise<Figure[]> {
  return quota(options, { isStated: true });
}

export function learnedQuota(options: Options): Promise<Figure[]> {
  return quota(options, { isStated: false });
}

/** Batch runs of many tenants and live chats share a token quota, on two workers. */
async function quota(options: Options, { isStated }: { isStated: boolean }): Promise<Figure[]> {
  const { conversations: runs = 10_000 } = options;
  const perSecond = options.rate ?? Math.min(RATE.most, (runs * STEPS) / RATE.leastSeconds);
  const tokensPerMinute = perSecond * REQUEST_TOKENS * 60;
  const served: string[] = [];
  let servedAt = 0;
  const reply = async ({ text, step }: MockRequest): Promise<MockReply> => {
    if (text !== "live") served.push(text);
    servedAt = now();
    await delay(REPLY_MS);
    return { usage: USAGE, ...(text !== "live" && step === 0 ? { calls: [{ tool: "lookup" }] } : { text: "Done." }) };
  };
  const mock = await startMockModel(reply, { record: false });
  return withStage({}, async (stage) => {
    const env = {
      ...stage.envFor("quota"),
      ...mock.env,
      BENCH_TOKENS_PER_MINUTE: isStated ? `${tokensPerMinute}` : "",
    };
    const workers = [startNode(WORKER, env), startNode(WORKER, env)];
    try {
      await Promise.all(workers.map(whenReady));
      const client = await stage.clientFor("quota");
      const idle: number[] = [];
      // The first half warms the workers.
      while (idle.length < 2 * IDLE_ASKS)
        idle.push(await askLive(client, idle.length, Math.max(100, 2000 / perSecond)));
      const idleMs = quantile(idle.slice(IDLE_ASKS), 0.95);

      Object.assign(mock.quota, { tokensPerMinute, burstSeconds: BURST_SECONDS });
      const before = { ...mock.quotaUsed };
      const start = now();
      const processes = [...workers, devServerProcess(stage.address), process];
      const cpuSoFar = (): number => processes.reduce((sum, each) => sum + cpuMs(each), 0);
      const cpuBefore = cpuSoFar();
      const measure = () => {
        const { taken, throttled, tokens } = mock.quotaUsed;
        const minutes = (servedAt - start) / 60_000;
        const cpu = cpuSoFar() - cpuBefore;
        return {
          minutes,
          cpu,
          used: (100 * (tokens - before.tokens)) / (tokensPerMinute * minutes),
          throttled: (100 * throttled) / (taken - before.taken + throttled),
          busy: (100 * cpu) / ((now() - start) * availableParallelism()),
        };
      };
      const progress = setInterval(() => {
        const { minutes, used, throttled, busy } = measure();
        const shares = `quota ${used.toFixed(0)}% used, ${throttled.toFixed(1)}% throttled, CPU ${busy.toFixed(0)}% busy`;
        console.error(`    ${minutes.toFixed(1)} min: ${served.length} of ${runs * STEPS} steps, ${shares}`);
      }, PROGRESS_MS);
      const running = startAll(stage, runs, (START_PACE * perSecond) / STEPS).then(() =>
        untilServed(stage, served, runs),
      );
      const { live, memory } = await during(running, { client, workers }).finally(() => clearInterval(progress));
      const { minutes, cpu, used, throttled, busy } = measure();
      while (await countRuns(stage, "Running")) await delay(1000);
      const completed = await countRuns(stage, "Completed");

      const contested = served.slice(0, served.findLastIndex((tenant) => tenant !== tenantOf(0)) + 1);
      const largest = contested.filter((tenant) => tenant === tenantOf(0)).length;
      const third = Math.ceil(memory.length / 3);
      const growth = median(memory.slice(-third)) / median(memory.slice(third, -third));
      return [
        { name: `${runs} runs at ${perSecond.toFixed(1)} requests a second`, value: minutes, unit: "min" },
        { name: "Runs that failed", value: runs - completed, unit: "runs", atMost: 0 },
        { name: "Quota used", value: used, unit: "%", atLeast: 90 },
        { name: "Requests throttled", value: throttled, unit: "%", atMost: isStated ? 2 : 15 },
        { name: "A live turn when idle, p95", value: idleMs, unit: "ms" },
        {
          name: `${live.length} live turns among the runs, p95`,
          value: quantile(live, 0.95),
          unit: "ms",
          atMost: Math.round(1.5 * idleMs + 1000 / perSecond),
        },
        {
          name: "The largest tenant's share while others waited",
          value: (100 * largest) / contested.length,
          unit: "%",
        },
        { name: "CPU a run, of the workers, the server and the mock", value: cpu / runs, unit: "ms" },
        { name: "The machine's CPU that they used", value: busy, unit: "%" },
        { name: "A worker's peak memory", value: Math.max(...memory), unit: "MB" },
        { name: "Its memory in the last third, against the second", value: growth, unit: "x", atMost: 1.1 },
      ];
    } finally {
      await Promise.all(workers.map((worker) => stop(worker)));
    }
  }).finally(() => mock.close());
}

/** Every other run is the first tenant's. */
function tenantOf(index: number): string {
  return `tenant-${index % 2 === 0 ? 0 : 1 + (Math.floor(index / 2) % (TENANTS - 1))}`;
}

/** Starts the runs as schedules would, with no client that waits for each. */
async function startAll({ temporal }: Stage, runs: number, perSecond: number): Promise<void> {
  const firstAt = now();
  const start = async (index: number): Promise<unknown> => {
    await delay(Math.max(0, firstAt + (1000 * index) / perSecond - now()));
    const tenant = tenantOf(index);
    const message = { id: "run", text: tenant, actor: { id: `user-${index}`, tenant }, whenBusy: "queue" };
    return temporal.workflow.start("outlastConversation", {
      workflowId: `bench/run-${index}`,
      taskQueue: "quota",
      priority: { priorityKey: 4, fairnessKey: tenant },
      args: [{ version: 1, agent: "bench", single: true, message: { ...message, priority: "batch" } }],
    });
  };
  await pMap(Array.from({ length: runs }).keys(), start, { concurrency: 4 });
}

/** Counting workflows costs the server much, so that is done only if the model is idle, as it is after a run has failed. */
async function untilServed(stage: Stage, served: string[], runs: number): Promise<void> {
  for (let before = -1; served.length < runs * STEPS; await delay(1000)) {
    if (served.length === before && (await countRuns(stage, "Running")) === 0) return;
    before = served.length;
  }
}

async function countRuns({ temporal }: Stage, status: "Running" | "Completed"): Promise<number> {
  const query = `WorkflowId STARTS_WITH 'bench/run-' AND ExecutionStatus = '${status}'`;
  return (await temporal.workflow.count(query)).count;
}

/** Chats until the runs are served. It notes each turn's time, and the memory of the larger worker. */
async function during(
  running: Promise<void>,
  { client, workers }: { client: Client; workers: Child[] },
): Promise<{ live: number[]; memory: number[] }> {
  const live: number[] = [];
  const memory: number[] = [];
  let isOver = false;
  const chatting = (async () => {
    while (!isOver) {
      live.push(await askLive(client, live.length, LIVE_PAUSE_MS * (0.5 + Math.random())));
      memory.push(Math.max(...workers.map(residentMegabytes)));
    }
  })();
  await Promise.race([running, chatting]);
  isOver = true;
  // The last chat is left to end by itself, so that it adds nothing to the runs' time.
  chatting.catch(() => {});
  return { live, memory };
}

async function askLive(client: Client, index: number, afterMs: number): Promise<number> {
  await delay(afterMs);
  const start = now();
  await client.conversation("bench", `live-${index % 10}`).ask("live");
  return now() - start;
}
