import { agentTool, type ChoiceContext, defineTool, type TurnEndContext, type Usage } from "outlast";
import { type MockReply, type MockRequest, testAgent } from "outlast/testing";
import { expect, inject, vi } from "vitest";
import { z } from "zod";
import { gate, turnError, untilAbort } from "../support/events.ts";
import { CLAUDE, onClaude, test } from "../support/harness.ts";
import { resetBefore, taskFailures, textOf } from "../support/history.ts";

const HAIKU = "us.anthropic.claude-haiku-4-5-20251001-v1:0";
const price = { input: 1_000_000, output: 2_000_000 };
const usage = { inputTokens: 10, outputTokens: 1, cacheReadTokens: 0, cacheWriteTokens: 0 };
const look = defineTool({ description: "Looks.", input: z.object({}), effect: "read", run: () => "seen" });
const soon = <T>(read: () => T) => vi.waitUntil(read, { timeout: 30_000 });
const lastLine = ({ text }: MockRequest) => text.split("\n").at(-1)!;

test("a change of plan applies at the next turn, and a worker that joins a turn gets its model", async ({ world }) => {
  const { addWorker, client, mock, model, histories, settings } = await world({
    model: (request) =>
      request.step === 0 && lastLine(request) !== "Hi" ? { calls: [{ tool: lastLine(request) }] } : "Done.",
  });
  const credentials = { accessKeyId: "pro-key-id", secretAccessKey: "pro-secret" };
  const agent = {
    tools: { look, ask: { ...look, needsApproval: true } },
    model({ actor: { claims } }: ChoiceContext) {
      if (claims.plan === "broken") return undefined as never;
      return claims.plan === "pro" ? model(CLAUDE, { maxTokens: 777, credentials }) : model(HAIKU);
    },
    limits: async ({ actor: { claims } }: ChoiceContext) =>
      claims.plan === "unpriced" ? { turn: { cost: 1 } } : { steps: claims.plan === "pro" ? 5 : 1 },
  };
  const on = (plan?: string) =>
    client.conversation("agent", settings.taskQueue, { actor: { id: "u1", ...(plan && { claims: { plan } }) } });
  const first = await addWorker({ agent });

  expect((await turnError(on().ask("look", { messageId: "m1" }))).reason).toBe("step_limit");
  expect(
    (
      await on("pro")
        .turn("m1")
        .retry()
        .then((turn) => turn.answer())
    ).text,
  ).toBe("Done.");
  expect((await turnError(on("broken").ask("Hi"))).message).toContain("config.agents.agent.model.0: expected a model");
  expect((await turnError(on("unpriced").ask("Hi"))).message).toContain("a cost limit needs a price");

  const turn = await on("pro").send("ask");
  const request = await soon(async () => (await on("pro").requests())[0]);
  await on("free").send("Hi", { whenBusy: "steer" });
  await first.shutdown();
  await addWorker({ agent });
  await on("pro").approve(request.id, { by: "ann" });
  await turn.answer();
  await on("free").ask("Hi");

  expect(mock.requests.map(({ modelId }) => modelId)).toEqual([HAIKU, CLAUDE, CLAUDE, CLAUDE, HAIKU]);
  expect(mock.requests[3]).toMatchObject({
    maxTokens: 777,
    headers: { authorization: expect.stringContaining("pro-key-id") },
  });
  expect(textOf(await histories(on()))).not.toMatch(/pro-secret|pro-key-id/);
});

test("a turn goes on when a deploy makes its model a function, whose guardrail checks its calls", async ({ world }) => {
  const { addWorker, chat, mock, model, histories } = await world({
    model: ["ask", "look"].map((tool): MockReply => ({ calls: [{ tool }] })).concat("Done."),
    mock: { guardrail: { block: ["seen"] } },
  });
  const tools = { look, ask: { ...look, needsApproval: true, run: () => "yes" } };
  const old = await addWorker({ agent: { tools } });
  const turn = await chat.send("Go");
  const request = await soon(async () => (await chat.requests())[0]);
  await old.shutdown();
  await addWorker({ agent: { tools, model: () => model(HAIKU, { guardrail: { id: "g1", version: "1" } }) } });
  await chat.approve(request.id, { by: "ann" });

  expect((await turn.answer()).text).toBe("Done.");
  const asked = mock.requests.filter(({ operation }) => operation === "ConverseStream");
  expect(asked.map(({ modelId }) => modelId)).toEqual([CLAUDE, HAIKU, HAIKU]);
  expect(JSON.stringify(asked[2]!.results)).not.toContain("seen");
  expect(taskFailures(await histories())).toEqual([]);
});

test("testAgent points a function's models at its script", async () => {
  const agent = onClaude({ model: () => onClaude().model as never });
  await testAgent(agent, { script: ["Hello."], address: inject("temporalAddress") }, async (chat) => {
    expect((await chat.ask("Hi")).text).toBe("Hello.");
  });
});

