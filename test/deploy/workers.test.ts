import { type Agent, defineTool, type Tool } from "outlast";
import { startDevServer } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { newKey } from "../../encryption/keys.ts";
import { slotsFor } from "../../workers/concurrency.ts";
import { brief, keys, trailOn } from "../audit/support.ts";
import { obedient, plan, play, untilRequest } from "../calls/support.ts";
import { project } from "../support/cli.ts";
import { gate, next, untilAbort } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { scheduledIn, taskFailures } from "../support/history.ts";
import { K1, K2 } from "./support.ts";

const call = (tool: string, input = {}) => ({ tool, input });
const toolWith = (own: Partial<Tool>) =>
  defineTool({ description: "A tool.", input: z.object({}), effect: "read", ...own });
const probe = async ({ healthUrl }: { healthUrl: string | undefined }, path: string) => {
  const response = await fetch(healthUrl + path);
  return `${response.status} ${((await response.json()) as any).status}`;
};

test("a worker keeps to its limits, is ready while it polls, and is alive but not ready while it drains", async ({
  world,
}) => {
  const opened = await world({ model: obedient });
  const [held, release] = [gate(), gate()];
  let [running, most] = [0, 0];
  const busy = toolWith({
    async run() {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve, 100));
      running--;
    },
  });
  const hold = toolWith({ run: () => Promise.all([held.open(), release.opened]) });
  const setup = { agent: { tools: { busy, hold } } };
  const concurrency = { activities: 2, workflowTasks: 2, cachedWorkflows: 2 };
  const worker = await opened.addWorker(setup, { concurrency, healthAddress: "127.0.0.1:0", shutdownGrace: "60s" });
  await expect.poll(() => probe(worker, "/readyz")).toBe("200 ready");
  expect(await probe(worker, "/")).toBe("404 not_found");
  const port = new URL(worker.healthUrl!).port;
  await expect(opened.addWorker({}, { healthAddress: port })).rejects.toThrow(/OUTLAST_HEALTH_ADDRESS: .*in use/);
  await expect(opened.addWorker({}, { healthAddress: "http://x" })).rejects.toThrow("must be a port");

  // Three conversations do not fit in a cache of two.
  const plays = await Promise.all([1, 2, 3].map(() => play(opened, [[call("busy"), call("busy")]])));
  expect(plays.flatMap(({ statuses }) => statuses)).toEqual(Array(6).fill("ok"));
  expect(most).toBe(2);

  await opened.chat.send(plan(call("hold")));
  await held.opened;
  const drained = worker.shutdown();
  expect([await probe(worker, "/readyz"), await probe(worker, "/healthz")]).toEqual(["503 draining", "200 alive"]);
  release.open();
  await drained;
  await expect(probe(worker, "/healthz")).rejects.toThrow("fetch failed");

  expect(slotsFor({ activities: 3 }, { OUTLAST_MAX_ACTIVITIES: "9", OUTLAST_MAX_CACHED_WORKFLOWS: "20" })).toEqual({
    maxConcurrentActivityTaskExecutions: 3,
    maxConcurrentWorkflowTaskExecutions: 20,
    maxCachedWorkflows: 20,
  });
  expect(() => slotsFor({}, { OUTLAST_MAX_ACTIVITIES: "many" })).toThrow("OUTLAST_MAX_ACTIVITIES: expected a whole");
  await expect(opened.addWorker({}, { concurrency: { cachedWorkflows: 1 } })).rejects.toThrow("from 2 to");
});

