import { defineTool, RetryableError } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { newKey, READ, startServer } from "../mcp/support.ts";
import { test } from "../support/harness.ts";
import { startIssuer } from "./issuer.ts";
import { at, type Caller, newId, serveGateway } from "./support.ts";

const amount = z.object({ amount: z.number() });
/** The message names the tool and its amount, as in "refund 5". */
const model = ({ text, step }: any) => {
  const [tool, sum] = text.split(/\s/).slice(-2);
  return step === 0 && Number(sum) ? { calls: [{ tool, input: { amount: Number(sum) } }] } : "Done.";
};

async function opened(user: Caller, id: string, text: string) {
  const { workflowId, messageId } = (await user.post(at(id, "/messages"), { text })).body;
  const stream = await user.follow(at(id, `/events?messageId=${messageId}`));
  const { request } = await stream.until("request_opened");
  return {
    workflowId,
    request,
    stream,
    own: at(id, `/requests/${request.id}`),
    any: `/requests/${request.id}?${new URLSearchParams({ workflowId })}`,
  };
}

test("users cannot see or affect each other, even with one subject at two issuers", async ({ world, defer }) => {
  const [made, one, two, mcp] = await Promise.all([
    world({ model }),
    startIssuer(defer),
    startIssuer(defer),
    startServer(defer, { search: READ }),
  ]);
  const keys = newKey();
  const actors: unknown[] = [];
  const refund = defineTool({
    description: "Refund.",
    input: amount,
    effect: "once",
    needsApproval: true,
    run: (_, { actor }) => actors.push(actor),
  });
  await made.addWorker(
    {
      agent: { tools: { refund }, mcp: { docs: { url: mcp.url, auth: "actor" } } },
      config: { agents: { inner: { model: made.model() } } },
    },
    { keys },
  );
  const client = await made.addClient({ keys });
  const web = await serveGateway(defer, {
    client,
    auth: [
      { ...one.auth, actorPrefix: "one:", claims: ["tenant"] },
      { ...two.auth, actorPrefix: "two:" },
    ],
    mayApprove: ({ isOwner }) => isOwner,
  });
  const tokens = await Promise.all([
    one.token("ann", { tenant: "acme", email: "ann@acme.example" }),
    one.token("bob"),
    two.token("ann"),
  ]);
  const [ann, bob, namesake] = tokens.map(web.as) as [Caller, Caller, Caller];
  const hers = await opened(ann, "trip", "PRIVATE refund 5");
  const herId = hers.workflowId.replace("agent/", "");

  for (const other of [bob, namesake]) {
    const replies = async (id: string) => {
      const all = [
        other.get(at(id)),
        other.get(at(id, `?after=${hers.stream.lastId}`)),
        other.post(at(id, "/cancel")),
        other.post(at(id, `/requests/${hers.request.id}`), { verdict: "approved" }),
      ];
      return (await Promise.all(all)).map(({ status, body }) => `${status} ${body.error.message.replace(id, "ID")}`);
    };
    const ofNothing = await replies("nothing");
    expect(ofNothing.map((reply) => reply.slice(0, 3))).toEqual(["404", "404", "404", "404"]);
    for (const id of ["trip", herId]) expect(await replies(id)).toEqual(ofNothing);
    expect((await other.get(at(encodeURIComponent(`../${herId}`)))).status).toBe(400);
    expect((await other.get(`/agents/${encodeURIComponent(hers.workflowId)}/conversations/x`)).status).toBe(404);
    expect([(await other.get("/requests")).status, (await other.post(hers.any, { verdict: "denied" })).status]).toEqual(
      [403, 403],
    );
    await other.post(at("trip", "/messages"), { text: "Mine.", messageId: "m" });
    expect((await other.get(at("trip", "/messages/m"))).body.text).toBe("Done.");
    expect(JSON.stringify(await other.get(at("trip")))).not.toContain("PRIVATE");
    await expect
      .poll(async () => (await other.get("/conversations")).body.conversations)
      .toMatchObject([{ id: "trip", title: "Mine." }]);
  }

  for (const agent of ["inner", "nobody"]) {
    expect((await bob.post(`/agents/${agent}/conversations/x/messages`, { text: "Hi." })).status).toBe(404);
    expect((await bob.post(`/agents/${agent}/ag-ui`, { threadId: "x", runId: "r", messages: [] })).status).toBe(404);
  }
  expect((await ann.post(hers.own, { verdict: "approved" })).status).toBe(200);
  await hers.stream.until("turn_ended");
  expect(actors).toEqual([{ id: "one:ann", issuer: one.issuer, claims: { tenant: "acme" } }]);
  expect(mcp.seen.filter(({ method }) => method === "initialize").map(({ bearer }) => bearer)).toEqual(tokens);
  expect(await client.list()).toHaveLength(3);
});

