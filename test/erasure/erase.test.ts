import { randomUUID } from "node:crypto";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { attachment, defineTool } from "outlast";
import { openAudit } from "outlast/client";
import type { ExpectStatic } from "vitest";
import { z } from "zod";
import { at, newId, serveGateway } from "../gateway/support.ts";
import { projectOf } from "../support/cli.ts";
import { gate, next } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { echoing, foldersIn, KEYS, runsHolding, toolsOf } from "./support.ts";

const file = (text: string) => [attachment({ data: Buffer.from(text), mediaType: "text/plain" })];
const newSecret = () => `secret-${randomUUID()}`;
const ann = { id: "ann", tenant: "acme" };

function setupOf({ model }: World, ran?: string[], config = {}) {
  const tools = toolsOf(ran);
  const clerk = { model: model(), tools: { pay: tools.pay, dump: tools.dump } };
  return { agent: { tools }, config: { rolloverEvents: 60, agents: { clerk }, ...config } };
}

async function deleteNewestRun({ temporal }: World, { workflowId }: { workflowId: string }, expect: ExpectStatic) {
  await temporal.workflowService.deleteWorkflowExecution({ namespace: "default", workflowExecution: { workflowId } });
  const describe = () => temporal.workflow.getHandle(workflowId).describe();
  await expect.poll(() => describe().catch(() => "gone")).toBe("gone");
}

async function erasuresIn({ temporal, settings }: World) {
  const query = `WorkflowType = 'outlastErase' AND TaskQueue = '${settings.taskQueue}'`;
  return (await temporal.workflow.count(query)).count;
}

async function isOpen({ temporal }: World, { workflowId }: { workflowId: string }) {
  const describing = temporal.workflow.getHandle(workflowId).describe();
  return describing.then(({ closeTime }) => !closeTime).catch(() => false);
}

test.concurrent("erase removes all that an actor has, with encryption on, and nothing of another's", async ({
  world,
  folder,
  defer,
  expect,
}) => {
  const [storage, audit, ran] = [join(folder, "storage"), join(folder, "audit"), [] as string[]];
  const w = await world({ model: echoing, settings: { storage, keys: KEYS, encrypt: true } as never });
  await w.addWorker(setupOf(w, ran), { audit });
  const [hers, his] = [newSecret(), newSecret()];
  // The same id in another tenant is another user.
  const [chat, expired, bystander] = [ann, ann, { id: "ann", tenant: "globex" }].map((actor) => w.newChat({ actor }));
  const everything = "look dump pay refund render delegate";
  await Promise.all([
    chat!.ask(`${hers} ${everything}`, { attachments: file(hers) }).then(() => chat!.send(`${hers} gated`)),
    expired!.ask(`${hers} pay`, { attachments: file(hers) }),
    bystander!.ask(`${his} ${everything}`, { attachments: file(his) }),
  ]);
  await w.client.schedules.set("hers", { agent: "agent", actor: ann, cron: "0 7 1 1 *", message: hers });
  await (await w.client.schedules.trigger("hers")).answer();
  await Promise.all([expect.poll(() => chat!.requests()).toHaveLength(1), deleteNewestRun(w, expired!, expect)]);
  const holders = ["outlastCall", "outlastClaim", "outlastConversation"];
  await expect.poll(() => runsHolding(w, hers)).toEqual(holders);
  const before = await bystander!.export();

  const { removed, kept } = await w.client.erase({ actor: ann });

  expect(await runsHolding(w, hers)).toEqual([]);
  expect(removed).toMatchObject({
    workflowIds: expect.arrayContaining([chat!.workflowId]),
    cachedResults: 1,
    schedules: 1,
  });
  expect(kept.map(({ what }) => what)).toEqual(["key", "audit"]);
  expect([await w.client.list({ actor: "ann", tenant: "acme" }), await w.client.schedules.list()]).toEqual([[], []]);
  expect(foldersIn(storage)).toBe(2);
  expect(await runsHolding(w, his)).toEqual(holders);
  expect({ ...(await bystander!.export()), exportedAt: "" }).toEqual({ ...before, exportedAt: "" });
  const trail = await openAudit({ audit, keys: KEYS });
  defer(() => trail.close());
  expect(await trail.verify()).toMatchObject({ ok: true, unfinished: [] });

  // The id starts afresh and the cache is empty, but the refund is not paid twice.
  ran.length = 0;
  const { calls } = await chat!.ask(`${hers} look refund`);
  expect([calls.map(({ status }) => status), ran]).toEqual([["ok", "denied"], ["look"]]);
  expect(await chat!.transcript()).not.toContainEqual(expect.objectContaining({ tool: "pay" }));
});

