import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { askUserTool } from "outlast";
import { expect } from "vitest";
import { obedient, plan, refundTool } from "../calls/support.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { at, newId, serveGateway } from "./support.ts";
import { a2aClient, lastOf, MCP_CLIENTS, mcpClient, POLICY, restartable, said, shownBy } from "./task-support.ts";

const QUESTION = { tool: "ask", input: { question: "Which?" } };
const refund = (orderId: string, amount = 1) => ({ tool: "refund", input: { order_id: orderId, amount } });

/** Answers a question, approves an amount of 1, and closes any other form. */
function elicit({ message, requestedSchema }: any) {
  if (requestedSchema.properties.answer) return { action: "accept", content: { answer: "Red" } };
  return message.includes('"amount":1') ? { action: "accept", content: { approved: true } } : { action: "cancel" };
}

test("an agent is an MCP tool and a task for each client, with its questions and approvals", async ({
  start,
  defer,
}) => {
  const { tool, runs } = refundTool({ needsApproval: true });
  const { client, mock } = await start({ agent: { tools: { refund: tool, ask: askUserTool() } }, model: obedient });
  const web = await serveGateway(defer, { client, ...POLICY });
  const { url } = web;
  const paid = (id: string) => runs.filter(({ order_id }) => order_id === id).map(({ amount }) => amount);

  const withElicitation = async (kind: (typeof MCP_CLIENTS)[number]) => {
    const { ask, tools, client: own } = await mcpClient(defer, kind, { url, user: `boss${newId()}`, elicit });
    expect(tools).toMatchObject([{ name: "ask", inputSchema: { required: ["message"] } }]);
    const [id, progress] = [newId(), [] as any[]];
    const args = { message: plan(QUESTION, refund(id), refund(id, 2), "Paid."), messageId: id };
    const done = await ask(args, { onprogress: (each: unknown) => progress.push(each) });
    expect(done.content[0].text).toBe("Paid.");
    expect(progress.map(({ message }) => message)).toContain("Which?");
    expect((await ask(args)).structuredContent).toEqual(done.structuredContent);
    const inMeta = { name: "ask", arguments: { message: args.message }, _meta: { messageId: id } };
    expect((await own.callTool(inMeta)).structuredContent).toEqual(done.structuredContent);
    expect(paid(id)).toEqual([1]);
    expect(mock.requests.filter(({ text }) => text === args.message)).toHaveLength(4);
    expect(await ask({ ...args, message: "Other." })).toMatchObject({ isError: true });
    expect(await ask({ text: "Hi." })).toMatchObject({ isError: true });
  };

  const without = async (kind: (typeof MCP_CLIENTS)[number]) => {
    const [user, id] = [`boss${newId()}`, newId()];
    const { ask } = await mcpClient(defer, kind, { url, user });
    const asked = (await ask({ message: plan(QUESTION) })).structuredContent;
    expect(asked).toMatchObject({ status: "input_required", text: "Which?" });
    const { conversation } = asked;
    expect((await ask({ message: "Red", conversation })).structuredContent.status).toBe("completed");
    const args = { message: plan(refund(id)), conversation, messageId: id };
    const [request] = (await ask(args)).structuredContent.requests;
    await web.as(user).post(at(conversation, `/requests/${request.id}`), { verdict: "approved" });
    expect([(await ask(args)).structuredContent.status, paid(id)]).toEqual(["completed", [1]]);
  };

  const withoutRole = async () => {
    const [user, id] = [newId(), newId()];
    const { ask } = await mcpClient(defer, "1.x", { url, user, elicit });
    const denials: Promise<unknown>[] = [];
    const deny = async () => {
      const { requests } = (await web.as(user).get(at(id))).body;
      await web.as(user).post(at(id, `/requests/${requests[0].id}`), { verdict: "denied" });
    };
    const onprogress = ({ message }: any) => message.includes("needs an approver") && denials.push(deny());
    await ask({ message: plan(refund(id)), conversation: id }, { onprogress });
    await Promise.all(denials);
    expect([denials.length > 0, paid(id)]).toEqual([true, []]);
  };

  const oldTasks = async () => {
    const [{ client: own }, id] = [await mcpClient(defer, "1.x", { url, user: `boss${newId()}`, elicit }), newId()];
    const { tasks } = own.experimental;
    const begin = async (message: string) =>
      (await tasks.callToolStream({ name: "ask", arguments: { message } }).next()).value.task.taskId;
    const taskId = await begin(plan(refund(id), "Paid."));
    await expect.poll(async () => (await tasks.getTask(taskId)).status).toBe("input_required");
    expect((await tasks.getTaskResult(taskId, CallToolResultSchema)).content[0].text).toBe("Paid.");
    expect([(await tasks.getTask(taskId)).status, paid(id)]).toEqual(["completed", [1]]);
    await expect(tasks.cancelTask(taskId)).rejects.toMatchObject({ code: -32602 });
    expect((await tasks.cancelTask(await begin(plan(QUESTION)))).status).toBe("cancelled");
  };

  const newTasks = async () => {
    const [tasks, theirs, id] = [new TasksClientExtension(), new TasksClientExtension(), newId()];
    await mcpClient(defer, "2.x in 2026", { url, user: `boss${newId()}`, elicit, extensions: [tasks] });
    await mcpClient(defer, "2.x in 2026", { url, user: `boss${newId()}`, extensions: [theirs] });
    const begin = async (message: string) =>
      ((await tasks.callTool({ name: "ask", arguments: { message } })) as any).task.taskId;
    const taskId = await begin(plan(refund(id), "Paid."));
    await expect(theirs.get(taskId)).rejects.toMatchObject({ code: -32602 });
    const onUpdate = async ({ inputRequests = {} }: any) => {
      for (const [key, { params }] of Object.entries<any>(inputRequests))
        await tasks.update(taskId, { [key]: elicit(params) } as any);
    };
    const done = await tasks.waitFor(taskId, { pollIntervalMs: 100, onUpdate });
    expect([done, paid(id)]).toMatchObject([{ result: { structuredContent: { text: "Paid." } } }, [1]]);
    const waiting = await begin(plan(QUESTION));
    await tasks.cancel(waiting);
    expect((await tasks.get(waiting)).status).toBe("cancelled");
  };

  await Promise.all([
    withElicitation("1.x"),
    withElicitation("2.x in 2026"),
    without("1.x"),
    oldTasks(),
    newTasks(),
    ...(TEST_ALL ? [withoutRole(), withElicitation("2.x"), without("2.x in 2026")] : []),
  ]);
  expect(web.errors).toEqual([]);
});

