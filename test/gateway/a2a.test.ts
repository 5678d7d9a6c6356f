import { PassThrough } from "node:stream";
import { ListTasksRequest } from "@a2a-js/sdk";
import { askUserTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { obedient, plan, refundTool } from "../calls/support.ts";
import { onClaude, test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { startIssuer } from "./issuer.ts";
import { at, newId, serveGateway } from "./support.ts";
import { a2aClient, lastOf, POLICY, plain, said, shownBy } from "./task-support.ts";

const refund = (amount: number) => ({ tool: "refund", input: { order_id: newId(), amount } });
const named = (id: string) => ({ id, tenant: "", metadata: undefined });
const codeOf = (work: Promise<unknown>) => work.then(undefined, (error) => error.envelopeCode);

test("an A2A task is a turn, which asks, waits for approvals, ends once and belongs to its caller", async ({
  start,
  defer,
}) => {
  const { tool, runs } = refundTool({ needsApproval: true });
  const { client, mock, temporal } = await start({
    agent: { tools: { refund: tool, ask: askUserTool() } },
    model: obedient,
  });
  const web = await serveGateway(defer, { client, ...POLICY });
  const [boss, ann] = await Promise.all([a2aClient(web.url, `boss${newId()}`), a2aClient(web.url, newId())]);
  const send = async (...args: Parameters<typeof said>) => plain(await boss.sendMessage(said(...args)));
  const amounts = () => runs.map(({ amount }) => amount).sort();

  const repeats = async () => {
    const [text, messageId] = [plan("Hello."), newId()];
    const [first, again] = await Promise.all([send(text, { messageId }), send(text, { messageId })]);
    expect(first).toMatchObject({ state: "completed", artifacts: [{ parts: [{ text: "Hello." }] }] });
    expect(again).toEqual(first);
    const { id, contextId } = first;
    expect(await lastOf(shownBy(boss.sendMessageStream(said(text, { messageId, contextId }))))).toEqual({
      id,
      state: "completed",
      text: "Hello.",
    });
    expect(mock.requests.filter((request) => request.text === text)).toHaveLength(1);
    expect(plain(await boss.getTask({ ...named(id), historyLength: 1 })).history).toMatchObject([
      { role: "ROLE_AGENT" },
    ]);

    const file = { raw: btoa("a,b"), mediaType: "text/csv", filename: "rows.csv" };
    const next = await send([{ text: "Read." }, { data: { n: 1 } }, file], { contextId });
    expect(next.history[0].parts).toEqual([{ text: 'Read.\n{"n":1}' }]);
    expect(JSON.stringify(mock.requests.find(({ text }) => text.includes("Read."))!.body)).toMatch(/Hello.*rows/);
    const list = (who: typeof boss, own: object) => who.listTasks(ListTasksRequest.fromJSON({ contextId, ...own }));
    const page = await list(boss, { pageSize: 1, includeArtifacts: true });
    expect(page).toMatchObject({ totalSize: 2, tasks: [{ id: next.id, artifacts: [{}] }] });
    expect((await list(boss, { pageToken: page.nextPageToken })).tasks).toMatchObject([{ id }]);
    expect((await list(ann, {})).tasks).toEqual([]);
    await expect.poll(async () => (await list(boss, { contextId: "" })).tasks.map((task) => task.id)).toContain(id);

    const refused = {
      conflict: codeOf(send("Other.", { messageId })),
      cancel: codeOf(boss.cancelTask(named(id))),
      subscribe: codeOf(lastOf(boss.resubscribeTask(named(id)))),
      reply: codeOf(send("More.", { taskId: id })),
      link: codeOf(send([{ url: `${web.url}/a.png`, mediaType: "image/png" }])),
      empty: codeOf(send([])),
      unknown: codeOf(boss.getTask(named(`${contextId}~none`))),
      theirGet: codeOf(ann.getTask(named(id))),
      theirCancel: codeOf(ann.cancelTask(named(id))),
      theirReply: codeOf(ann.sendMessage(said("yes", { taskId: id }))),
    };
    expect(await Promise.all(Object.values(refused))).toEqual([
      -32602, -32002, -32004, -32004, -32005, -32602, -32001, -32001, -32001, -32001,
    ]);
    expect(plain(await ann.sendMessage(said("Mine.", { contextId }))).history).toHaveLength(2);
  };

  const approvals = async () => {
    const asked = await send(plan(refund(1), refund(2), refund(3)));
    const taskId = asked.id;
    expect(asked.state).toBe("input_required");
    expect((await send("yes, but only half", { taskId })).status).toEqual(asked.status);
    const yes = { taskId, messageId: newId() };
    const second = await send("Approve", yes);
    expect((await send("Approve", yes)).status).toEqual(second.status);
    const [{ id: requestId, input }] = second.status.message.parts[1].data.requests;
    expect([input.amount, amounts()]).toEqual([2, [1]]);
    await send([{ data: { requestId, verdict: "approved", input: { ...input, amount: 5 } } }], { taskId });
    expect(await send("no", { taskId })).toMatchObject({ id: taskId, state: "completed" });
    expect(amounts()).toEqual([1, 5]);
  };

  const unseen = async () => {
    const user = `boss${newId()}`;
    const other = await serveGateway(defer, { client, ...POLICY });
    const [here, there] = await Promise.all([a2aClient(web.url, user), a2aClient(other.url, user)]);
    const { id: taskId, contextId, status } = plain(await here.sendMessage(said(plan(refund(6), refund(7)))));
    const requestsIn = ({ message }: any) => message.parts[1].data.requests;
    await web.as(user).post(at(contextId, `/requests/${requestsIn(status)[0].id}`), { verdict: "denied" });
    await expect.poll(async () => (await web.as(user).get(at(contextId))).body.requests[0]?.input.amount).toBe(7);
    // Each of these was written for the first call. The second copy comes as if the first one's reply was lost.
    const late = said("approve", { taskId });
    for (const a2a of [here, here, there]) {
      expect(requestsIn(plain(await a2a.sendMessage(late)).status)).toMatchObject([{ input: { amount: 7 } }]);
    }
    expect(plain(await there.sendMessage(said("deny", { taskId }))).state).toBe("completed");
  };

  const neverShown = async () => {
    const [user, contextId] = [`boss${newId()}`, newId()];
    const [own, a2a] = [web.as(user), await a2aClient(web.url, user)];
    const steps = [refund(4), { tool: "ask", input: { question: "Sure?" } }];
    await own.post(at(contextId, "/messages"), { text: plan(...steps), messageId: "m1" });
    const open = async () => (await own.get(at(contextId))).body.requests;
    await expect.poll(open).toMatchObject([{ kind: "approval" }]);
    const reply = async (text: string) => plain(await a2a.sendMessage(said(text, { taskId: `${contextId}~m1` })));
    expect((await reply("approve")).status.message.parts[0].text).toContain("needs approval");
    await own.post(at(contextId, `/requests/${(await open())[0].id}`), { verdict: "denied" });
    await expect.poll(open).toMatchObject([{ kind: "question" }]);
    // This one was written for the approval.
    expect((await reply("yes")).state).toBe("input_required");
    expect((await reply("Not at all.")).state).toBe("completed");
  };

  const withoutRole = async () => {
    const { id, state } = await lastOf(shownBy(ann.sendMessageStream(said(plan(refund(9))))));
    expect(state).toBe("input_required");
    await expect(ann.sendMessage(said("approve", { taskId: id }))).rejects.toThrow("You may not answer");
    const following = shownBy(ann.resubscribeTask(named(id)));
    await following.next();
    expect(plain(await ann.cancelTask(named(id))).state).toBe("canceled");
    expect((await lastOf(following)).state).toBe("canceled");
    expect(plain(await ann.cancelTask(named(id))).state).toBe("canceled");
  };

  const question = async () => {
    const asked = await send(plan({ tool: "ask", input: { question: "Which?", choices: ["Red"] } }));
    expect(asked.status.message.parts[0].text).toBe("Which?\n- Red");
    const reply = { taskId: asked.id, messageId: newId() };
    const done = await send("Red", reply);
    expect(done).toMatchObject({ id: asked.id, state: "completed" });
    expect(await send("Red", reply)).toEqual(done);
  };

  const terminated = async () => {
    const contextId = newId();
    const { id } = await send(plan(refund(8)), { contextId });
    const find = async () => (await client.list()).find((each) => each.id.endsWith(contextId));
    await expect.poll(find).toBeDefined();
    await temporal.workflow.getHandle((await find())!.workflowId).terminate();
    expect(plain(await boss.getTask(named(id))).state).toBe("failed");
  };

  const cases = [repeats, approvals, unseen, neverShown, withoutRole, question];
  await Promise.all([...cases.map((each) => each()), TEST_ALL && terminated()]);
  expect([amounts(), web.errors]).toEqual([[1, 5], []]);
});

test.runIf(TEST_ALL)(
  "a stream takes back a failed attempt's text, and a task has its output or a failure without the cause",
  async ({ world, defer }) => {
    const draft = new PassThrough({ objectMode: true });
    const { client, mock, addWorker, model } = await world({
      model: [{ stream: draft, fault: "cut" }, "Right.", '{"n":7}', { fault: "denied" }, "Old."],
    });
    const typed = onClaude({ model: model(), output: z.object({ n: z.number() }) });
    await addWorker({ config: { agents: { typed } } });
    const web = await serveGateway(defer, { client, ...POLICY, agents: ["agent", "typed"] });
    const user = newId();
    const a2a = await a2aClient(web.url, user);
    draft.write("Wrong");
    const texts: string[] = [];
    for await (const { text } of shownBy(a2a.sendMessageStream(said("One.")))) {
      if (text === "Wrong") draft.end();
      texts.push(text);
    }
    expect(texts.at(-1)).toBe("Right.");

    const counted = plain(await (await a2aClient(web.url, user, "typed")).sendMessage(said("Count.")));
    expect(counted.artifacts[0].parts.at(-1).data).toEqual({ n: 7 });
    const failed = plain(await a2a.sendMessage(said("Two.")));
    expect([failed.state, failed.status.message.parts[0].text]).toEqual(["failed", "The model did not answer."]);

    const message = { kind: "message", messageId: newId(), role: "user", parts: [{ kind: "text", text: "Three." }] };
    const old = await web
      .as(user)
      .post("/agents/agent/a2a", { jsonrpc: "2.0", id: 1, method: "message/send", params: { message } });
    expect(old.body.result).toMatchObject({
      kind: "task",
      status: { state: "completed" },
      artifacts: [{ parts: [{ kind: "text", text: "Old." }] }],
    });
    expect(mock.requests).toHaveLength(5);
  },
);

test("the card and MCP's metadata tell a stranger only how to sign in, and bad requests get their codes", async ({
  world,
  defer,
}) => {
  const [{ client }, idp] = await Promise.all([world(), startIssuer(defer)]);
  const options = { client, auth: idp.auth, basePath: "/ai", descriptions: { agent: "Refunds orders." } };
  const web = await serveGateway(defer, options);
  await expect(serveGateway(defer, { ...options, descriptions: { agnet: "Typo." } })).rejects.toThrow("descriptions");
  const token = await idp.token("ann");
  const ann = web.as(token);
  const card = await (await a2aClient(`${web.url}/ai`, token)).getAgentCard();
  expect(card).toMatchObject({
    description: "Refunds orders.",
    supportedInterfaces: [{ url: `${web.url}/ai/agents/agent/a2a`, protocolVersion: "1.0" }, {}],
    securitySchemes: { bearer: { scheme: { value: { scheme: "bearer" } } } },
  });
  const proxy = { "x-forwarded-proto": "https", "x-forwarded-host": "example.com", "x-forwarded-prefix": "/v1" };
  expect((await ann.get("/ai/.well-known/agent-card.json", proxy)).body.url).toBe(
    "https://example.com/v1/ai/agents/agent/a2a",
  );
  const cardAt = (agent: string) => `/ai/agents/${agent}/a2a/.well-known/agent-card.json`;
  for (const pathOf of [cardAt, (agent: string) => `/ai/.well-known/oauth-protected-resource/agents/${agent}/mcp`]) {
    const [served, unknown] = await Promise.all([web.get(pathOf("agent")), web.get(pathOf("hidden"))]);
    expect(JSON.parse(JSON.stringify(unknown.body).replaceAll("hidden", "agent"))).toEqual(served.body);
  }
  const refused = [
    ann.get(cardAt("hidden")),
    web.as("bad").get(cardAt("agent")),
    web.get("/ai/.well-known/agent-card.json"),
  ];
  expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([404, 401, 401]);

  const challenge = (await web.post("/ai/agents/agent/mcp")).headers.get("www-authenticate")!;
  expect(await (await fetch(/resource_metadata="(.*)"/.exec(challenge)![1]!)).json()).toMatchObject({
    resource: `${web.url}/ai/agents/agent/mcp`,
    authorization_servers: [idp.issuer],
  });

  const rpc = (method: string, params = {}) => ({ jsonrpc: "2.0", id: 1, method, params });
  const table: [string, unknown, object, number, unknown][] = [
    ["a2a", "{", {}, 400, -32700],
    ["a2a", [rpc("GetTask")], {}, 400, -32600],
    ["a2a", rpc("Dance"), {}, 200, -32601],
    ["a2a", rpc("SendMessage"), {}, 200, -32602],
    ["a2a", rpc("message/send"), {}, 200, -32602],
    ["a2a", rpc("ListTasks", { pageSize: 0 }), {}, 200, -32602],
    ["a2a", rpc("GetTask", { id: "x" }), { "a2a-version": "9.0" }, 200, -32009],
    ["a2a", rpc("tasks/get", { id: "x" }), {}, 200, -32001],
    ["a2a", rpc("CreateTaskPushNotificationConfig"), {}, 200, -32003],
    ["a2a", rpc("GetTask"), { origin: "https://other.example" }, 403, "forbidden"],
    ["mcp", rpc("ping"), { origin: "https://other.example" }, 403, "forbidden"],
    ["mcp", `"${"x".repeat(2 ** 20)}"`, {}, 413, "too_large"],
  ];
  for (const [protocol, body, headers, ...expected] of table) {
    const reply = await ann.post(`/ai/agents/agent/${protocol}`, body, headers);
    expect.soft([reply.status, reply.body.error.code], JSON.stringify(body).slice(0, 80)).toEqual(expected);
  }
  expect(web.errors).toEqual([]);
});