test("onTurnEnd hears of every ending, and each token once", async ({ world }) => {
  let [isDown, summaries, billed] = [true, 0, 0];
  const replies = (request: MockRequest): MockReply => {
    if (request.system.startsWith("Summarize")) return { text: ++summaries === 1 ? " " : "A summary." };
    const word = lastLine(request).split(" ")[0]!;
    if (word === "flaky" && request.step === 1 && isDown) return { fault: "denied" };
    if (request.step > 0 || word === "Hi") return { text: "Done." };
    return {
      calls: [
        word === "delegate" ? { tool: "helper", input: { task: "Hi" } } : { tool: word === "slow" ? word : "look" },
      ],
    };
  };
  const { addWorker, client, newChat, model, temporal } = await world({
    model(request) {
      const reply = replies(request) as Exclude<MockReply, string>;
      if (!reply.fault) billed += usage.inputTokens;
      return { ...reply, usage };
    },
  });
  const ends = new Map<string, TurnEndContext>();
  const onTurnEnd = (end: TurnEndContext) => void ends.set(end.idempotencyKey, end);
  const started = gate();
  const slow = {
    ...look,
    run(_: unknown, { signal }: { signal: AbortSignal }) {
      started.open();
      return untilAbort(signal);
    },
  };
  const helper = agentTool({ model: model(CLAUDE, { price }), onTurnEnd }, { description: "Helps." });
  const instructions = ({ message }: { message: string }) =>
    message === "unprepared" ? (undefined as never) : "Help.";
  await addWorker({
    agent: { tools: { look, slow, helper }, instructions, onTurnEnd },
    modelOptions: { price, contextWindow: 4000, maxTokens: 500 },
  });
  const endsOf = async ({ workflowId }: { workflowId: string }, count: number) => {
    const own = () => [...ends.values()].filter((end) => end.workflowId === workflowId);
    await soon(() => own().length >= count);
    return own().sort((a, b) => a.endedAt.localeCompare(b.endedAt));
  };
  const actor = { id: "u1", tenant: "acme", claims: { plan: "pro" } };
  const [delegating, flaky, cancelled, unprepared, long] = [
    newChat({ actor }),
    newChat(),
    newChat(),
    newChat(),
    newChat(),
  ];

  await delegating.ask("delegate", { messageId: "m1" });
  expect(await endsOf(delegating, 1)).toMatchObject([
    {
      ...{ actor, agent: "agent", messageId: "m1", text: "Done." },
      calls: [{ tool: "helper", input: { task: "Hi" }, status: "ok" }],
      usage: { inputTokens: 30, outputTokens: 3, cost: 36 },
    },
  ]);

  await turnError(flaky.ask("flaky", { messageId: "m1" }));
  isDown = false;
  await (await flaky.turn("m1").retry()).answer();
  expect(await endsOf(flaky, 2)).toMatchObject([
    { error: { reason: "model_failed" }, calls: [{ tool: "look" }], usage: { inputTokens: 10 } },
    { text: "Done.", calls: [], usage: { inputTokens: 10 } },
  ]);

  const turn = await cancelled.send("slow");
  await started.opened;
  await (await cancelled.send("Hi")).cancel();
  await turn.cancel();
  expect(await endsOf(cancelled, 1)).toMatchObject([
    { error: { reason: "cancelled" }, calls: [{ status: "cancelled" }] },
  ]);

  await turnError(unprepared.ask("unprepared"));
  expect(await endsOf(unprepared, 1)).toMatchObject([{ error: { reason: "agent_failed" } }]);

  for (let turns = 0; turns < 2; turns++) await long.ask(`Hi ${"word ".repeat(1400)}`);
  await long.ask(`Hi ${"more ".repeat(2000)}`);
  await endsOf(long, 3);
  expect(summaries).toBeGreaterThan(1);

  await client.run("agent", "Hi", { id: long.workflowId.slice(6, 20) });
  await endsOf({ workflowId: long.workflowId.slice(0, 20) }, 1);

  const reset = newChat();
  await reset.ask("look");
  await endsOf(reset, 1);
  await resetBefore(temporal, reset.workflowId, "outlast.model", 1);
  expect(await endsOf(reset, 2)).toMatchObject([{ usage: { inputTokens: 20 } }, { usage: { inputTokens: 10 } }]);
  await resetBefore(temporal, reset.workflowId, "look");
  expect((await endsOf(reset, 3))[2]).toMatchObject({ usage: { inputTokens: 10 } });

  const total = (field: keyof Usage) => [...ends.values()].reduce((sum, end) => sum + Number(end.usage[field] ?? 0), 0);
  expect([ends.size, total("inputTokens"), total("cost")]).toEqual([12, billed, billed * 1.2]);
});

test("an ending outlasts its receiver's outage, a rollover, its worker and a cancel of the workflow", async ({
  world,
}) => {
  const { addWorker, chat, temporal, histories } = await world();
  const [tried, taken] = [new Set<string>(), new Map<string, string>()];
  const config = { rolloverEvents: 40 };
  const refuse = ({ idempotencyKey }: TurnEndContext) =>
    Promise.reject(new Error(`Down ${tried.add(idempotencyKey).size}`));
  const first = await addWorker({ agent: { onTurnEnd: refuse }, config });
  const ids = ["m1", "m2", "m3", "m4"];
  await Promise.all(ids.map((messageId) => chat.ask("Hi", { messageId })));
  await soon(() => tried.size === ids.length);
  expect((await histories()).length).toBeGreaterThan(1);
  await temporal.workflow.getHandle(chat.workflowId).cancel();
  await first.shutdown();

  await addWorker({
    agent: { onTurnEnd: ({ idempotencyKey, messageId }) => taken.set(idempotencyKey, messageId) },
    config,
  });
  await soon(() => taken.size === ids.length);
  expect([new Set(taken.keys()), [...taken.values()].sort()]).toEqual([tried, ids]);
  expect(await chat.delete()).toMatchObject({ kept: [], removed: { conversations: 1 } });
});
