import { fileURLToPath } from "node:url";
import { tsToMs } from "@temporalio/common";
import type { Conversation } from "outlast/client";
import { describe } from "vitest";
import { call, finished, obedient, plan, refundTool, untilRequest } from "../calls/support.ts";
import { project } from "../support/cli.ts";
import { gate, next } from "../support/events.ts";
import { type Defer, test, type World } from "../support/harness.ts";
import { type Points, startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { ENCRYPTED } from "./support.ts";
import { makeCertificates, SERVER_NAME, startTlsFront } from "./tls-front.ts";

const config = new URL("buggy-tools.config.mjs", import.meta.url);
const HEARTBEAT = "3s";
/** Past the heartbeat timeout, and past the further 5 s after which the SDK drops an attempt by itself. */
const BLOCK_MS = 9000;

async function openPoints(defer: Defer): Promise<Points> {
  const points = await startPoints();
  defer(points.close);
  return points;
}

async function startCliWorker({ mock, settings }: World, points: Points, ...flags: string[]) {
  const env = { ...mock.env, ...points.env, OUTLAST_TASK_QUEUE: settings.taskQueue };
  const worker = project({}, env).start(["worker", "--config", fileURLToPath(config), ...flags]);
  await worker.sees(/is ready/);
  return worker;
}

/** Starts a call in a conversation of its own, and holds it in the middle. */
async function begin(
  { client }: Pick<World, "client">,
  points: Points,
  tool: string,
  input: { id: string; ms?: number },
) {
  const chat = client.conversation("agent", crypto.randomUUID());
  const held = points.hold(`${input.id}:began`);
  await chat.send(plan({ tool, input }));
  return { chat, release: await held };
}

async function statusOf({ chat }: { chat: Conversation }): Promise<string> {
  await next(chat, "turn_ended");
  return (await finished(chat))[0]!.status;
}

describe.concurrent("a tool's bug harms no other call", () => {
  test("`outlast worker` lets a slow once call finish at a shutdown, unless it is given less grace", async ({
    world,
    defer,
    expect,
  }) => {
    const points = await openPoints(defer);
    const stoppedIn = async (id: string, ...flags: string[]) => {
      const opened = await world({ model: obedient });
      const worker = await startCliWorker(opened, points, ...flags);
      const paying = await begin(opened, points, "pay", { id });
      worker.child.kill("SIGTERM");
      await worker.sees(/Draining/);
      await spawnSurvivor(opened, { config, env: points.env });
      return { ...paying, handle: opened.temporal.workflow.getHandle(paying.chat.workflowId), since: Date.now() };
    };
    const [slow, hurried] = await Promise.all([stoppedIn("slow"), stoppedIn("hurried", "--shutdown-grace", "100ms")]);
    expect(await statusOf(hurried)).toBe("unknown");

    const drainedMs = async () =>
      tsToMs((await slow.handle.describe()).raw.pendingActivities![0]!.lastHeartbeatTime) - slow.since;
    await expect.poll(drainedMs, { interval: 250, timeout: 60_000 }).toBeGreaterThan(30_000);
    slow.release();
    expect(await statusOf(slow)).toBe("ok");
  });

  test("`outlast worker` logs a stray rejection, and drains after an uncaught exception", async ({
    world,
    defer,
    expect,
  }) => {
    const [opened, points] = [await world({ model: obedient }), await openPoints(defer)];
    const worker = await startCliWorker(opened, points);
    const neighbour = await begin(opened, points, "pay", { id: "a" });
    const strike = async (tool: string) => {
      const [chat, held] = [opened.newChat(), points.hold("Alice")];
      await chat.ask(plan({ tool, input: { id: "Alice" } }));
      (await held)();
      const [line] = await worker.sees(/\{.*"ERROR".*\}/);
      expect(JSON.parse(line)).toMatchObject({ activity: tool, conversation: chat.workflowId, errorType: "TypeError" });
      return line;
    };

    expect(await strike("forgets_await")).toContain("The tool forgets_await left a rejected promise unhandled");
    expect(await strike("throws_later")).toContain("The tool throws_later threw an exception");
    await worker.sees(/Draining/);
    neighbour.release();
    const { code, stderr } = await worker.finished;
    expect(code).toBe(1);
    expect(stderr).not.toContain("Alice");
    await spawnSurvivor(opened, { config, env: points.env });
    expect(await statusOf(neighbour)).toBe("ok");
  });

  test("calls outlast a blocked event loop and still hear a cancel, with TLS and encryption", async ({
    world,
    defer,
    expect,
  }) => {
    const [opened, points] = [await world({ model: obedient }), await openPoints(defer)];
    const certificates = await makeCertificates();
    const front = await startTlsFront(opened.settings.address, { ...certificates, apiKey: "a-key", defer });
    const env = {
      ...points.env,
      HEARTBEAT,
      TEMPORAL_ADDRESS: front.address,
      TEMPORAL_API_KEY: "a-key",
      TEMPORAL_TLS_SERVER_CA_CERT_DATA: certificates.ca,
      TEMPORAL_TLS_CLIENT_CERT_DATA: certificates.client.cert,
      TEMPORAL_TLS_CLIENT_KEY_DATA: certificates.client.key,
      TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
      OUTLAST_KEYS: ENCRYPTED.keys,
      OUTLAST_ENCRYPT: "true",
    };
    const worker = await spawnWorker(opened, { config, env, defer });
    const own = { client: await opened.addClient(ENCRYPTED) };
    const pay = (id: string) => begin(own, points, "pay", { id });
    const [soon, later, declined, cancelled] = await Promise.all([
      pay("soon"),
      pay("later"),
      pay("declined"),
      pay("cancelled"),
    ]);
    const blocker = await begin(own, points, "blocks", { id: "blocker", ms: BLOCK_MS });
    blocker.release();
    soon.release();

    expect(await statusOf(blocker)).toBe("ok");
    await cancelled.chat.cancel();
    await points.reached("cancelled:aborted");
    later.release();
    declined.release();
    expect(await Promise.all([soon, later, declined].map(statusOf))).toEqual(["ok", "ok", "error"]);
    expect(worker.log()).toMatch(/The tool blocks blocked the event loop for 9\.\d s/);
  });

  test("a worker that is killed while blocked leaves the mark in place", async ({ world, defer, expect }) => {
    const [opened, points] = [await world({ model: obedient }), await openPoints(defer)];
    const env = { ...points.env, HEARTBEAT };
    const worker = await spawnWorker(opened, { config, env, defer });
    const blocker = await begin(opened, points, "blocks", { id: "a", ms: 600_000 });
    blocker.release();
    const blockedAt = Date.now() / 1000;
    const lastBeat = async () => {
      const { raw } = await opened.temporal.workflow.getHandle(blocker.chat.workflowId).describe();
      return Number(raw.pendingActivities?.[0]?.lastHeartbeatTime?.seconds);
    };
    await expect.poll(lastBeat, { timeout: 20_000 }).toBeGreaterThan(blockedAt + 1);
    await worker.kill();
    await spawnSurvivor(opened, { config, env });

    expect(await statusOf(blocker)).toBe("unknown");
    expect(points.count("a:began")).toBe(1);
  });

  test("a call that Temporal gave up runs on, until its workflow is terminated or the grace ends", async ({
    world,
    defer,
    expect,
  }) => {
    const [opened, points] = [await world({ model: obedient }), await openPoints(defer)];
    const env = { ...points.env, HEARTBEAT, SHUTDOWN_GRACE: "100ms" };
    const worker = await spawnWorker(opened, { config, env, defer });
    const pay = (id: string) => begin(opened, points, "pay", { id });
    const [ends, terminated, hangs] = await Promise.all([pay("ends"), pay("terminated"), pay("hangs")]);
    worker.signal("SIGSTOP");
    await opened.temporal.workflow.getHandle(terminated.chat.workflowId).terminate();
    await spawnSurvivor(opened, { config, env });
    expect(await Promise.all([ends, hangs].map(statusOf))).toEqual(["unknown", "unknown"]);
    worker.signal("SIGCONT");

    await points.reached("terminated:aborted");
    ends.release();
    await points.reached("ends:ended");
    expect([points.count("ends:aborted"), points.count("hangs:aborted")]).toEqual([0, 0]);
    worker.signal("SIGTERM");
    await points.reached("hangs:aborted");
    expect(await worker.exited).toBe(0);
  });

  test("an approved call outlasts a worker that is slow to load its tools", async ({ start, expect }) => {
    const { tool, runs } = refundTool({ heartbeatTimeout: HEARTBEAT });
    const opened = await start({
      model: obedient,
      agent: { tools: async () => ({ refund: { ...tool, needsApproval: true } }) },
    });
    const { chat, turn, request } = await untilRequest(opened.chat, call("refund"));
    await opened.worker.shutdown();
    const loading = gate();
    await opened.addWorker({ agent: { tools: () => loading.opened.then(() => ({ refund: tool })) } });
    await chat.approve(request.id, { by: "dana" });

    const aliveMs = async () => {
      const { raw } = await opened.temporal.workflow.getHandle(chat.workflowId).describe();
      const { lastHeartbeatTime, lastStartedTime } = raw.pendingActivities?.[0] ?? {};
      return lastHeartbeatTime && lastStartedTime ? tsToMs(lastHeartbeatTime) - tsToMs(lastStartedTime) : 0;
    };
    await expect.poll(aliveMs, { interval: 250, timeout: 60_000 }).toBeGreaterThan(BLOCK_MS);
    loading.open();

    expect((await turn.answer()).calls[0]!.status).toBe("ok");
    expect(runs).toHaveLength(1);
  });
});