test("who may answer a request is a policy, and the verified subject goes on record", async ({ start, defer }) => {
  const tools = {
    refund: defineTool({
      description: "Refund.",
      input: amount,
      effect: "once",
      needsApproval: true,
      run: (input) => input,
    }),
    charge: defineTool({
      description: "Charge.",
      input: amount,
      effect: "once",
      onUnknown: "hold",
      run: () => Promise.reject(new Error("SECRET host")),
    }),
    count: defineTool({ description: "Count by hand.", input: amount, effect: "read" }),
  };
  const [{ client }, idp] = await Promise.all([start({ model, agent: { tools } }), startIssuer(defer)]);
  const common = {
    client,
    auth: { ...idp.auth, forwardToken: false },
    isApprover: ({ claims }: any) => claims.role === "approver",
    isOperator: ({ claims }: any) => claims.role === "operator",
  };
  const web = await serveGateway(defer, common);
  const [ann, boss, ops] = (
    await Promise.all([
      idp.token("ann"),
      idp.token("boss", { role: "approver" }),
      idp.token("ops", { role: "operator" }),
    ])
  ).map(web.as) as [Caller, Caller, Caller];
  const give = async (user: Caller, path: string, verdict: string, more = {}) =>
    (await user.post(path, { verdict, ...more })).status;
  const [refund, ownRefund, charge, count] = await Promise.all([
    opened(ann, "a", "refund 500"),
    opened(boss, "b", "refund 600"),
    opened(ann, "c", "charge 5"),
    opened(ann, "d", "count 5"),
  ]);

  expect([refund, ownRefund, charge, count].map(({ request }) => request.verdicts)).toEqual([
    ["denied"],
    ["denied"],
    [],
    [],
  ]);
  expect(JSON.stringify(charge.request)).not.toContain("SECRET");
  expect(await give(ann, refund.own, "approved")).toBe(403);
  expect(await give(boss, ownRefund.any, "approved")).toBe(403);
  expect(await give(ops, refund.any, "approved")).toBe(403);
  expect(await give(ann, charge.own, "settled", { happened: true })).toBe(403);
  expect(await give(boss, charge.any, "settled", { happened: true })).toBe(403);
  expect(await give(ann, count.own, "resolved", { result: 1 })).toBe(403);
  expect(await give(boss, refund.any, "approved", { by: "somebody" })).toBe(400);
  const inbox = async (user: Caller) =>
    (await user.get("/requests")).body.requests.map(({ owner, request }: any) => `${owner} ${request.tool}`).sort();
  await expect.poll(() => inbox(boss)).toEqual(["ann refund", "boss refund"]);
  await expect.poll(() => inbox(ops)).toEqual(["ann charge", "ann count"]);

  expect(await give(boss, refund.any, "approved")).toBe(200);
  expect(await give(boss, ownRefund.own, "denied")).toBe(200);
  expect(await give(ops, charge.any, "settled", { happened: false })).toBe(200);
  expect(await give(ops, count.any, "resolved", { result: 3 })).toBe(200);
  const records = [refund, ownRefund, charge, count].map(
    async ({ stream }) =>
      `${(await stream.until("request_answered")).by} ${(await stream.until("call_finished")).status}`,
  );
  expect(await Promise.all(records)).toEqual(["boss ok", "boss denied", "ops error", "ops ok"]);

  const lenient = await serveGateway(defer, {
    ...common,
    mayApprove: ({ user, owner, request }) => owner === user.id && (request.input as any).amount.valueOf() < 50,
  });
  const self = lenient.as(await idp.token("ann"));
  const small = await opened(self, "a", "refund 5");
  expect(await give(self, small.own, "approved", { input: { amount: 5000 } })).toBe(403);
  expect(await give(self, small.own, "approved", { input: {} })).toBe(403);
  expect(await give(lenient.as(await idp.token("boss", { role: "approver" })), small.any, "approved")).toBe(403);
  expect(await give(self, small.own, "approved", { input: { amount: 6 } })).toBe(200);
  expect((await small.stream.until("call_finished")).result).toEqual({ amount: 6 });
  expect([web.errors.length, lenient.errors.length]).toEqual([0, 1]);
});