test.concurrent("delete removes one conversation, and goes on after its client and its worker have gone", async ({
  world,
  expect,
}) => {
  const w = await world({ model: echoing });
  const setup = setupOf(w);
  const agent = { ...setup.agent, instructions: ({ message }: { message: string }) => `Help with ${message}` };
  const worker = await w.addWorker({ ...setup, agent });
  const [doomed, kept] = [newSecret(), newSecret()];
  const [chat, other] = [w.newChat({ actor: ann }), w.newChat({ actor: ann })];
  await other.ask(`${kept} pay`);
  for (const tools of ["pay refund", "delegate", "render"]) await chat.ask(`${doomed} ${tools}`);
  const holders = ["outlastArchive", "outlastCall", "outlastClaim", "outlastConversation"];
  await expect.poll(() => runsHolding(w, doomed)).toEqual(holders);

  const stranger = w.client.conversationOf(chat.workflowId, { actor: { id: "bob", tenant: "acme" } });
  await expect(stranger.delete()).rejects.toMatchObject({ code: "wrong_actor" });
  const turn = await chat.send(`${doomed} gated`);
  await next(turn, "request_opened");

  await worker.shutdown();
  const client = await w.addClient();
  const deleting = client
    .conversationOf(chat.workflowId)
    .delete()
    .catch((error) => error);
  // The stranger's was the first.
  await expect.poll(() => erasuresIn(w)).toBe(2);
  await client.close();
  expect((await deleting).message).toContain("closed");
  const interrupted = await w.addWorker(setup);
  await expect.poll(() => isOpen(w, chat), { interval: 10 }).toBe(false);
  await interrupted.shutdown();
  await w.addWorker(setup);

  await expect.poll(() => runsHolding(w, doomed), { timeout: 90_000, interval: 500 }).toEqual([]);
  await expect(chat.transcript()).rejects.toMatchObject({ code: "not_found" });
  expect(await runsHolding(w, kept)).toEqual(["outlastClaim", "outlastConversation"]);
});

test.concurrent("a refused message leaves nothing that an erasure could not reach", async ({
  world,
  folder,
  expect,
}) => {
  const w = await world({ model: echoing, settings: { storage: folder } });
  const worker = await w.addWorker();
  const [secret, his] = [newSecret(), w.newChat({ actor: { id: "bob" } })];
  await his.ask("Hello");
  const hasty = await w.addClient({ timeout: "6s" });
  const gone = hasty.conversation("agent", randomUUID(), { actor: ann, title: secret });
  await expect(gone.send(secret, { replaces: "m1" })).rejects.toMatchObject({ code: "not_found" });
  await expect(w.temporal.workflow.getHandle(gone.workflowId).describe()).rejects.toThrow();

  await worker.shutdown();
  const hers = hasty.conversationOf(his.workflowId, { actor: { id: "ann" } });
  const attachments = file(secret);
  const tries = [
    hers.send(secret),
    hers.send(secret, { attachments }),
    hers.import([{ role: "user", text: "", attachments }]),
  ];
  expect(await Promise.allSettled(tries)).toMatchObject(Array(3).fill({ reason: { code: "wrong_actor" } }));
  expect([await runsHolding(w, secret), foldersIn(folder)]).toEqual([[], 0]);
});

test.concurrent("an unknown outcome is kept, and said to be, until it is settled", async ({ world, expect }) => {
  const w = await world({ model: echoing });
  await w.addWorker(setupOf(w));
  const [secret, chat] = [newSecret(), w.newChat({ actor: ann })];
  await chat.ask(`${secret} lose`);
  await expect.poll(() => chat.unsettled()).toHaveLength(1);

  const { kept } = await chat.delete();
  expect(kept).toMatchObject([
    { what: "unknown_outcome", id: chat.workflowId, why: expect.stringContaining("settle") },
  ]);
  const [request] = await w.client.requests();
  await chat.settle(request!.id, { by: "operator", happened: false });
  expect((await chat.delete()).kept).toEqual([]);
  expect(await runsHolding(w, secret)).toEqual([]);
});

test.concurrent("a call that ends late leaves no request and no data behind", async ({ world, expect }) => {
  const w = await world({ model: echoing });
  const [secret, chat, began, ends] = [newSecret(), w.newChat({ actor: ann }), gate(), gate()];
  const slow = defineTool({
    description: "A tool.",
    input: z.object({ text: z.string() }),
    effect: "once",
    run({ text }) {
      began.open();
      return ends.opened.then(() => text);
    },
  });
  await w.addWorker({ agent: { tools: { slow } } });
  await chat.send(`${secret} slow`);
  await began.opened;
  expect((await chat.delete()).kept).toMatchObject([{ what: "unknown_outcome" }]);
  await expect.poll(() => w.client.requests()).toHaveLength(1);

  ends.open();
  await expect.poll(async () => (await chat.delete()).kept).toEqual([]);
  expect([await runsHolding(w, secret), await w.client.requests()]).toEqual([[], []]);
});

