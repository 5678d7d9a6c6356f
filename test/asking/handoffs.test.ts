import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Agent, agentTool, defineConfig, defineTool, handoffTool, type TurnEnd } from "outlast";
import type { Conversation } from "outlast/client";
import { type MockRequest, replay, saveCase } from "outlast/testing";
import { z } from "zod";
import { effectsCut } from "../../core/journal/compaction.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { scripted } from "../evals/support.ts";
import { gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { CLAUDE, onClaude, test, type World } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { call, lastWith } from "./support.ts";

const OTHER = "us.anthropic.claude-haiku-4-5-20251001-v1:0";

/** Each step of a turn calls the next word's tools, as in "look+to_billing refund". The answer names the agent. */
function obeying({ text, step, system, tools }: MockRequest) {
  const words =
    text === "bounce" ? [tools.find((name) => name.startsWith("to_")) ?? ""] : text.split(" ").slice(step, step + 1);
  const names = words.flatMap((word) => word.split("+")).filter((name) => tools.includes(name));
  if (names.length === 0 || step > 5) return system.startsWith("form") ? '{"total":3}' : system;
  const inputOf = (name: string) =>
    name === "clerk" ? { task: "to_billing" } : name.startsWith("to_") ? { reason: "Money" } : {};
  return { reasoning: "Hm.", calls: names.map((name) => call(name, inputOf(name))) };
}

function team(w: World) {
  const paid: string[] = [];
  const work = { description: "Work.", input: z.object({}) };
  const refund = defineTool({ ...work, effect: "once", run: (_, { workflowId }) => paid.push(workflowId) });
  const look = defineTool({ ...work, effect: "read", run: () => "seen" });
  const thinking = { reasoning: { budgetTokens: 1024 } };
  const handoffs = { to_billing: handoffTool("billing"), to_form: handoffTool("form") };
  const agent: Agent = {
    model: w.model(CLAUDE, thinking),
    instructions: "triage",
    tools: { look, refund, ...handoffs, clerk: agentTool("agent") },
  };
  const billing: Agent = {
    model: w.model(OTHER, thinking),
    instructions: "billing",
    tools: { refund, to_agent: handoffTool("agent") },
    beforeTurn: () => "Gold plan",
  };
  const form: Agent = { model: w.model(), instructions: "form", output: z.object({ total: z.number() }) };
  return { agent, billing, form, look, paid };
}

const statuses = ({ calls }: { calls: { status: string }[] }) => calls.map(({ status }) => status);
const whoHas = async (chat: Conversation, options = {}) => (await chat.ask("Who?", options)).text;

test("after a handoff the other agent has the conversation", async ({ world, expect }) => {
  const w = await world({ model: obeying });
  const { agent, billing, form, paid } = team(w);
  const ended = gate<TurnEnd>();
  const onTurnEnd = (end: TurnEnd) => end.workflowId === w.chat.workflowId && end.messageId === "m1" && ended.open(end);
  const thrifty: Agent = { ...agent, limits: () => ({ conversation: { tokens: 1 } }) };
  const lost: Agent = { model: w.model(), tools: () => ({ to_nobody: handoffTool("nobody") }) };
  await w.addWorker({ agent: { ...agent, onTurnEnd }, config: { agents: { billing, form, thrifty, lost } } });

  const handedOver = async ({ chat } = w) => {
    const message = "look+to_billing+to_form+refund refund";
    const answer = await chat.ask(message, { messageId: "m1" });
    expect([answer.text, ...statuses(answer)]).toEqual(["billing", "ok", "ok", "denied", "ok", "denied"]);
    expect(paid.filter((id) => id === chat.workflowId)).toHaveLength(1);
    const request = lastWith(w, message);
    expect(request).toMatchObject({ modelId: OTHER, tools: ["refund", "to_agent"] });
    expect(JSON.stringify(request.messages)).toMatch(/taken.*Money.*Gold plan.*seen/);
    expect(await ended.opened).toMatchObject({ text: "billing", calls: { length: 5 } });
    expect(await whoHas(chat)).toBe("billing");
    await expect
      .poll(() => w.client.list({ agent: "agent", idPrefix: chat.workflowId.slice(6) }))
      .toMatchObject([{ handedTo: "billing" }]);
    expect([(await chat.ask("to_agent")).text, await whoHas(chat)]).toEqual(["triage", "triage"]);
    expect(ofType(await chat.transcript(), "handed_off")).toMatchObject([
      { from: "agent", to: "billing", cause: "call", reason: "Money" },
      { from: "billing", to: "agent" },
    ]);
  };
  const rewound = async (chat = w.newChat()) => {
    await chat.ask("Hello");
    await chat.ask("look to_billing", { messageId: "m2" });
    await chat.ask("More", { messageId: "m3" });
    const forks = await Promise.all(
      [{}, { before: "m2" }, { agent: "form" }].map((own) => chat.fork(randomUUID(), own)),
    );
    expect(await Promise.all(forks.map((each) => whoHas(each)))).toEqual(["billing", "triage", '{"total":3}']);
    expect(await whoHas(forks[0] as Conversation, { replaces: "m2" })).toBe("triage");
    expect(await whoHas(chat, { replaces: "m3" })).toBe("billing");
    expect((await chat.ask("Afresh", { replaces: "m2" })).text).toBe("triage");
    expect(JSON.stringify(lastWith(w, "Afresh").messages)).not.toMatch(/look|billing/);
  };
  const others = async () => {
    expect(statuses(await w.newChat().ask("bounce"))).toEqual(["ok", "ok", "ok", "ok", "ok", "denied"]);
    expect((await w.client.run("agent", "to_form")).output).toEqual({ total: 3 });
    const chat = w.newChat();
    expect((await chat.ask("clerk")).text).toBe("triage");
    expect(ofType(await chat.transcript(), "call_finished")).toMatchObject([{ result: "billing" }]);
    expect((await turnError(w.client.run("thrifty", "to_billing"))).reason).toBe("budget");
    expect((await turnError(w.client.run("lost", "Hi"))).message).toMatch(/is not in config.agents.*"nobody"/);
  };
  await Promise.all([handedOver(), rewound(), others()]);
});

test("a handoff outlasts a rollover, a retry and a deploy, even one that removes the agent", async ({
  world,
  expect,
}) => {
  let isDown = true;
  const w = await world({
    model: (request) => (request.system === "billing" && isDown ? { fault: "denied" } : obeying(request)),
  });
  const { agent, billing, form, look } = team(w);
  const config = { rolloverEvents: 40, deployGrace: "100ms" } as const;
  const worker = await w.addWorker({ agent, config: { ...config, agents: { billing, form } } });
  const turn = await w.chat.send("to_billing");
  await turnError(turn.answer());
  isDown = false;
  expect((await (await turn.retry()).answer()).text).toBe("billing");
  while ((await w.histories()).length < 2) await whoHas(w.chat);
  expect(await whoHas(w.chat)).toBe("billing");

  await worker.shutdown();
  await w.addWorker({ agent: { ...agent, tools: { look } }, config });
  expect(await w.chat.ask("Who?")).toMatchObject({ text: "triage", warnings: [expect.stringContaining('"billing"')] });
  expect(ofType(await w.chat.transcript(), "handed_off").at(-1)).toMatchObject({ to: "agent", cause: "removed" });
  expect(taskFailures(await w.histories())).toEqual([]);
});

test("a handoff keeps to Stop, undo and toolChoice, and replay knows whose step is whose", async ({
  world,
  folder,
  expect,
}) => {
  const w = await world({ model: obeying });
  const work = { description: "Work.", input: z.object({}) };
  const [undone, hanging] = [[] as string[], gate()];
  const mail = defineTool({ ...work, effect: "once", run: () => "sent" });
  const book = defineTool({ ...mail, undo: () => void undone.push("book") });
  const hang = defineTool({
    ...work,
    effect: "read",
    run: (_, { signal }) => Promise.all([hanging.open(), untilAbort(signal)]),
  });
  const agent: Agent = {
    model: w.model(),
    instructions: "triage",
    tools: { mail, hang, to_trips: handoffTool("trips") },
  };
  const trips: Agent = { model: w.model(OTHER), instructions: "trips", tools: { book, to_desk: handoffTool("desk") } };
  const choices: unknown[] = [];
  const desk: Agent = {
    model: scripted("desk", ({ toolChoice }) => (choices.push(toolChoice) === 1 ? [["look", {}]] : "desk")),
    tools: { look: defineTool({ ...work, effect: "read", run: () => "seen" }) },
    toolChoice: "required",
  };
  const agents = { agent, trips, desk };
  await w.addWorker({ config: { agents } });

  const stopped = async (chat = w.newChat()) => {
    const turn = await chat.send("to_trips+hang");
    await Promise.all([hanging.opened, next(turn, "call_finished")]);
    await turn.cancel();
    expect((await chat.ask("Still you?")).text).toBe("triage");
    expect(JSON.stringify(lastWith(w, "Still you?").messages)).toContain("you still have the conversation");
  };
  const takenBack = async (chat = w.newChat()) => {
    const turn = await chat.send("mail to_trips book to_desk");
    expect([(await turn.answer()).text, choices]).toEqual(["desk", ["required", "auto"]]);
    expect(await turn.undo()).toMatchObject({ undone: [{ tool: "book" }], notUndone: [{ tool: "mail" }] });
    expect(undone).toEqual(["book"]);
  };
  const replayed = async (chat = w.newChat()) => {
    await chat.ask("to_trips book");
    const exported = await chat.export();
    const report = await replay(exported, { config: { agents }, variant: "base" });
    expect(report.steps.map(({ status }) => status)).toEqual(["same", "same", "same"]);
    expect(report.steps[2]?.replayed?.text).toBe("trips");
    const file = join(folder, "cases.jsonl");
    expect(await saveCase(exported, file)).toEqual([expect.stringContaining("handoff")]);
    expect(JSON.parse(readFileSync(file, "utf8")).messages[0].expect.calls).toMatchObject([{ tool: "to_trips" }]);
  };
  await Promise.all([stopped(), takenBack(), replayed()]);
});

test("a compaction after a handoff lists the effects of the earlier agent", ({ expect }) => {
  const bodies = [
    ...["refund", "look"].map((tool) => ({ type: "outcome", callId: tool, tool, input: {}, status: "ok" })),
    { type: "handoff", readTools: ["look"] },
    { type: "agent", spec: { tools: [] } },
  ];
  const context = bodies.map((body, index) => ({ ...body, seq: index + 1, turn: "m1" })) as unknown as Entry[];
  expect(effectsCut(context, { through: 2, keep: [] }, "m1")).toEqual(["refund {} (ok)"]);
});

test("an unknown target is a config error", ({ expect }) => {
  const agents = { triage: onClaude({ tools: { to_billing: handoffTool("biling") } }), billing: onClaude() };
  expect(() => defineConfig({ agents })).toThrow(/agents\.triage\.tools\.to_billing.*"biling".*triage, billing/);
});
