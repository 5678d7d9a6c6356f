import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import fc from "fast-check";
import { attachment, defineConfig, defineTool } from "outlast";
import { KeyError } from "outlast/client";
import { compareVariants } from "outlast/testing";
import { createWorker } from "outlast/worker";
import { expect } from "vitest";
import { z } from "zod";
import { SIZES } from "../../core/base/sizes.ts";
import { Cipher } from "../../encryption/cipher.ts";
import { keyringIn, keyringOf, withKeyring } from "../../encryption/keyring.ts";
import { Keys, newKey } from "../../encryption/keys.ts";
import { openStores } from "../../stores/index.ts";
import { obedient, plan } from "../calls/support.ts";
import { serveGateway } from "../gateway/support.ts";
import { MORNING, removeSchedulesAfter } from "../schedules/support.ts";
import { ofType } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { joinedStores } from "../support/stores.ts";
import { ENCRYPTED, K1, K2, NOT_K1 } from "./support.ts";

const cipherOf = (keys: string, purpose: "payload" | "blob" = "payload") =>
  new Cipher(purpose, { keys: new Keys(keys), encrypt: true, who: "client" });

test("sealed bytes open under any listed key, and not once a byte, the binding or the purpose differs", () => {
  const [old, rotated, other] = [cipherOf(K1), cipherOf(`${K2},${K1}`), cipherOf(K1, "blob")];
  const property = fc.property(fc.uint8Array({ maxLength: 200 }), fc.nat(), (plain, place) => {
    const sealed = old.seal(plain, "here");
    expect(new Uint8Array(rotated.open(sealed, "here"))).toEqual(plain);
    expect(old.seal(plain, "here")).not.toEqual(sealed);
    expect(() => old.open(sealed, "there")).toThrow(/cannot open/);
    expect(() => other.open(sealed, "here")).toThrow(/cannot open/);
    expect(() => old.open(sealed.subarray(0, place % sealed.length), "here")).toThrow(/cannot open|format/);
    sealed[place % sealed.length]! ^= 1;
    expect(() => old.open(sealed, "here")).toThrow(/cannot open|format/);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
  expect(() => old.open(rotated.seal(Buffer.from("new")))).toThrow('key "k2". Add that key to its OUTLAST_KEYS.');
  expect(() => old.open(old.seal(Buffer.from("x")).fill(2, 2, 3))).toThrow("Upgrade Outlast");
});

test("a worker's identity stays short however many keys it has", () => {
  const many = keyringOf(new Keys(Array.from({ length: 30 }, (_, n) => newKey(`key-${n}`)).join()), true);
  const identity = withKeyring("1@host", many);
  expect(identity.length).toBeLessThan(125);
  expect(keyringIn(identity).encrypts).toBe(many.encrypts);
});

test("equal content is stored once, an offloaded payload too, under a name that differs between conversations", async ({
  folder,
}) => {
  const { blobs, dataConverter } = await joinedStores({ namespace: "default", storage: folder, ...ENCRYPTED });
  const content = Buffer.from("same");
  const names = await Promise.all(["a/1", "a/1", "a/2"].map((owner) => blobs!.put(owner, content)));
  expect([names[0] === names[1], names[0] === names[2]]).toEqual([true, false]);

  const payload = { metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from('"large"') };
  const sealed = await dataConverter.payloadCodecs![0]!.encode([payload, payload]);
  const context = { limiter: { permit: (_: unknown, work: any) => work() }, target: { kind: "workflow", id: "a/3" } };
  const [one, other] = await dataConverter.externalStorage!.drivers[0]!.store(context as never, sealed);
  expect(one).toEqual(other);
  expect(readdirSync(folder, { recursive: true }).filter((name) => String(name).endsWith(".blob"))).toHaveLength(3);

  // A file from before encryption may start with the very bytes that mark a sealed one.
  const lookalike = cipherOf(K2).seal(content);
  const name = await (await openStores({ namespace: "default", storage: folder })).blobs!.put("a/1", lookalike);
  expect(await blobs!.get("a/1", name)).toEqual(lookalike);
});

test("a conversation, its files and a schedule go on as encryption is turned on and the key is changed", async ({
  world,
  folder,
  defer,
}) => {
  const opened = await world({ settings: { storage: folder } });
  const {
    mock,
    addWorker,
    addClient,
    histories,
    chat: { workflowId },
  } = opened;
  removeSchedulesAfter(opened, defer);
  const config = defineConfig({ agents: { agent: { model: opened.model() } }, schedules: { morning: MORNING } });
  const stages = [{ keys: K1 }, { keys: `${K1},${K2}`, encrypt: true }, { keys: `${K2},${K1}`, encrypt: true }];
  const synced = [];
  for (const [index, own] of stages.entries()) {
    const [worker, client] = [await addWorker({}, own), await addClient(own)];
    const file = attachment({ mediaType: "text/plain", name: `file ${index}`, data: Buffer.from(`content ${index}`) });
    // The largest message there is must fit once it is encrypted.
    const text = index === 1 ? "x".repeat(SIZES.text - 2) : `Message ${index}`;
    await client.conversationOf(workflowId).ask(text, { attachments: [file] });
    synced.push(...(await client.schedules.sync(config)), ...(await client.schedules.sync(config)));
    await worker.shutdown();
  }
  const files = mock.requests.at(-1)!.messages.flatMap((message) => message.files);
  expect(files.map(({ bytes }) => Buffer.from(bytes).toString())).toEqual(["content 0", "content 1", "content 2"]);
  expect(taskFailures(await histories())).toEqual([]);
  expect(synced.map(({ action, changed }) => [action, ...changed].join(" "))).toEqual([
    "create",
    "keep",
    "update encryption",
    "keep",
    "update encryption",
    "keep",
  ]);
  const withoutOld = await addClient({ keys: K2, encrypt: true });
  await expect.poll(() => withoutOld.schedules.list()).toMatchObject([{ message: MORNING.message }]);
});

test("a client or a worker with a missing or wrong key is stopped, and the conversation goes on", async ({
  world,
  defer,
}) => {
  const opened = await world();
  const {
    addWorker,
    addClient,
    histories,
    temporal,
    chat: { workflowId },
  } = opened;
  const early = await addClient({ ...ENCRYPTED, timeout: "1s" });
  await expect(early.conversationOf(workflowId).send("Anyone?")).rejects.toThrow("No worker is polling");
  await expect(temporal.workflow.getHandle(workflowId).describe()).rejects.toThrow("not found");
  await addWorker({}, ENCRYPTED);
  const chat = (await addClient(ENCRYPTED)).conversationOf(workflowId);
  await chat.ask("One");

  const config = defineConfig({ agents: { agent: { model: opened.model() } }, schedules: { morning: MORNING } });
  removeSchedulesAfter(opened, defer);
  const mistakes = [
    [{}, /workers on the task queue .* encrypt, and this client's OUTLAST_KEYS lacks the key "k1"/],
    [{ keys: NOT_K1, encrypt: true }, /has another key under the id "k1"/],
    [
      { keys: `${K2},${K1}`, encrypt: true },
      /This client encrypts, and OUTLAST_KEYS of the workers .* lacks the key "k2"/,
    ],
  ] as const;
  await Promise.all(
    mistakes.map(async ([own, message]) => {
      const client = await addClient(own);
      const wrong = client.conversationOf(workflowId);
      const tries = [
        wrong.send("Two"),
        wrong.end(),
        wrong.transcript(),
        client.run("agent", "New"),
        client.schedules.sync(config),
      ];
      for (const error of await Promise.all(tries.map((each) => each.catch((thrown) => thrown)))) {
        expect(error).toBeInstanceOf(KeyError);
        expect(error.message).toMatch(message);
      }
    }),
  );
  await expect(addWorker()).rejects.toThrow(`this worker's OUTLAST_KEYS lacks the key "k1"`);
  await expect(addWorker({}, { keys: NOT_K1, encrypt: true })).rejects.toThrow('another key under the id "k1"');
  await expect(addClient({ encrypt: true })).rejects.toThrow("OUTLAST_KEYS has no key to encrypt with");

  await chat.ask("Three");
  expect(ofType(await chat.transcript(), "turn_started")).toHaveLength(2);
  expect(taskFailures(await histories())).toEqual([]);
});

test("a conversation under a key that is gone leaves the others in the list", async ({ world, defer }) => {
  const { addWorker, addClient } = await world();
  const both = { keys: `${K2},${K1}`, encrypt: true };
  const old = await addWorker({}, { ...both, keys: `${K1},${K2}` });
  const before = await serveGateway(defer, { client: await addClient(both) });
  const say = async (id: string) => {
    const { body } = await before.post(`/agents/agent/conversations/${id}/messages`, { text: `Hello, ${id}.` });
    await (await before.follow(`/agents/agent/conversations/${id}/events`)).until("turn_ended");
    return body.workflowId;
  };
  const lost = await say(randomUUID());
  await old.shutdown();
  await addWorker({}, both);
  const kept = await say(randomUUID());

  const client = await addClient({ keys: K2, encrypt: true });
  await expect
    .poll(() => client.list({ agent: "agent" }))
    .toMatchObject([
      { workflowId: kept, turns: 1 },
      { workflowId: lost, open: true, unreadable: expect.stringContaining('key "k1". Add that key') },
    ]);
  await expect(compareVariants(client, "agent")).rejects.toThrow(`${lost}: The client cannot open`);
  const unreadable: unknown[] = [];
  const onUnreadable = (each: unknown) => void unreadable.push(each);
  expect(await client.list({ actor: "local", onUnreadable })).toMatchObject([{ workflowId: kept }]);
  expect(await client.list({ tenant: "acme", onUnreadable })).toEqual([]);
  expect(await client.requests({ onUnreadable })).toEqual([]);
  expect(unreadable).toEqual(Array(3).fill({ workflowId: lost, reason: expect.stringContaining('key "k1"') }));
  const [[warning]] = await Promise.all([once(process, "warning"), client.requests()]);
  expect(warning).toMatchObject({ code: "OUTLAST_UNREADABLE", message: expect.stringContaining(lost) });
  const after = await serveGateway(defer, { client });
  expect((await after.get("/conversations")).body.conversations).toMatchObject([
    { workflowId: kept, title: expect.stringContaining("Hello") },
    { workflowId: lost, title: "" },
  ]);
  expect((await after.get("/requests")).body).toEqual({ requests: [], incomplete: true });
  expect(after.errors).toEqual([expect.any(KeyError)]);
});

test("a worker that got in without the key damages nothing: a `once` call waits for one that has it", async ({
  world,
}) => {
  const {
    addWorker,
    addClient,
    histories,
    settings,
    chat: { workflowId },
  } = await world({ model: obedient });
  const toolQueue = `${settings.taskQueue}-pay`;
  let paid = 0;
  const pay = defineTool({
    description: "Pay.",
    input: z.object({}),
    effect: "once",
    taskQueue: toolQueue,
    run: () => ++paid,
  });
  const setup = { agent: { tools: { pay } } };
  // It starts first, so nothing tells it that its key is wrong.
  const wrong = { keys: NOT_K1, encrypt: true };
  const stray = await addWorker(setup, { ...wrong, toolQueue });
  await addWorker(setup, ENCRYPTED);
  const turn = await (await addClient(ENCRYPTED)).conversationOf(workflowId).send(plan({ tool: "pay", input: {} }));
  const failures = async () =>
    (await histories())[0]!.events!.flatMap((event) => event.activityTaskFailedEventAttributes?.failure?.message ?? []);
  await expect
    .poll(failures)
    .toContainEqual(expect.stringContaining('The worker cannot open what is encrypted with the key "k1"'));

  await stray.shutdown();
  await addWorker(setup, { ...ENCRYPTED, toolQueue });
  expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
  expect(paid).toBe(1);
});

test("a conversation that only a worker without its key can serve waits unharmed, a signal included", async ({
  world,
  defer,
}) => {
  const {
    addWorker,
    addClient,
    histories,
    settings,
    model,
    chat: { workflowId },
  } = await world();
  // It is made before any other polls, and so is let in.
  const keyless = await createWorker({ ...settings, config: { agents: { agent: { model: model() } } } });
  defer(keyless.shutdown);
  const first = await addWorker({}, ENCRYPTED);
  const chat = (await addClient(ENCRYPTED)).conversationOf(workflowId);
  const turn = await chat.send("One");
  await turn.answer();
  await first.shutdown();
  const before = taskFailures(await histories()).length;
  void keyless.run();
  await turn.cancel();
  await expect
    .poll(async () =>
      taskFailures(await histories())
        .slice(before)
        .join(),
    )
    .toContain('key "k1". Add that key');

  await Promise.all([keyless.shutdown(), addWorker({}, ENCRYPTED)]);
  await chat.ask("Two");
  expect(ofType(await chat.transcript(), "turn_started")).toHaveLength(2);
});
