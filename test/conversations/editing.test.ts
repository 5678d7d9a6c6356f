import { randomUUID } from "node:crypto";
import { HttpAgent } from "@ag-ui/client";
import { agentTool, attachment, defineTool } from "outlast";
import { type Conversation, type PastMessage, readExport, recordedSteps } from "outlast/client";
import type { MockRequest } from "outlast/testing";
import { z } from "zod";
import { serveGateway } from "../gateway/support.ts";
import { projectOf } from "../support/cli.ts";
import { gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";

const KEYS = `k1:${Buffer.alloc(32, 7).toString("base64")}`;
const input = z.object({ order: z.string(), currency: z.string().default("EUR") });

/** Calls the tool that a message names, as in "refund A" or "delegate refund A". A summary keeps each code. */
function obeying({ text, step, system, tools }: MockRequest) {
  if (system.startsWith("Summarize")) return `A summary. ${text.match(/code-\w+/g) ?? ""}`;
  const [tool = "", order = ""] = text.split(" ");
  if (step > 0 || !tools.includes(tool)) return `Re: ${text.slice(0, 40)}`;
  const task = text.slice(tool.length + 1);
  return { reasoning: "Hm.", calls: [{ tool, input: tool === "delegate" ? { task } : { order } }] };
}

function shop() {
  const [paid, keys, began] = [[] as string[], [] as string[], gate()];
  const [id, holding] = [randomUUID(), gate<unknown>()];
  const once = { description: "Work.", input, effect: "once" } as const;
  const run = ({ order }: { order: string }) => ({ receipt: `receipt-${order}-${paid.push(order)}` });
  const tools = {
    refund: defineTool({ ...once, run }),
    guarded: defineTool({ ...once, needsApproval: true, run }),
    keyed: defineTool({ ...once, key: ({ order }) => `${id}/${order}`, run }),
    lost: defineTool({ ...once, run: (args) => Promise.reject(new Error(`No reply for ${run(args).receipt}`)) }),
    held: defineTool({
      ...once,
      run: (args, { signal }) => Promise.resolve(holding.open(run(args))).then(() => untilAbort(signal)),
    }),
    save: defineTool({ ...once, effect: "idempotent", run: (_, { idempotencyKey }) => keys.push(idempotencyKey) }),
    slow: defineTool({
      ...once,
      background: { after: "1ms" },
      run: (_, { signal }) => Promise.resolve(began.open()).then(() => untilAbort(signal)),
    }),
  };
  return { tools, keys, began, holding, timesPaid: (order: string) => paid.filter((each) => each === order).length };
}

/** All that the model read with the last message that has this text. */
function readWith({ mock }: World, text: string): string {
  return JSON.stringify(mock.requests.findLast((each) => each.text === text && each.step === 0)?.messages);
}

const textsIn = async (chat: Conversation, options = {}) =>
  ofType(await chat.transcript(options), "turn_started").map(({ text }) => text);
const statuses = ({ calls }: { calls: { status: string }[] }) => calls.map(({ status }) => status);

test("an edit or a regeneration takes words back, and never deeds", async ({ world, expect }) => {
  const { tools, timesPaid, keys, began, holding } = shop();
  const w = await world({ model: obeying });
  const clerk = { model: w.model(), tools: { refund: tools.refund, held: tools.held } };
  const delegate = agentTool(clerk, { description: "A clerk." });
  await w.addWorker({ agent: { tools: { ...tools, delegate } }, modelOptions: { contextWindow: 20_000 } });

  const regenerating = async (chat = w.newChat()) => {
    await chat.ask("refund A", { messageId: "m1" });
    for (const messageId of ["r1", "r2", "r1"])
      expect(statuses(await (await chat.regenerate({ messageId })).answer())).toEqual(["denied"]);
    expect(readWith(w, "refund A")).toContain("receipt-A");
    expect([timesPaid("A"), await textsIn(chat)]).toEqual([1, ["refund A"]]);
    const all = await chat.transcript({ all: true });
    expect(ofType(all, "turns_replaced").map(({ messageId, turn }) => [messageId, turn])).toEqual([
      ["m1", "r1"],
      ["r1", "r2"],
    ]);
    expect(ofType(await chat.transcript({ after: all[0]!.cursor }), "turns_replaced")).toHaveLength(2);
    const steps = [...recordedSteps(readExport(JSON.stringify(await chat.export())))];
    expect(steps.map(({ input }) => input?.prompt().messages.length)).toEqual([1, 3, 1, 3, 1, 3]);
    await chat.ask("refund A");
    expect(timesPaid("A")).toBe(2);
  };
  const editingSeveral = async (chat = w.newChat({ actor: { id: "u1" } })) => {
    for (const text of ["keep this", "secret plan", "delegate refund B"]) await chat.ask(text, { messageId: text });
    expect(statuses(await chat.ask("refund B", { replaces: "secret plan" }))).toEqual(["denied"]);
    expect(readWith(w, "refund B")).toMatch(/keep this.*receipt-B/);
    expect(readWith(w, "refund B")).not.toMatch(/secret|delegate/);
    expect([timesPaid("B"), await textsIn(chat)]).toEqual([1, ["keep this", "refund B"]]);
    for (const replaces of ["delegate refund B", "never sent"])
      await expect(chat.send("Again", { replaces })).rejects.toMatchObject({ code: "not_found" });
    const other = w.client.conversationOf(chat.workflowId, { actor: { id: "u2" } });
    const tries = [
      () => other.send("Mine", { replaces: "keep this" }),
      () => other.regenerate(),
      () => other.fork(randomUUID()),
      () => other.import([{ role: "user", text: "Mine" }]),
      () => other.rename("Mine"),
    ];
    for (const each of tries) await expect(each()).rejects.toMatchObject({ code: "wrong_actor" });
  };
  const replacingOpenWork = async (chat = w.newChat()) => {
    await chat.ask("slow C", { messageId: "m1" });
    await began.opened;
    const waiting = await chat.send("guarded C");
    await next(waiting, "request_opened");
    const queued = await chat.send("And then");
    await chat.ask("Never mind", { replaces: "m1" });
    for (const turn of [waiting, queued]) expect((await turnError(turn.answer())).reason).toBe("cancelled");
    expect(readWith(w, "Never mind")).toMatch(/slow.{1,80}unknown/);
    expect(await next(chat, "call_finished", ({ tool }) => tool === "slow")).toMatchObject({ status: "unknown" });
    expect([await chat.requests(), await textsIn(chat)]).toEqual([[], ["Never mind"]]);
  };
  const keepingKeys = async (chat = w.newChat()) => {
    await chat.ask("hello", { messageId: "m1" });
    await chat.ask("save D");
    await chat.ask("save D", { replaces: "m1" });
    await (await chat.fork(randomUUID(), { before: "m1" })).ask("save D");
    const copy = await chat.fork(randomUUID());
    await (await copy.regenerate()).answer();
    await copy.ask("save D");
    expect(keys.map((key) => key === keys[0])).toEqual([true, true, true, true, false]);
  };
  const unsure = async (chat = w.newChat()) => {
    const asksFirst = async (of: Conversation, text: string, options = {}) => {
      const turn = await of.send(text, options);
      expect((await next(turn, "request_opened")).request.kind).toBe("approval");
    };
    await chat.ask("lost F", { messageId: "m1" });
    const copy = await chat.fork(randomUUID());
    await copy.ask("keyed G", { messageId: "m2" });
    expect(statuses(await (await copy.regenerate()).answer())).toEqual(["denied"]);
    await asksFirst(copy, "lost F");
    await chat.send("delegate held H");
    await holding.opened;
    await asksFirst(await chat.fork(randomUUID()), "held H");
    await asksFirst(chat, "held H", { replaces: "m1" });
    expect(["F", "G", "H"].map(timesPaid)).toEqual([1, 1, 1]);
  };
  const importing = async (chat = w.newChat()) => {
    // More user's messages than a conversation remembers by id, and more text than two summaries can read.
    const past: PastMessage[] = Array.from({ length: 2020 }, (_, n) =>
      n % 2
        ? { role: "assistant", text: `Reply ${n}` }
        : { role: "user", id: `m${n}`, text: `${n === 4 ? "code-old" : n} ${"ab ".repeat(10)}` },
    );
    past.push({ role: "assistant", calls: [{ tool: "refund", input: { order: "E" }, result: "receipt-old" }] });
    await chat.import(past);
    expect(statuses(await chat.ask("refund E", { replaces: "m2018" }))).toEqual(["ok"]);
    await chat.import(past);
    await expect(chat.import(past.slice(0, 2))).rejects.toMatchObject({ code: "conflict" });
    await expect(w.newChat().import([{ role: "system" } as never])).rejects.toThrow("import[0].role");
    expect(readWith(w, "refund E")).toContain("A summary. code-old");
    await chat.ask("Start over", { replaces: "m2" });
    expect(await textsIn(chat)).toEqual([past[0]!.text, "Start over"]);
    expect(readWith(w, "Start over")).toMatch(/Reply 1.*receipt-E/);
    expect(readWith(w, "Start over")).not.toMatch(/A summary|Reply 3/);
    expect((await turnError(chat.ask("Where?", { replaces: "never sent" }))).reason).toBe("replace_failed");
  };
  const halfImported = async (actor = { id: "u1" }, chat = w.newChat({ actor })) => {
    await w.temporal.workflow.start("outlastConversation", {
      ...{ workflowId: chat.workflowId, taskQueue: w.settings.taskQueue },
      args: [{ version: 1, agent: "agent" }],
    });
    const part = { id: "i", part: 1, parts: 2, actor, messages: [{ role: "user", text: "Hi." }] };
    await w.temporal.workflow.getHandle(chat.workflowId).executeUpdate("import", { args: [part] });
    for (const each of [() => chat.send("More"), () => chat.fork(randomUUID())])
      await expect(each()).rejects.toMatchObject({ code: "importing" });
  };
  await Promise.all([
    halfImported(),
    regenerating(),
    editingSeveral(),
    replacingOpenWork(),
    keepingKeys(),
    unsure(),
    importing(),
  ]);
});

test("a fork stands alone once its source is deleted, with encrypted storage", async ({ start, folder, expect }) => {
  const { tools, timesPaid } = shop();
  const w = await start({
    model: obeying,
    agent: { tools },
    config: { rolloverEvents: 60 },
    settings: { storage: folder, keys: KEYS, encrypt: true } as never,
  });
  const chat = w.newChat({ actor: { id: "u1", tenant: "acme" } });
  const attachments = [attachment({ mediaType: "text/plain", name: "notes.txt", data: Buffer.from("The notes") })];
  await chat.ask("refund A", { attachments });
  await chat.ask("hello", { messageId: "m2" });
  await chat.ask("refund B");
  await (await chat.regenerate({ replaces: "m2" })).answer();
  expect((await w.histories(chat)).length).toBeGreaterThan(1);
  const id = randomUUID();
  const copy = await w.client.conversationOf(chat.workflowId).fork(id, { before: "m2" });
  await chat.delete();
  await w.client.prune({ olderThan: "0s" });
  await chat.fork(id, { before: "m2" });
  await expect(copy.fork(id)).rejects.toMatchObject({ code: "invalid_input" });

  expect(await copy.actor()).toMatchObject({ id: "u1", tenant: "acme" });
  expect(statuses(await copy.ask("refund B"))).toEqual(["denied"]);
  expect(statuses(await (await copy.regenerate()).answer())).toEqual(["denied"]);
  const [first] = w.mock.requests.at(-1)!.messages;
  expect(Buffer.from(first!.files[0]!.bytes).toString()).toBe("The notes");
  expect([timesPaid("B"), await textsIn(copy)]).toEqual([1, ["refund A", "refund B"]]);
  await copy.ask("refund B");
  expect(timesPaid("B")).toBe(2);
});

test("the gateway, AG-UI and the CLI edit, fork, import and rename", async ({ start, defer, expect }) => {
  const { tools, timesPaid } = shop();
  const w = await start({ model: obeying, agent: { tools } });
  const { url, get, post } = await serveGateway(defer, { client: w.client });
  const pathOf = (id: string) => `/agents/agent/conversations/${id}`;
  const shown = async (id: string) =>
    ofType((await get(pathOf(id))).body.events, "turn_started").map(({ text }) => text);

  const overHttp = async ([id, copy] = [randomUUID(), randomUUID()]) => {
    const answered = async (route: string, body: object) =>
      (await get(`${pathOf(id)}/messages/${(await post(`${pathOf(id)}/${route}`, body)).body.messageId}`)).body;
    const messages = ["one", "two"].map((text) => ({ role: "user", id: text, text, at: "2020-01-01T00:00:00Z" }));
    expect((await post(`${pathOf(id)}/import`, { messages })).status).toBe(200);
    expect(statuses(await answered("messages", { text: "refund A", replaces: "two" }))).toEqual(["ok"]);
    expect(statuses(await answered("regenerate", {}))).toEqual(["denied"]);
    const { workflowId } = (await post(`${pathOf(id)}/fork`, { id: copy })).body;
    expect(await shown(copy)).toEqual(["one", "refund A"]);
    await post(`${pathOf(copy)}/rename`, { title: "Rome" });
    expect((await w.temporal.workflow.getHandle(workflowId).describe()).memo?.outlastTitle).toBe("Rome");
    expect((await post(`${pathOf(randomUUID())}/rename`, { title: "Rome" })).status).toBe(404);
    const forked = await projectOf(w).run(["fork", workflowId, "--before", "one", "--message", "refund A", "--json"]);
    expect(statuses(JSON.parse(forked.stdout))).toEqual(["denied"]);
    expect(timesPaid("A")).toBe(1);
  };
  const overAgUi = async (threadId = randomUUID()) => {
    const agent = new HttpAgent({ url: `${url}/agents/agent/ag-ui`, threadId });
    const run = async (kept: number, said?: { id: string; content: string }, options = {}) => {
      agent.setMessages([...agent.messages.slice(0, kept), ...(said ? [{ role: "user" as const, ...said }] : [])]);
      await agent.runAgent(options);
      const texts = agent.messages.flatMap(({ role, content }) => (role === "user" ? [content] : []));
      expect([await shown(threadId), agent.messages.at(-1)?.content]).toEqual([texts, `Re: ${texts.at(-1)}`]);
      return texts;
    };
    agent.setMessages([
      { id: "u0", role: "user", content: "earlier" },
      { id: "a0", role: "assistant", content: "Noted." },
    ]);
    const first = { id: "u1", content: "refund B" };
    const answers = () => w.mock.requests.filter(({ text, step }) => text === first.content && step === 0).length;
    expect(await run(2, first, { runId: "one" })).toEqual(["earlier", "refund B"]);
    const counts = [];
    for (const runId of ["one", "two", "two", "one"]) counts.push(await run(3, undefined, { runId }).then(answers));
    counts.push(await run(3, undefined, { forwardedProps: { regenerate: true } }).then(answers));
    expect(counts).toEqual([1, 2, 2, 2, 3]);
    expect(await run(2, { id: "u1", content: "same id" })).toEqual(["earlier", "same id"]);
    expect(await run(2, { id: "u2", content: "refund B" })).toEqual(["earlier", "refund B"]);
    expect(await run(2, first)).toEqual(["earlier", "refund B"]);
    expect(await run(1)).toEqual(["earlier"]);
    // A client that lost its connection was never shown this answer, so it only rejoins.
    const { workflowId } = (await post(`${pathOf(threadId)}/messages`, { text: "unseen", messageId: "u3" })).body;
    await get(`${pathOf(threadId)}/messages/u3`);
    await run(2, { id: "u3", content: "unseen" });
    expect((await w.client.conversationOf(workflowId).transcript()).at(-1)?.turn).toBe("u3");
    expect(timesPaid("B")).toBe(1);

    // This gateway has never seen the client.
    agent.url = `${(await serveGateway(defer, { client: w.client })).url}/agents/agent/ag-ui`;
    await run(3);
    expect(w.mock.requests.filter(({ text }) => text === "unseen")).toHaveLength(2);
    // The client lacks the turns of another tab, and takes them back neither by a new message nor by a reconnect.
    const elsewhere = async (text: string) => {
      await post(`${pathOf(threadId)}/messages`, { text, messageId: text });
      await get(`${pathOf(threadId)}/messages/${text}`);
    };
    await elsewhere("tab1");
    expect(await run(4, { id: "u4", content: "stale" })).toEqual(["earlier", "unseen", "tab1", "stale"]);
    await elsewhere("tab2");
    expect(await run(7)).toEqual(["earlier", "unseen", "tab1", "stale", "tab2"]);
  };
  await Promise.all([overHttp(), overAgUi()]);
});
