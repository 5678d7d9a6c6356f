import {
  type Agent,
  type Config,
  defineConfig,
  defineTool,
  type ResultContext,
  RetryableError,
  type RunResult,
  type Schedule,
} from "outlast";
import type { MockRequest } from "outlast/testing";
import { vi } from "vitest";
import { z } from "zod";
import { gate } from "../support/events.ts";
import type { Defer, World } from "../support/harness.ts";

/** It comes round once in 28 years, so only a trigger starts a run. */
export const RARELY = "0 7 29 2 +MON";
export const MORNING = { agent: "agent", cron: RARELY, message: "Write the digest." };

/** The shared server outlives a test, and would go on starting its runs. */
export function removeSchedulesAfter({ client, settings, temporal }: World, defer: Defer, names = ["morning"]) {
  defer(async () => {
    const listed = (await client.schedules.list().catch(() => [])).map(({ name }) => name);
    for (const name of new Set([...names, ...listed])) {
      const handle = temporal.schedule.getHandle(`outlast/${settings.taskQueue}/${name}`);
      await handle.delete().catch(() => {});
    }
  });
}

/** A synced schedule "morning" and a worker that records what it delivers. */
export async function morningOn(
  world: World,
  defer: Defer,
  setup: { schedule?: Partial<Schedule>; agent?: Partial<Agent>; config?: Partial<Config> } = {},
) {
  const delivered: (RunResult & Omit<ResultContext, "signal">)[] = [];
  const onResult: Schedule["onResult"] = (result, { signal: _, ...context }) =>
    delivered.push({ ...result, ...context });
  const configWith = (schedule = {}) =>
    defineConfig({
      ...setup.config,
      agents: { agent: { model: world.model(), ...setup.agent } },
      schedules: { morning: { ...MORNING, onResult, ...setup.schedule, ...schedule } },
    });
  const config = configWith();
  removeSchedulesAfter(world, defer);
  const [worker] = await Promise.all([world.addWorker({ config }), world.client.schedules.sync(config)]);
  return { delivered, worker, configWith, run: () => runToEnd(world) };
}

/** A run whose call to `publish` is settled during `onResult`. Its undo works at the second attempt, after `onResult`. */
export async function settleWhileDelivering(world: World, defer: Defer) {
  const [delivering, undoing, undone] = [gate(), gate(), [] as number[]];
  const publish = defineTool({
    description: "Publish.",
    input: z.object({}),
    effect: "once",
    run: () => Promise.reject(new Error("The line broke.")),
    undo(_input, _result, { attempt }) {
      undoing.open();
      if (attempt === 1) throw new RetryableError("Busy.");
      undone.push(attempt);
    },
  });
  const onResult = () => Promise.resolve(delivering.open()).then(() => undoing.opened);
  await morningOn(world, defer, { agent: { tools: { publish } }, schedule: { onResult } });
  const { workflowId } = await world.client.schedules.trigger("morning");
  const chat = world.client.conversationOf(workflowId);
  await delivering.opened;
  const request = await vi.waitUntil(async () => (await chat.unsettled())[0], { timeout: 30_000, interval: 200 });
  await chat.settle(request.id, { by: "ann", happened: true });
  return { workflowId, undone };
}

/** Triggers a run, and waits for its workflow to close. */
export async function runToEnd(world: World, name = "morning") {
  const run = await world.client.schedules.trigger(name);
  return { ...run, ...(await endOf(world, run.workflowId)) };
}

export async function endOf({ temporal }: World, workflowId: string) {
  const handle = temporal.workflow.getHandle(workflowId);
  const failure = await handle.result().then(
    () => undefined,
    (error) => error.cause ?? error,
  );
  return { status: (await handle.describe()).status.name, failure };
}

export function briefingIn(request: MockRequest | undefined): string {
  return request?.messages[0]?.texts.find((text) => text.startsWith("[The schedule")) ?? "";
}

/** The earlier runs that a request told the model of. */
export function memoryIn(request: MockRequest | undefined): { for: string; answer?: string; failed?: string }[] {
  const text = request?.messages[0]?.texts.find((each) => each.startsWith("[Its earlier runs"));
  return JSON.parse(/as JSON: (.*)\]$/s.exec(text ?? "")?.[1] ?? "[]");
}
