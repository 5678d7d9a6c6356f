import { HttpAgent } from "@ag-ui/client";
import { agentTool, askUserTool, attachment, defineTool } from "outlast";
import { type MockRequest, testAgent } from "outlast/testing";
import { z } from "zod";
import { at, newId, serveGateway } from "../gateway/support.ts";
import { projectOf } from "../support/cli.ts";
import { gate, next, ofType, turnError } from "../support/events.ts";
import { onClaude, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { call, lastWith, openRequests } from "./support.ts";

const WHERE = { question: "Where to?", choices: ["Rome", "Oslo"] };

/** A message names the tools to call. The answer is their results. */
function obeying({ text, step, messages, tools }: MockRequest) {
  // A text file goes in a message of its own, after the results.
  const { results = [] } = messages.at(messages.at(-1)?.files.length ? -3 : -1) ?? {};
  if (results.length > 0) return results.map(({ content }) => JSON.stringify(content)).join(" ");
  const names = step > 0 ? [] : text.split(" ").filter((name) => tools.includes(name));
  if (names.length === 0) return `Re: ${text}`;
  const inputOf = (name: string, index: number) =>
    name === "clerk" ? { task: "ask" } : name === "slow" ? {} : index > 0 ? { question: "When?" } : WHERE;
  return { calls: names.map((name, index) => call(name, inputOf(name, index))) };
}

const tools = { ask: askUserTool(), brief: askUserTool({ requestTimeout: "50ms" }), clerk: agentTool("agent") };

test("the owner's next message answers a question, and shares its turn's answer", async ({ start, expect }) => {
  const [asked, released] = [gate(), gate()];
  const slow = defineTool({
    description: "Book.",
    input: z.object({}),
    effect: "once",
    run: async () => released.opened.then(() => "booked"),
  });
  const late = askUserTool({ check: () => asked.opened });
  const w = await start({ agent: { tools: { ...tools, slow, late } }, model: obeying });

  const plain = async (message: string, chat = w.newChat()) => {
    const turn = await chat.send(message, { messageId: "m1" });
    const [request] = await openRequests(chat);
    expect(request).toMatchObject({ kind: "question", input: WHERE });
    const file = attachment({ data: Buffer.from("plan"), name: "plan.txt", mediaType: "text/plain" });
    const reply = () => chat.ask(`Lima, for ${message}`, { messageId: "m2", attachments: [file] });
    const answers = [await reply(), await reply(), await turn.answer()];
    expect(answers).toEqual([answers[0], answers[0], answers[0]]);
    expect(answers[0]?.text).toContain(`Lima, for ${message}`);
    const events = await chat.transcript();
    expect(ofType(events, "turn_steered")).toMatchObject([{ turn: "m1", messageId: "m2", answers: request?.id }]);
    expect(ofType(events, "request_answered")).toMatchObject([{ verdict: "resolved", messageId: "m2" }]);
    expect(ofType(events, "turn_ended")).toHaveLength(1);
    expect(lastWith(w, `Lima, for ${message}`).messages.at(-1)?.files).toHaveLength(1);
  };
  const atLength = async (chat = w.newChat()) => {
    await chat.send("clerk");
    await openRequests(chat);
    const attachments = [attachment({ data: Buffer.from("map"), name: "map.txt", mediaType: "text/plain" })];
    await chat.ask(`${"far ".repeat(3000)}Perth`, { attachments });
    expect(ofType(await chat.transcript(), "call_finished")[0]?.result).toMatch(/far Perth.*map\.txt/);
  };
  const inOrder = async (chat = w.newChat()) => {
    await chat.send("ask ask");
    await openRequests(chat, 2);
    await chat.send("Quito");
    expect((await chat.ask("May")).text).toBe('"Quito" "May"');
    expect(JSON.stringify(lastWith(w, "Quito").messages.at(-1)).match(/Quito/g)).toHaveLength(1);
  };
  const queuedEarlier = async (chat = w.newChat()) => {
    await chat.send("late");
    const queued = await chat.send("Also this");
    asked.open();
    await openRequests(chat);
    expect([(await chat.ask("Oslo")).text, (await queued.answer()).text]).toEqual(['"Oslo"', "Re: Also this"]);
  };
  const bySignal = async (chat = w.newChat({ actor: { id: "ann" } })) => {
    const turn = await chat.send("ask");
    await openRequests(chat);
    const handle = w.temporal.workflow.getHandle(chat.workflowId);
    for (const id of ["bob", "ann"]) await handle.signal("send", { id, text: `From ${id}`, actor: { id } });
    expect((await turn.answer()).text).toBe('"From ann"');
  };
  const edited = async (chat = w.newChat()) => {
    await chat.send("ask slow");
    await openRequests(chat);
    const turn = await chat.send("Minsk", { messageId: "m2" });
    released.open();
    await turn.answer();
    await chat.ask("Riga", { replaces: "m2" });
    const read = JSON.stringify(lastWith(w, "Riga").messages);
    expect([read.includes("Minsk"), read.includes("booked")]).toEqual([false, true]);
  };
  const stopped = async (chat = w.newChat()) => {
    const turn = await chat.send("clerk");
    await openRequests(chat);
    expect((await chat.ask("Never mind", { whenBusy: "interrupt" })).text).not.toBe('"Never mind"');
    expect([(await turnError(turn.answer())).reason, await chat.requests()]).toEqual(["cancelled", []]);
  };
  const unanswered = async (chat = w.newChat()) => {
    expect((await chat.ask("brief")).text).toContain("no answer in time");
    expect((await chat.ask("Afterwards")).text).toBe("Re: Afterwards");
    const turn = await chat.send("ask");
    await chat.deny((await next(turn, "request_opened")).request.id, { by: "ann" });
    expect((await turn.answer()).text).toContain("declined");
    for (const message of ["ask", "clerk"]) expect((await w.client.run("agent", message)).text).toContain("Nobody");
  };
  await Promise.all([
    plain("ask"),
    plain("clerk"),
    atLength(),
    inOrder(),
    queuedEarlier(),
    bySignal(),
    edited(),
    stopped(),
    unanswered(),
  ]);
});

test("a question outlasts its worker and a rollover", async ({ world, expect }) => {
  const w = await world({ model: obeying });
  const setup = { agent: { tools }, config: { rolloverEvents: 40 } };
  const worker = await w.addWorker(setup);
  const turn = await w.chat.send("ask clerk");
  await openRequests(w.chat, 2);
  const handle = w.temporal.workflow.getHandle(w.chat.workflowId);
  const { runId } = await handle.describe();
  while ((await handle.describe()).runId === runId) await handle.signal("ping");
  await worker.shutdown();
  await Promise.all([
    w.addWorker(setup),
    handle.signal("send", { id: "m2", text: "Rome", actor: { id: "anonymous" } }),
  ]);
  await w.chat.send("Oslo");
  // Either question may have opened first.
  expect((await turn.answer()).text).toMatch(/Rome.*Oslo|Oslo.*Rome/);
  expect(taskFailures(await w.histories())).toEqual([]);
});

test("at the gateway only the owner answers, and in the chat the next line does", async ({ start, defer, expect }) => {
  const w = await start({ agent: { tools }, model: obeying });
  const [ann, id] = [newId(), newId()];
  const auth = (request: Request) => ({ id: request.headers.get("authorization")?.slice(7) ?? "" });
  const gateway = await serveGateway(defer, { client: w.client, auth, isOperator: () => true });
  await gateway.as(ann).post(at(id, "/messages"), { text: "ask" });
  const events = await gateway.as(ann).follow(at(id, "/events"));
  const { request } = await events.until("request_opened");
  const answer = { verdict: "resolved", result: "Rome" };
  const { workflowId } = (await gateway.as(ann).get(at(id))).body;
  const others = [
    at(id, `/requests/${request.id}`),
    `/requests/${request.id}?workflowId=${encodeURIComponent(workflowId)}`,
  ];
  const refused = await Promise.all(others.map((path) => gateway.as("bob").post(path, answer)));
  expect(refused.map(({ status }) => status)).toEqual([404, 403]);
  expect((await gateway.as(ann).post(at(id, `/requests/${request.id}`), answer)).status).toBe(200);
  expect((await events.until("model_replied")).text).toBe('"Rome"');
  await events.close();

  const { stdout } = await projectOf(w).run(["chat", "agent"], { stdin: "ask\n2\n" });
  expect(stdout).toMatch(/Where to\?\n {2}1\. Rome\n {2}2\. Oslo\n.*"Oslo"/s);
});

test("an AG-UI client gets an interrupt, which a resume or a message answers", async ({ start, defer, expect }) => {
  const w = await start({ agent: { tools }, model: obeying });
  const { url } = await serveGateway(defer, { client: w.client });
  const answering = async (byMessage: boolean) => {
    const agent = new HttpAgent({ url: `${url}/agents/agent/ag-ui`, threadId: newId() });
    agent.addMessage({ id: "m1", role: "user", content: "ask" });
    await agent.runAgent();
    expect(agent.pendingInterrupts).toMatchObject([{ reason: "input_required", message: "Where to?" }]);
    const interruptId = agent.pendingInterrupts[0]?.id ?? "";
    if (byMessage) agent.addMessage({ id: "m2", role: "user", content: "Rome" });
    const entry = byMessage
      ? ({ status: "cancelled" } as const)
      : ({ status: "resolved", payload: { answer: "Rome" } } as const);
    await agent.runAgent({ resume: [{ interruptId, ...entry }] });
    expect(agent.messages.at(-1)).toMatchObject({ role: "assistant", content: '"Rome"' });
  };
  await Promise.all([answering(true), answering(false)]);
});

test("testAgent takes the answer as a message", async ({ expect }) => {
  const chat = await testAgent(onClaude({ tools: { ask: askUserTool() } }), {
    script: [{ calls: [call("ask", WHERE)] }, "Booked."],
  });
  await chat.send("Book a trip");
  await chat.nextRequest();
  expect((await chat.ask("Rome")).text).toBe("Booked.");
  await chat.close();
});
