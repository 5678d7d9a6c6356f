import { defineTool } from "outlast";
import type { Client } from "outlast/client";
import type { MockBehaviour } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { test } from "../support/harness.ts";
import { startIssuer } from "./issuer.ts";
import { at, type Caller, serveGateway } from "./support.ts";

const model: MockBehaviour = ({ text, step }) => (step === 0 ? { calls: [{ tool: text, input: {} }] } : "Done.");
const tool = { description: "A tool.", input: z.object({}) };
const tools = {
  refund: defineTool({ ...tool, effect: "once", needsApproval: true, run: () => "Refunded." }),
  lost: defineTool({ ...tool, effect: "once", run: () => Promise.reject(new Error("Cut off.")) }),
  mine: defineTool({ ...tool, effect: "read", cache: "1h", run: (_, { actor }) => actor.issuer }),
};
const roles = {
  isApprover: ({ id }: { id: string }) => id === "boss",
  isOperator: ({ id }: { id: string }) => id === "boss",
};

const say = async (user: Caller, id: string, text: string): Promise<string> =>
  (await user.post(at(id, "/messages"), { text, messageId: text })).body.workflowId;
const ids = async (user: Caller) =>
  (await user.get("/conversations")).body.conversations.map(({ id }: any) => id).sort();
const inbox = async (user: Caller, query = "") => (await user.get(`/requests${query}`)).body;

test("a claim names the tenant, which keeps conversations and roles apart", async ({ start, defer }) => {
  const [{ client }, idp] = await Promise.all([start({ model, agent: { tools } }), startIssuer(defer)]);
  const auth = { ...idp.auth, forwardToken: false };
  const web = await serveGateway(defer, { client, auth: { ...auth, tenantClaim: "org" }, ...roles });
  const untenanted = await serveGateway(defer, { client, auth, ...roles });
  const as = async (sub: string, org?: unknown) => web.as(await idp.token(sub, { org }));
  const [ann, namesake, boss] = await Promise.all([as("ann", "acme"), as("ann", 7), as("boss", "acme")]);
  await Promise.all([say(ann, "a", "refund"), say(ann, "b", "lost")]);
  await expect.poll(() => client.requests()).toHaveLength(2);

  expect((await namesake.get("/me")).body).toMatchObject({ id: "ann", tenant: "7" });
  expect((await namesake.get(at("a"))).status).toBe(404);
  expect([await ids(ann), await ids(namesake)]).toEqual([["a", "b"], []]);
  for (const org of [undefined, "", ["acme"]])
    expect((await (await as("boss", org)).get("/requests")).status).toBe(403);

  const first = await inbox(boss, "?limit=1");
  const second = await inbox(boss, `?limit=1&after=${first.cursor}`);
  expect(second.cursor).toBeUndefined();
  const requests = [...first.requests, ...second.requests];
  expect(requests).toMatchObject([{ request: { tool: "refund" } }, { request: { tool: "lost" } }]);
  const answer = (user: Caller) =>
    Promise.all(
      requests.map(async ({ workflowId, request: { id, kind } }) => {
        const body = kind === "unknown" ? { verdict: "settled", happened: true } : { verdict: "approved" };
        return (await user.post(`/requests/${id}?workflowId=${encodeURIComponent(workflowId)}`, body)).status;
      }),
    );
  for (const other of [await as("boss", 7), untenanted.as(await idp.token("boss"))]) {
    expect(await inbox(other)).toEqual({ requests: [] });
    expect(await answer(other)).toEqual([404, 404]);
  }
  expect(await inbox(boss)).toEqual({ requests });
  expect(await answer(boss)).toEqual([200, 200]);
  expect(await inbox(boss)).toEqual({ requests: [] });
});

test("conversations from before tenants stay their owner's, in one tenant each", async ({ start, defer }) => {
  const [{ client }, idp] = await Promise.all([start({ model, agent: { tools } }), startIssuer(defer)]);
  const auth = { ...idp.auth, forwardToken: false };
  const before = await serveGateway(defer, { client, auth: { ...auth, claims: ["org"] } });
  const [claimed, bare] = await Promise.all([idp.token("ann", { org: "acme" }), idp.token("ann")]);
  const workflowId = await say(before.as(claimed), "claimed", "refund");
  // As a gateway that named no issuer began it.
  await client.conversationOf(workflowId.replace("claimed", "bare"), { actor: { id: "ann" } }).ask("mine");
  expect((await before.as(bare).post(at("bare", "/messages"), { text: "mine" })).status).toBe(200);

  const web = await serveGateway(defer, { client, auth: { ...auth, tenantClaim: "org" }, ...roles });
  const as = async (sub: string, org: string) => web.as(await idp.token(sub, { org }));
  const [acme, globex, boss] = await Promise.all([as("ann", "acme"), as("ann", "globex"), as("boss", "acme")]);
  await expect.poll(() => ids(acme)).toEqual(["claimed"]);
  expect(await ids(globex)).toEqual([]);
  for (const user of [globex, acme]) expect((await user.get(at("bare"))).status).toBe(404);
  expect((await globex.get(at("claimed"))).status).toBe(404);
  expect((await acme.get(at("claimed"))).body.workflowId).toBe(workflowId);
  await expect.poll(() => inbox(boss)).toMatchObject({ requests: [{ workflowId }] });
  await client.conversationOf(workflowId.replace("claimed", "bare"), { actor: { id: "ann", tenant: "acme" } }).adopt();
  expect(await say(acme, "bare", "refund")).toBe(workflowId.replace("claimed", "bare"));
  expect((await globex.get(at("bare"))).status).toBe(404);

  // Two gateways must agree on where an id leads once its conversation is gone.
  const second = await serveGateway(defer, { client, auth: { ...auth, tenantClaim: "org" } });
  await acme.get(at("claimed"));
  await client.conversationOf(workflowId).delete();
  const anew = await say(second.as(await idp.token("ann", { org: "acme" })), "claimed", "mine");
  expect((await acme.get(at("claimed"))).body.workflowId).toBe(anew);
});

test("two gateways' users with one subject are two actors", async ({ start, defer }) => {
  const { client } = await start({ model, agent: { tools } });
  for (const idp of await Promise.all([startIssuer(defer), startIssuer(defer)])) {
    const web = await serveGateway(defer, { client, auth: { ...idp.auth, forwardToken: false } });
    const ann = web.as(await idp.token("ann"));
    const workflowId = await say(ann, "a", "mine");
    const stream = await ann.follow(at("a", "/events?messageId=mine"));
    expect((await stream.until("call_finished")).result).toBe(idp.issuer);
    await expect.poll(() => client.list({ actor: "ann", issuer: idp.issuer })).toMatchObject([{ workflowId }]);
  }
});

test("pages that poll share Temporal's lists", async ({ world, defer }) => {
  const { client } = await world();
  const reads: string[] = [];
  const counting: Client = {
    ...client,
    list: (options) => client.list(options).finally(() => reads.push("list")),
    requests: (options) => client.requests(options).finally(() => reads.push("requests")),
  };
  const web = await serveGateway(defer, { client: counting, auth: () => ({ id: "boss" }), ...roles });
  const polls = Array.from({ length: 40 }, (_, page) => {
    const request = new Request(`${web.url}${page % 2 ? "/requests" : "/conversations"}`);
    return web.gateway.fetch(request);
  });
  expect(new Set((await Promise.all(polls)).map(({ status }) => status))).toEqual(new Set([200]));
  expect(reads.sort()).toEqual(["list", "requests"]);
});