test("every worker of an idle fleet is ready, and is seen by `doctor`, whichever partition it polls", async ({
  world,
  folder,
  defer,
}) => {
  // Only a server that keeps its data has several partitions.
  const server = await startDevServer({ dataFile: `${folder}/temporal.db` });
  defer(server.stop);
  const { addWorker, settings } = await world({ settings: { address: server.address } });
  // With a poll each, at most five reach the first of the four partitions. A spare key gives each its own identity.
  const fleet = [];
  for (let n = 0; n < 7; n++) {
    const own = { keys: `${K1},${newKey(`spare${n}`)}`, encrypt: n > 0 };
    fleet.push(await addWorker({}, { ...own, concurrency: { activities: 1 }, healthAddress: 0 }));
  }
  for (const worker of fleet) await expect.poll(() => probe(worker, "/readyz")).toBe("200 ready");

  const { address: TEMPORAL_ADDRESS, taskQueue: OUTLAST_TASK_QUEUE } = settings;
  const cli = project({}, { TEMPORAL_ADDRESS, OUTLAST_TASK_QUEUE, OUTLAST_KEYS: K1, OUTLAST_ENCRYPT: "true" });
  // Ready means that it polls for activities, and `doctor` counts those that poll for workflow tasks.
  await expect
    .poll(async () => (await cli.run(["doctor"])).stdout)
    .toContain("✗ encryption: 1 of 7 workers do not encrypt");
});

test("a tool with a task queue runs only there, with its checks, approvals, marks, background, cancel and audit", async ({
  world,
  folder,
  defer,
}) => {
  const opened = await world({ model: obedient });
  const { addWorker, newChat, settings, histories } = opened;
  const taskQueue = `${settings.taskQueue}-vault`;
  const ran: string[] = [];
  const [began, finish, abandoned] = [gate(), gate(), gate()];
  const agentOn = (host: string): Partial<Agent> => {
    const note = (what: string) => () => void ran.push(`${what} on ${host}`);
    const far = (own: Partial<Tool>) => toolWith({ taskQueue, ...own });
    return {
      tools: {
        near: toolWith({ run: note("near") }),
        pay: far({ effect: "once", needsApproval: true, check: note("check"), run: note("pay") }),
        slow: far({ background: { after: "50ms" }, run: () => finish.opened.then(note("slow")) }),
        wait: far({ run: (_, { signal }) => Promise.all([began.open(), untilAbort(signal)]) }),
        lost: far({ effect: "once", run: () => new Promise(() => abandoned.open(note("lost")())) }),
        brief: far({ effect: "once", queueTimeout: "200ms", run: note("brief") }),
      },
    };
  };
  const audited = { audit: folder, keys };
  await addWorker({ agent: agentOn("main"), config: { deployGrace: "100ms" } }, audited);

  const unserved = await play(opened, [call("brief")]);
  const message = `No worker on the task queue "${taskQueue}" took the call within 200ms.`;
  expect(unserved.calls).toMatchObject([{ status: "error", error: { kind: "unavailable", message } }]);
  expect(unserved.told).toMatchObject([{ note: "The call changed nothing." }]);
  const queued = newChat();
  const waiting = await queued.send(plan(call("lost")));
  await expect.poll(async () => scheduledIn(await histories(queued)).at(-1)?.taskQueue?.name).toBe(taskQueue);
  await waiting.cancel();
  await expect(waiting.answer()).rejects.toMatchObject({
    reason: "cancelled",
    partial: { calls: [{ status: "cancelled" }] },
  });

  await expect(addWorker({ agent: agentOn("vault") }, { toolQueue: "valut" })).rejects.toThrow(`has: ${taskQueue}`);
  const unaudited = await addWorker({ agent: agentOn("unaudited") }, { toolQueue: taskQueue });
  expect((await play(opened, [call("pay")])).calls[0]?.error?.message).toMatch(/no worker with OUTLAST_AUDIT/);
  await unaudited.shutdown();
  const vault = await addWorker({ agent: agentOn("vault") }, { toolQueue: taskQueue, healthAddress: 0, ...audited });
  await expect.poll(() => probe(vault, "/readyz")).toBe("200 ready");
  const { chat, turn, request } = await untilRequest(newChat(), call("near"), call("pay"), call("slow"));
  await chat.approve(request.id, { by: "ann" });
  expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok", "running"]);
  finish.open();
  await next(chat, "call_finished", ({ tool, status }) => tool === "slow" && status === "ok");
  const trail = await trailOn(folder, defer);
  await expect
    .poll(async () => (await trail.list({ conversation: chat.workflowId })).map(brief).sort())
    .toEqual([
      ...["background slow running", "call near ok", "call pay ok by ann", "call slow ok"],
      ...["decision pay approved by ann", "intent pay by ann"],
    ]);

  const cancelled = await newChat().send(plan(call("wait")));
  await began.opened;
  await cancelled.cancel();
  await expect(cancelled.answer()).rejects.toMatchObject({ reason: "cancelled" });

  const lost = play(opened, [call("lost")]);
  await abandoned.opened;
  await vault.shutdown();
  expect((await lost).statuses).toEqual(["unknown"]);
  const onVault = ["check", "check", "pay", "slow", "lost"].map((what) => `${what} on vault`);
  expect(ran).toEqual(["near on main", ...onVault]);
});

