import { defineTool } from "outlast";
import { openAudit } from "outlast/client";
import type { MockBehaviour } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { KEYS } from "../histories/stored.ts";
import { READ, startServer } from "../mcp/support.ts";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";

/** Calls each tool that the message names. `tool:5000` passes so many characters. */
const model: MockBehaviour = ({ text, step }) => {
  const calls = text.split(" ").map((word, n) => {
    const [tool = "", size] = word.split(":");
    return { tool, input: size ? { text: `${n}`.repeat(Number(size)) } : {} };
  });
  return step === 0 ? { calls } : "Done.";
};
const tool = { description: "A tool.", input: z.object({ text: z.string().optional() }) };
const refund = defineTool({ ...tool, effect: "once", needsApproval: true, run: () => "Refunded." });
const acme = { id: "u42", tenant: "acme" };
const globex = { id: "u42", tenant: "globex" };

test("the same id in another tenant, or in none, can neither write to a conversation nor read it", async ({
  start,
}) => {
  const { client, newChat } = await start({ model, agent: { tools: { refund } } });
  const chat = newChat({ actor: acme });
  const { request } = await next(await chat.send("refund", { messageId: "m" }), "request_opened");

  for (const actor of [globex, { id: "u42" }, { id: "acme/u42" }, { id: "anonymous" }]) {
    const other = client.conversationOf(chat.workflowId, { actor });
    await other.turn("m").cancel();
    for (const attempt of [
      () => other.ask("refund"),
      () => other.ask("refund", { messageId: "m" }),
      () => other.turn("m").answer(),
      () => other.turn("m").retry(),
      () => other.events().next(),
      () => other.transcript(),
      () => other.export(),
      () => other.requests(),
      () => other.approve(request.id, { by: "boss" }),
      () => other.cancel(),
      () => other.end(),
      () => other.delete(),
    ]) {
      await expect(attempt(), String(attempt)).rejects.toMatchObject({ code: "wrong_actor" });
    }
  }
  await chat.approve(request.id, { by: "boss" });
  expect((await chat.turn("m").answer()).calls).toMatchObject([{ status: "ok" }]);
  expect(await chat.export()).toMatchObject({ actorId: "u42", tenant: "acme" });
});

test("a conversation is its tenant's before any worker has seen it", async ({ world }) => {
  const { client, newChat, addWorker } = await world();
  const chat = newChat({ actor: acme });
  const turn = await chat.send("A secret.");
  const other = client.conversationOf(chat.workflowId, { actor: { id: "u42" } });
  const attempts = Promise.allSettled([other.export(), other.queued(), other.end()]);
  await addWorker();
  expect(await attempts).toMatchObject(Array(3).fill({ reason: { code: "wrong_actor" } }));
  await turn.answer();
  await chat.ask("Still open?");
});

test("caches, limits, connections, claimed results, lists and audit records go by tenant", async ({
  world,
  defer,
  folder,
}) => {
  const run = (_: unknown, { actor }: { actor: { tenant?: string; issuer?: string } }) =>
    actor.tenant ?? actor.issuer ?? "none";
  const tools = {
    cached: defineTool({ ...tool, effect: "read", cache: { ttl: "1h", shared: true }, run }),
    limited: defineTool({ ...tool, effect: "read", rateLimit: { calls: 1, per: "1h", scope: "actor" }, run }),
    keyed: defineTool({ ...tool, effect: "once", key: () => folder, run }),
  };
  const [{ addWorker, addClient }, mcp] = await Promise.all([world({ model }), startServer(defer, { search: READ })]);
  const servers = { own: { url: mcp.url, auth: "actor" as const } };
  await addWorker({ agent: { tools, mcp: servers } }, { keys: KEYS, audit: folder });
  const client = await addClient({ keys: KEYS });
  const actors = [acme, globex, { id: "u42", issuer: "one" }, { id: "u42", issuer: "two" }];
  const results: unknown[] = [];
  for (const [index, actor] of actors.entries()) {
    const id = `${folder.slice(-6)}-${index}`;
    const chat = client.conversation("agent", id, { actor: { ...actor, token: `token-${index}` } });
    await chat.ask("cached limited keyed");
    const finished = (await chat.transcript()).filter((event) => event.type === "call_finished");
    results.push(Object.fromEntries(finished.map((event) => [event.tool, event.error ? null : event.result])));
    if (index > 0) expect(JSON.stringify(finished)).not.toContain("acme");
  }
  expect(results).toEqual([
    { cached: "acme", limited: "acme", keyed: "acme" },
    { cached: "globex", limited: "globex", keyed: null },
    { cached: "one", limited: "one", keyed: null },
    { cached: "one", limited: "two", keyed: null },
  ]);
  const opened = mcp.seen.filter(({ method }) => method === "initialize");
  expect(opened.map(({ bearer }) => bearer)).toEqual(["token-0", "token-1", "token-2", "token-3"]);

  const listed = async (filter: Parameters<typeof client.list>[0]) =>
    (await client.list(filter)).map(({ actor, tenant, issuer }) => ({ id: actor, tenant, issuer }));
  await expect.poll(() => listed({ status: "idle" })).toEqual(actors.toReversed());
  expect(await listed({ actor: "u42", tenant: "acme" })).toEqual([acme]);
  expect(await listed({ tenant: "globex" })).toEqual([globex]);
  expect(await listed({ actor: "u42", issuer: "two" })).toEqual([actors[3]]);
  expect(await listed({ actor: "acme/u42" })).toEqual([]);
  await expect(listed({ actor: "u42" })).rejects.toThrow("several issuers have a user of that id");

  const trail = await openAudit({ audit: folder, keys: KEYS });
  defer(() => trail.close());
  const audited = async (filter: object) =>
    (await trail.list({ tool: "limited", ...filter })).map(({ tenant, issuer }) => tenant ?? issuer);
  expect(await audited({ actor: "u42", tenant: "acme" })).toEqual(["acme"]);
  expect(await audited({ actor: "u42" })).toEqual(["one", "two"]);
  expect(await audited({ issuer: "two" })).toEqual(["two"]);
});

