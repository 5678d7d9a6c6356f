import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { attachment, defineTool } from "outlast";
import { startDevServer } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { newKey } from "../../encryption/keys.ts";
import { next, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { joinedStores } from "../support/stores.ts";

const contract = attachment({ data: Buffer.from("No refunds."), mediaType: "text/plain", name: "contract" });
const filesIn = (request: any) => request.messages.flatMap(({ files }: any) => files).length;
const noInput = { description: "A tool.", input: z.object({}), effect: "read" } as const;
const callsAll =
  (...tools: string[]) =>
  ({ step }: { step: number }) =>
    step ? "Done." : { calls: tools.map((tool) => ({ tool, input: {} })) };

test.for([
  { what: "is missing", leave: async (_: string) => {} },
  { what: "is an empty mount point", leave: (storage: string) => mkdir(storage) },
])(
  "a turn waits while the storage folder $what, and no process makes a new one",
  async ({ leave }, { start, folder }) => {
    const storage = join(folder, "store");
    const { chat, mock, worker, addWorker, addClient } = await start({ settings: { storage } });
    await chat.ask("Read this.", { attachments: [contract] });
    await rename(storage, `${storage}-away`);
    await leave(storage);

    await worker.shutdown();
    await addWorker();
    const late = (await addClient()).conversationOf(chat.workflowId);
    for (const each of [chat, late]) {
      await expect(each.send("And this.", { attachments: [contract] })).rejects.toMatchObject({
        name: "UnavailableError",
        message: expect.stringMatching(/OUTLAST_STORAGE.*not there. Mount or restore it/),
      });
    }
    const turn = await late.send("Refund me.");
    expect(await next(turn, "model_retrying")).toMatchObject({
      attempt: 1,
      error: expect.stringContaining("not there"),
    });
    expect(mock.requests).toHaveLength(1);
    expect(existsSync(storage) ? await readdir(storage) : []).toEqual([]);

    await rm(storage, { recursive: true, force: true });
    await rename(`${storage}-away`, storage);
    await turn.answer();
    expect(mock.requests.map(filesIn)).toEqual([1, 1]);
  },
);

test("a turn whose file the store lacks fails, can be retried, and does not fail the next", async ({
  start,
  folder,
}) => {
  const { addClient, newChat, mock, worker, addWorker } = await start({ settings: { storage: join(folder, "wrong") } });
  const storage = join(folder, "right");
  const client = await addClient({ storage });
  const [retried, continued] = [newChat(), newChat()].map(({ workflowId }) => client.conversationOf(workflowId));
  for (const chat of [retried!, continued!]) {
    const error = await turnError(chat.ask("Refund me.", { messageId: "m1", attachments: [contract] }));
    expect(error).toMatchObject({
      reason: "missing_file",
      message: expect.stringMatching(/"contract".*OUTLAST_STORAGE/),
    });
  }
  expect((await turnError((await retried!.turn("m1").retry()).answer())).reason).toBe("missing_file");
  expect(mock.requests).toEqual([]);

  await continued!.ask("Never mind.");
  expect(mock.requests[0]!.messages[0]!.texts.join()).toContain("no longer available");
  await worker.shutdown();
  await addWorker({}, { storage });
  await (await retried!.turn("m1").retry()).answer();
  expect(filesIn(mock.requests[1])).toBe(1);
});

test("a large result waits out a short outage of storage", async ({ start, folder }) => {
  const storage = join(folder, "store");
  const whole = "x".repeat(100_000);
  const dump = defineTool({
    ...noInput,
    async run() {
      await rename(storage, `${storage}-away`);
      setTimeout(() => rename(`${storage}-away`, storage), 100);
      return whole;
    },
  });
  const { chat } = await start({ settings: { storage }, agent: { tools: { dump } }, model: callsAll("dump") });
  expect(await chat.result((await chat.ask("Go")).calls[0]!.id)).toBe(whole);
});

test.for([
  { encrypt: false, said: "OUTLAST_STORAGE" },
  { encrypt: true, said: "Encoded failure" },
])(
  "an answer is waited for while the worker cannot read its run from storage (encrypt: $encrypt)",
  async ({ encrypt, said }, { start, folder }) => {
    const storage = join(folder, "store");
    const dump = defineTool({ ...noInput, maxResultBytes: 310_000, run: () => "x".repeat(300_000) });
    const setup = {
      agent: { tools: { dump } },
      modelOptions: { contextWindow: 2_000_000 },
      config: { idleRollover: "1h", rolloverEvents: 40 },
    } as const;
    const { chat, worker, addWorker, addClient } = await start({
      ...setup,
      settings: { storage, encrypt, keys: newKey("k") },
      model: callsAll("dump"),
    });
    for (let n = 0; n < 7; n++) await chat.ask("Go", { messageId: `m${n}` });
    await worker.shutdown();
    await rename(storage, `${storage}-away`);
    await addWorker(setup);

    const failures: string[] = [];
    const query = (input, next) =>
      next(input).catch(async (error) => {
        if (failures.push(error.message) === 1) await rename(`${storage}-away`, storage);
        throw error;
      });
    const reader = await addClient({ interceptors: { workflow: [{ query }] } });
    expect((await reader.conversationOf(chat.workflowId).turn("m6").answer()).text).toBe("Done.");
    expect(failures[0]).toContain(said);
  },
);

test("result() gives a result only if it is whole", async ({ start }) => {
  const quoting = { text: "[3 items left out]", note: "The result was cut." };
  const tools = {
    cut: defineTool({ ...noInput, run: () => "x".repeat(100_000) }),
    summed: defineTool({ ...noInput, run: () => "x".repeat(1_000_000), toModel: () => "Long." }),
    quoting: defineTool({ ...noInput, run: () => quoting, toModel: () => "Short." }),
  };
  const { chat } = await start({ agent: { tools }, model: callsAll(...Object.keys(tools)) });
  const [cut, summed, whole] = (await chat.ask("Go")).calls.map(
    ({ id }) =>
      () =>
        chat.result(id),
  );
  for (const read of [cut!, summed!])
    await expect(read()).rejects.toMatchObject({ code: "not_found", message: expect.stringContaining("cut copy") });
  expect(await whole!()).toEqual(quoting);
});

test("prune leaves the blobs that another cluster uses, under the same id too", async ({
  start,
  world,
  folder,
  defer,
}) => {
  const server = await startDevServer();
  defer(server.stop);
  const theirs = await start({ settings: { storage: folder } });
  const [only, shared] = [theirs.newChat(), theirs.newChat()];
  for (const chat of [only, shared]) await chat.ask("Read this.", { attachments: [contract] });

  const ours = await world({ settings: { storage: folder, address: server.address } });
  const own = ours.newChat();
  const { blobs } = await joinedStores({ namespace: "default", storage: folder }, server.address);
  for (const { workflowId } of [own, shared]) await blobs!.put(workflowId, contract.data);

  expect(await ours.client.prune({ olderThan: "0s" })).toMatchObject({ conversations: [own.workflowId], unmarked: [] });
  for (const chat of [only, shared]) expect((await chat.export()).missingBlobs).toEqual([]);
});
