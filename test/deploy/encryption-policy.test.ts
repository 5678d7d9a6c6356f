import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { attachment, defineConfig } from "outlast";
import { KeyError } from "outlast/client";
import { expect } from "vitest";
import { serveGateway } from "../gateway/support.ts";
import { MORNING, removeSchedulesAfter } from "../schedules/support.ts";
import { project } from "../support/cli.ts";
import { ofType } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { ENCRYPTED, K1, K2, NOT_K1 } from "./support.ts";

const FILE = attachment({ mediaType: "text/plain", data: Buffer.from("A secret.") });
const CLEAR = { keys: K1 };

const cliOf = ({ settings }: World, env: Record<string, string>) =>
  project({}, { TEMPORAL_ADDRESS: settings.address, OUTLAST_TASK_QUEUE: settings.taskQueue, ...env });
const recordOf = ({ temporal, settings }: World) =>
  temporal.workflow.getHandle(`outlast:encryption/${settings.taskQueue}`);
const blobsIn = (folder: string) =>
  readdirSync(folder, { recursive: true }).filter((name) => /\.blob$/.test(`${name}`));

test.concurrent.for([
  ["the workers encrypt, and the client has the key", ENCRYPTED, CLEAR, "Set OUTLAST_ENCRYPT=true"],
  ["the workers encrypt, and the client has no keys", ENCRYPTED, {}, 'lacks the key "k1"'],
  ["the client encrypts, and the workers have the key", CLEAR, ENCRYPTED, "would reply in clear text"],
] as const)("nothing is written when %s", async ([, workers, own, advice], { world, folder, defer, expect }) => {
  const opened = await world({ settings: { storage: folder } });
  const { addWorker, addClient, histories, temporal, settings } = opened;
  removeSchedulesAfter(opened, defer);
  const { workflowId } = opened.chat;
  const worker = await addWorker({}, workers);
  await (await addClient(workers)).conversationOf(workflowId).ask("One", { messageId: "m1" });
  await worker.shutdown();
  const before = await histories();

  const client = await addClient(own);
  const chat = client.conversationOf(workflowId);
  const config = defineConfig({ agents: { agent: { model: opened.model() } }, schedules: { morning: MORNING } });
  const [by, id] = [{ by: "ann" }, randomUUID()];
  for (const write of [
    () => chat.send("Two"),
    () => chat.send("Two", { attachments: [FILE] }),
    () => client.run("agent", "New", { id }),
    () => chat.turn("m1").cancel(),
    () => chat.end(),
    () => chat.approve("req_1", by),
    () => chat.deny("req_1", by),
    () => chat.resolve("req_1", "A secret."),
    () => chat.settle("req_1", { ...by, happened: true }),
    () => client.schedules.set("mine", MORNING),
    () => client.schedules.sync(config),
  ]) {
    const error = await write().catch((thrown) => thrown);
    expect([error instanceof KeyError, error.message], `${write}`).toEqual([true, expect.stringContaining(advice)]);
  }
  const web = await serveGateway(defer, { client });
  const { status } = await web.post(`/agents/agent/conversations/${id}/messages`, { text: "Two" });
  expect([status, web.errors]).toEqual([500, [expect.any(KeyError)]]);

  expect(await histories()).toEqual(before);
  await expect(temporal.workflow.getHandle(`agent/${id}`).describe()).rejects.toThrow("not found");
  await expect(temporal.schedule.getHandle(`outlast/${settings.taskQueue}/mine`).describe()).rejects.toMatchObject({
    name: "ScheduleNotFoundError",
  });
  expect(blobsIn(folder)).toEqual([]);
});

test.concurrent.for(["has a record", "was encrypted before records were kept"])(
  "a lone worker with the wrong settings is refused, and the right one starts, on a task queue that %s",
  async (kind, { world, expect }) => {
    const opened = await world();
    const { addWorker, addClient, temporal } = opened;
    const first = await addWorker({}, ENCRYPTED);
    const client = await addClient(ENCRYPTED);
    const chat = client.conversationOf(opened.chat.workflowId);
    await chat.ask("One");
    await first.shutdown();
    if (kind !== "has a record") {
      const workflowExecution = { workflowId: recordOf(opened).workflowId };
      await temporal.workflowService.deleteWorkflowExecution({ namespace: "default", workflowExecution });
      await expect.poll(() => recordOf(opened).describe().catch(String), { timeout: 30_000 }).toContain("not found");
      await expect.poll(() => client.list()).toMatchObject([{ turns: 1 }]);
      await expect((await addClient(CLEAR)).conversationOf(chat.workflowId).send("Two")).rejects.toThrow(KeyError);
    }

    for (const [own, advice] of [
      [{ keys: NOT_K1, encrypt: true }, 'has another key under the id "k1"'],
      [{ keys: K2, encrypt: true }, 'lacks the key "k1"'],
      [{}, 'lacks the key "k1"'],
      [CLEAR, "Set OUTLAST_ENCRYPT=true"],
    ] as const) {
      await expect(addWorker({}, own)).rejects.toThrow(advice);
    }
    await addWorker({}, ENCRYPTED);
    expect((await chat.ask("Two")).text).toBe("Done.");
    expect((await recordOf(opened).describe()).status.name).toBe("RUNNING");
  },
);