test("a rolling deploy of new instructions, tools and a new key fails no turn, and repeats no effect", async ({
  world,
}) => {
  const opened = await world({ model: obedient });
  const effects: string[] = [];
  const lookup = (input: z.ZodType) => toolWith({ input, retry: { attempts: 1 }, run: () => "Found." });
  const book = (version: string) =>
    toolWith({ effect: "once", run: (_, { idempotencyKey }) => void effects.push(`${idempotencyKey} ${version}`) });
  const old = { instructions: "Old.", tools: { lookup: lookup(z.object({})), book: book("old") } };
  const fresh = {
    instructions: "New.",
    tools: {
      lookup: lookup(z.object({ limit: z.number().optional() })),
      book: book("new"),
      more: toolWith({ run() {} }),
    },
  };
  const deploy = async (agent: Partial<Agent>, own: string) => {
    const setup = { agent, config: { deployGrace: "500ms" } } as const;
    const worker = await opened.addWorker(setup, { keys: own, encrypt: true, healthAddress: 0, shutdownGrace: "30s" });
    await expect.poll(() => probe(worker, "/readyz")).toBe("200 ready");
    return worker;
  };
  const olds = [await deploy(old, `${K1},${K2}`), await deploy(old, `${K1},${K2}`)];
  const client = await opened.addClient({ keys: `${K1},${K2}`, encrypt: true });
  const chats = [1, 2].map(() => client.conversationOf(opened.newChat().workflowId));

  let isDeployed = false;
  const statuses: string[] = [];
  const talking = chats.map(async (chat) => {
    for (;;) {
      const isLast = isDeployed;
      const { calls } = await chat.ask(plan([call("lookup"), call("book")]));
      statuses.push(...calls.map(({ tool, status }) => `${tool} ${status}`));
      if (isLast) return calls.map(({ status }) => status);
    }
  });
  const someMore = (count = effects.length + 1) =>
    expect.poll(() => effects.length, { interval: 10 }).toBeGreaterThan(count);
  await someMore();
  for (const worker of olds) {
    await deploy(fresh, `${K2},${K1}`);
    await someMore();
    await worker.shutdown();
  }
  isDeployed = true;
  await Promise.all(talking);

  expect(statuses.filter((status) => status.startsWith("book"))).toEqual(effects.map(() => "book ok"));
  expect(new Set(effects.map((effect) => effect.split(" ")[0])).size).toBe(effects.length);
  expect([effects[0], effects.at(-1)]).toEqual([expect.stringMatching(/old$/), expect.stringMatching(/new$/)]);
  // A turn that outlives the last old worker is told that its tool has changed, and the next turn has the new one.
  expect(statuses.filter((status) => status.startsWith("lookup"))).toHaveLength(effects.length);
  expect(await Promise.all(talking)).toEqual(chats.map(() => ["ok", "ok"]));
  for (const chat of chats) expect(taskFailures(await opened.histories(chat))).toEqual([]);
});