test.concurrent("a conversation that begins during an erasure keeps its claims", async ({ world, folder, expect }) => {
  const storage = join(folder, "store");
  const w = await world({ model: echoing, settings: { storage } });
  await w.addWorker(setupOf(w));
  // The erasure waits for storage.
  await rename(storage, `${storage}-away`);
  const erasing = w.client.erase({ actor: ann });
  await expect.poll(() => erasuresIn(w)).toBe(1);
  const secret = newSecret();
  await w.newChat({ actor: ann }).ask(`${secret} pay refund`);
  await expect.poll(() => runsHolding(w, secret)).toEqual(["outlastClaim", "outlastConversation"]);
  await rename(`${storage}-away`, storage);

  expect((await erasing).removed).toMatchObject({ runs: 0, blobs: 0 });
});

test.concurrent("a deleted run leaves its schedule's memory, and the schedule goes on as it was", async ({
  world,
  expect,
}) => {
  const secret = newSecret();
  const w = await world({ model: [secret, "Second.", "Third."] });
  await w.addWorker();
  const { schedules } = w.client;
  await schedules.set("daily", { agent: "agent", actor: ann, cron: "0 7 1 1 *", message: "Go" });
  await schedules.pause("daily", { note: "Holiday." });
  const run = async () => {
    await expect.poll(async () => (await schedules.get("daily"))!.running).toBeUndefined();
    const { workflowId } = await schedules.trigger("daily");
    await w.temporal.workflow.getHandle(workflowId).result();
    return w.client.conversationOf(workflowId);
  };
  const runs = [await run(), await run()];
  expect(await runsHolding(w, secret)).toEqual(["outlastConversation", "temporal-sys-scheduler-workflow"]);
  const { last: _, ...before } = (await schedules.get("daily"))!;

  const [{ kept }] = await Promise.all(runs.map((each) => each.delete()));
  expect(kept).toMatchObject([{ what: "schedule", id: "daily" }]);
  expect(await runsHolding(w, secret)).toEqual([]);
  await expect.poll(() => schedules.list()).toEqual([{ ...before, running: undefined, runs: 0 }]);
  await (await schedules.trigger("daily")).answer();
  expect(JSON.stringify(w.mock.requests[2]!.body)).not.toContain(secret);
});

test("users of two issuers with one id are erased apart, by command too", async ({ world, expect }) => {
  const w = await world({ model: echoing });
  await w.addWorker();
  const [first, second] = ["https://a.example", "https://b.example"].map((issuer) =>
    w.newChat({ actor: { id: "ann", issuer } }),
  );
  await Promise.all([first!.ask("one"), second!.ask("two")]);
  await expect.poll(() => w.client.list()).toHaveLength(2);
  await expect(w.client.erase({ actor: { id: "ann" } })).rejects.toMatchObject({
    code: "invalid_input",
    message: expect.stringContaining("https://b.example"),
  });
  await expect(w.client.erase({} as never)).rejects.toMatchObject({ code: "invalid_input" });

  const cli = projectOf(w);
  const { stdout } = await cli.run(["erase", "--actor", "ann", "--issuer", "https://a.example"]);
  expect(stdout).toBe(
    `${first!.workflowId}\nRemoved 1 conversation, 1 run, 0 blobs, 0 cached results and 0 schedules.\n`,
  );
  expect(await second!.transcript()).toHaveLength(3);
  const deleted = JSON.parse((await cli.run(["delete", second!.workflowId, "--json"])).stdout);
  expect(deleted).toMatchObject({ removed: { workflowIds: [second!.workflowId] }, kept: [] });
});

test.concurrent("a gateway's user deletes their own conversation, and no other user's", async ({
  start,
  defer,
  expect,
}) => {
  const [{ client }, id] = [await start(), newId()];
  const auth = (request: Request) => ({ id: request.headers.get("authorization")!, tenant: "acme" });
  const web = await serveGateway(defer, { client, auth });
  const [hers, his] = [web.as("ann"), web.as("bob")];
  for (const user of [hers, his]) await user.post(at(id, "/messages"), { text: "Hi", messageId: "m1" });
  expect((await hers.post(at(id, "/messages"), { text: "Other", messageId: "m1" })).status).toBe(409);

  await expect.poll(async () => (await hers.delete(at(id))).body).toEqual({ done: true, kept: [] });
  expect([(await hers.get(at(id))).status, (await his.get(at(id))).status]).toEqual([404, 200]);
});