test.concurrent("a worker and a client that were running when encryption came on write no more clear text", async ({
  world,
  expect,
}) => {
  const { addWorker, addClient, histories, newChat, chat } = await world();
  await addWorker({}, CLEAR);
  const early = await addClient(CLEAR);
  await early.conversationOf(chat.workflowId).ask("One");
  await (await addWorker({}, ENCRYPTED)).shutdown();
  await expect(early.conversationOf(chat.workflowId).send("Two")).rejects.toThrow("Set OUTLAST_ENCRYPT=true");

  const fresh = (await addClient({ ...ENCRYPTED, timeout: "3s" })).conversationOf(newChat().workflowId);
  await fresh.send("Three");
  await expect.poll(async () => taskFailures(await histories(fresh)).join()).toContain("would write in clear text");
  expect((await histories(fresh))[0]!.events!.filter((event) => event.workflowTaskCompletedEventAttributes)).toEqual(
    [],
  );
});

test.concurrent("encryption goes on and off again in a running system, which refuses no message", async ({
  world,
  expect,
}) => {
  const opened = await world();
  const { addWorker, addClient } = opened;
  const [clear, sealing] = [await addClient(CLEAR), await addClient(ENCRYPTED)];
  const say = (client: typeof clear) => client.conversationOf(opened.chat.workflowId).ask("Hello");
  const old = await addWorker({}, CLEAR);
  await say(clear);

  const { stdout } = await cliOf(opened, { OUTLAST_KEYS: K1 }).run(["encryption", "optional"]);
  expect(stdout).toContain("Encryption is optional.");
  await say(sealing);
  const next = await addWorker({}, ENCRYPTED);
  await say(clear);
  await old.shutdown();
  expect(await clear.encryption.set("on")).toEqual({ mode: "on", key: "k1", keys: ["k1"] });
  await expect(say(clear)).rejects.toThrow(KeyError);
  await expect(opened.client.encryption.set("off")).rejects.toThrow('lacks the key "k1"');

  await clear.encryption.set("optional");
  await addWorker({}, CLEAR);
  await say(sealing);
  await next.shutdown();
  await clear.encryption.set("off");
  await expect(say(sealing)).rejects.toThrow(KeyError);
  await expect(addWorker({}, ENCRYPTED)).rejects.toThrow("outlast encryption optional");
  await say(clear);
  expect(ofType(await clear.conversationOf(opened.chat.workflowId).transcript(), "turn_started")).toHaveLength(5);
});

test.concurrent("a schedule that comes before any worker sets the key, and a reset gets past a lost one", async ({
  world,
  defer,
  expect,
}) => {
  const opened = await world();
  const { addWorker, addClient } = opened;
  const first = await addClient(ENCRYPTED);
  await first.schedules.set("mine", MORNING);
  defer(() => first.schedules.remove("mine"));
  await expect(addWorker({}, CLEAR)).rejects.toThrow("Set OUTLAST_ENCRYPT=true");

  const own = { keys: K2, encrypt: true };
  await expect(addWorker({}, own)).rejects.toThrow("outlast encryption reset");
  await expect(opened.client.encryption.reset()).rejects.toThrow("no key to encrypt with");
  const client = await addClient(own);
  expect(await client.encryption.reset()).toEqual({ mode: "on", key: "k2", keys: ["k2"] });
  await addWorker({}, own);
  expect((await client.run("agent", "Hello")).text).toBe("Done.");
});

test("a task queue that was never encrypted has no record", async ({ start }) => {
  const opened = await start();
  await opened.chat.ask("Hello");
  expect(await opened.client.encryption.status()).toEqual({ mode: "off", key: undefined, keys: [] });
  await expect(recordOf(opened).describe()).rejects.toThrow("not found");
});