test("A2A and MCP clients get their answers through a killed worker and a restarted gateway", async ({
  world,
  defer,
}) => {
  const [opened, points] = await Promise.all([world({ model: obedient }), startPoints()]);
  defer(points.close);
  const config = new URL("../conversations/crashes.config.mjs", import.meta.url);
  const setup = { config, env: { ...points.env, HEARTBEAT: "2s" }, defer };
  const worker = await spawnWorker(opened, setup);
  const { url, restart, errors } = await restartable(defer, opened.addClient);
  const user = newId();
  const names = ["a2a", ...MCP_CLIENTS].map((_, index) => `client${index}`);
  const [a2aText, ...texts] = names.map((id) =>
    plan({ tool: "once", input: { id } }, { tool: "read", input: { id } }, id),
  );
  const held = names.map((id) => points.hold(`${id}:read:effect`));

  const a2a = await a2aClient(url, user);
  const message = said(a2aText!);
  const stream = shownBy(a2a.sendMessageStream(message));
  const { id } = (await stream.next()).value!;
  const cut = lastOf(stream).catch(() => {});
  const clients = await Promise.all(MCP_CLIENTS.map((kind) => mcpClient(defer, kind, { url, user })));
  const broken = new AbortController();
  const calls = clients.map(({ ask }, index) => {
    const send = (signal?: AbortSignal) => ask({ message: texts[index], messageId: names[index + 1] }, { signal });
    // The earlier protocol resumes a call by itself. In that of 2026 the caller repeats it.
    return MCP_CLIENTS[index] === "2.x in 2026" ? send(broken.signal).catch(() => send()) : send();
  });
  await Promise.all(held);
  await worker.kill();
  await restart();
  broken.abort();
  await cut;

  const again = names.map((name) => points.hold(`${name}:read:effect`));
  const resumed = shownBy(a2a.resubscribeTask({ id, tenant: "" }));
  await Promise.all([resumed.next(), spawnSurvivor(opened, setup)]);
  for (const release of await Promise.all(again)) release();
  expect(await lastOf(resumed)).toEqual({ id, state: "completed", text: names[0] });
  expect((await Promise.all(calls)).map(({ content }) => content[0].text)).toEqual(names.slice(1));
  expect(await a2a.sendMessage(message)).toMatchObject({ id });
  expect(names.map((name) => points.count(`${name}:once:effect`))).toEqual([1, 1, 1, 1]);
  expect([opened.mock.requests.length, errors]).toEqual([12, []]);
});