test("a conversation with no tenant moves into one when its actor adopts it, and only once", async ({ start }) => {
  const { client, newChat } = await start();
  const { workflowId, ask } = newChat({ actor: { id: "u42" } });
  const as = (actor: { id: string; tenant?: string }) => client.conversationOf(workflowId, { actor });
  await ask("Hello.");
  for (const attempt of [() => as(acme).ask("Hello."), as(acme).transcript, as({ ...acme, id: "u7" }).adopt]) {
    await expect(attempt()).rejects.toMatchObject({ code: "wrong_actor" });
  }
  await as(acme).adopt();
  await as(acme).adopt();
  await expect(as(globex).adopt()).rejects.toMatchObject({ code: "wrong_actor" });
  expect((await as(acme).ask("Hello.")).text).toBe("Done.");
  await expect.poll(() => client.list({ tenant: "acme" })).toMatchObject([{ workflowId, actor: "u42" }]);
});

test("requests come in pages that lose none while they are answered, and need no worker", async ({ start }) => {
  const lost = defineTool({ ...tool, effect: "once", run: () => Promise.reject(new Error("Cut off.")) });
  const tools = { refund, lost, held: { ...lost, onUnknown: "hold" as const } };
  const { client, newChat, worker, addWorker } = await start({ model, agent: { tools } });
  await Promise.all([
    newChat({ actor: acme }).send("refund:1 refund:2 refund:3"),
    newChat({ actor: acme }).send("held"),
    newChat({ actor: globex }).ask("lost"),
    newChat().send("refund"),
  ]);
  await expect.poll(() => client.requests()).toHaveLength(6);
  await worker.shutdown();
  const listed = async (options: Parameters<typeof client.requests>[0]) =>
    (await client.requests(options)).map((each) => each.tool).sort();
  expect(await listed({ tenant: "acme" })).toEqual(["held", "refund", "refund", "refund"]);
  expect(await listed({ tenant: "globex" })).toEqual(["lost"]);
  expect(await listed({ tenant: null })).toEqual(["refund"]);
  expect(await listed({ kind: "unknown", agent: ["agent", "other"] })).toEqual(["held", "lost"]);
  expect(await listed({ agent: "other" })).toEqual([]);
  await expect(client.requests({ after: "nonsense" })).rejects.toThrow("expected the cursor of a request");

  await addWorker({ agent: { tools } });
  // These arguments are too large for the memo.
  await newChat({ actor: acme }).send("refund:5000");
  await expect.poll(() => client.requests({ tenant: "acme" })).toHaveLength(5);
  const all = (await client.requests()).map(({ id }) => id);
  for (const isAnswering of [false, true]) {
    const seen: string[] = [];
    for (let page = await client.requests({ limit: 2 }); page.length > 0; ) {
      for (const { workflowId, id, kind } of page) {
        seen.push(id);
        if (isAnswering && kind === "approval") await client.conversationOf(workflowId).deny(id, { by: "boss" });
      }
      page = await client.requests({ limit: 2, after: page.at(-1)?.cursor });
    }
    expect(seen).toEqual(all);
  }
});