test("a user is shown no error's text, hook's call or reasoning, unless that is chosen", async ({ start, defer }) => {
  const fail = () => Promise.reject(new RetryableError("SECRET error"));
  const { client } = await start({
    model: [
      { reasoning: "SECRET reasoning", calls: [{ tool: "flaky", input: {} }] },
      { fault: { status: 403, type: "AccessDeniedException", message: "SECRET account" } },
    ],
    agent: {
      instructions: "SECRET instructions",
      tools: {
        flaky: defineTool({
          description: "Fails.",
          input: z.object({}),
          effect: "read",
          retry: { attempts: 2, delay: "1ms" },
          run: fail,
        }),
        save: defineTool({
          description: "Saves.",
          input: z.object({ note: z.string() }),
          effect: "read",
          hidden: true,
          run: () => 1,
        }),
      },
      beforeTurn: async ({ call }) => void (await call("save", { note: "SECRET note" })),
    },
  });
  const web = await serveGateway(defer, {
    client,
    auth: ({ headers }) => ({ id: "ann", claims: { staff: headers.has("x-staff") } }),
    showInternals: ({ claims }) => claims.staff === true,
    temporalUi: "http://localhost:8233/namespaces/SECRET",
  });
  const id = newId();
  await web.post(at(id, "/messages"), { text: "Go.", messageId: "m" });
  const everything = async (headers: Record<string, string>) => {
    const stream = await web.follow(at(id, "/events?messageId=m"), headers);
    await stream.until("end");
    const input = { threadId: id, runId: "r", messages: [{ id: "m", role: "user", content: "Go." }] };
    const agUi = await fetch(`${web.url}/agents/agent/ag-ui`, {
      method: "POST",
      body: JSON.stringify(input),
      headers: { ...headers, "content-type": "application/json" },
    });
    const read = await Promise.all(
      [at(id), at(id, "/messages/m"), "/me"].map(async (path) => (await web.get(path, headers)).body),
    );
    return { events: stream.seen, answer: read[1], text: JSON.stringify([stream.seen, await agUi.text(), read]) };
  };

  const user = await everything({});
  expect(user.text).not.toMatch(/SECRET|claude/);
  expect(user.events.find(({ type }) => type === "call_finished")).toMatchObject({
    error: { kind: "failed", message: "The call failed." },
    failures: [{ attempt: 1 }, { attempt: 2 }],
  });
  expect(user.answer).toMatchObject({ ended: true, calls: [{ tool: "flaky" }], error: { reason: "model_failed" } });
  const staff = await everything({ "x-staff": "1" });
  expect(new Set(staff.text.match(/SECRET( \w+)?/g))).toEqual(
    new Set(["SECRET", "SECRET note", "SECRET reasoning", "SECRET error", "SECRET account"]),
  );
});
