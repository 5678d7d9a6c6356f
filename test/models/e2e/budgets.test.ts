import { bedrock, defineConfig, defineTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { expect } from "vitest";
import { ofType, turnError, untilAbort } from "../../support/events.ts";
import { CLAUDE, test } from "../../support/harness.ts";
import { NOVA } from "../support.ts";
import { callNote, noteTool } from "./tools.ts";

/** A reply takes 100 tokens, and costs 0.000164. */
const usage = { inputTokens: 10, outputTokens: 20, cacheReadTokens: 40, cacheWriteTokens: 30 };
const price = { input: 1, output: 5, cacheRead: 0.15, cacheWrite: 1.6 };
const loopOrAnswer = ({ text, step }: MockRequest) => ({
  usage,
  ...(text === "Loop" ? callNote(`${step}`) : { text: "Done." }),
});
const spent = (limit: string) => ({ reason: "budget", message: expect.stringContaining(`limits.${limit}`) });

for (const [measure, limit] of [
  ["tokens", 450],
  ["cost", 0.0007],
] as const) {
  const setUp = (scope: string) => ({
    model: loopOrAnswer,
    modelOptions: { price },
    config: { rolloverEvents: 40 },
    agent: { tools: noteTool().tools, limits: { [scope]: { [measure]: limit } } },
  });

  test(`a turn's ${measure} budget counts the cache, lasts through rollovers and starts again`, async ({ start }) => {
    const { chat, mock, histories } = await start(setUp("turn"));
    const error = await turnError(chat.ask("Loop"));
    expect(error).toMatchObject(spent(`turn.${measure}`));
    expect(error.partial.usage).toMatchObject({ cacheReadTokens: 200, cost: expect.closeTo(0.00082, 9) });
    expect(mock.requests).toHaveLength(5);
    expect((await histories()).length).toBeGreaterThan(1);
    expect((await chat.ask("Hi")).usage).toEqual({ ...usage, cost: expect.closeTo(0.000164, 9) });
  });

  test(`a conversation's ${measure} budget lasts through turns and rollovers`, async ({ start }) => {
    const { chat, newChat, mock, histories } = await start(setUp("conversation"));
    await chat.ask("Hi");
    expect(await turnError(chat.ask("Loop"))).toMatchObject(spent(`conversation.${measure}`));
    expect(await turnError(chat.ask("Hi"))).toMatchObject({ reason: "budget", partial: { steps: 0 } });
    expect(mock.requests).toHaveLength(5);
    expect((await histories()).length).toBeGreaterThan(1);
    expect((await newChat().ask("Hi")).text).toBe("Done.");
  });
}

test.for(["turn", "conversation"])("a %s's time budget stops the next model call", async (scope, { start }) => {
  const note = defineTool({
    ...noteTool().tools.note,
    timeout: "2s",
    retry: { attempts: 1 },
    run: (_, { signal }) => untilAbort(signal),
  });
  const { chat, mock } = await start({
    model: loopOrAnswer,
    agent: { tools: { note }, limits: { [scope]: { time: "2s" } } },
  });
  expect(await turnError(chat.ask("Loop"))).toMatchObject(spent(`${scope}.time`));
  expect(mock.requests.length).toBeLessThan(2);
  const again = await chat.ask("Hi").catch((error) => error);
  expect(again).toMatchObject(scope === "turn" ? { text: "Done." } : spent("conversation.time"));
});

test("a summary is counted, and so is each model at its own price", async ({ world }) => {
  const { chat, mock, model, addWorker } = await world({
    model: (request) =>
      request.modelId === CLAUDE && request.text === "Down" ? { fault: "throttle" } : loopOrAnswer(request),
  });
  const models = [model(CLAUDE, { price, contextWindow: 2000 }), model(NOVA, { price: { input: 10, output: 10 } })];
  await addWorker({ agent: { model: models } });
  await chat.ask("word ".repeat(600));
  const answer = await chat.ask("more ".repeat(600));
  expect(ofType(await chat.transcript(), "compacted")).toMatchObject([{ method: "summarize" }]);
  expect(mock.requests).toHaveLength(3);
  expect(answer).toMatchObject({ steps: 1, usage: { outputTokens: 40, cost: expect.closeTo(2 * 0.000164, 9) } });
  expect((await chat.ask("Down")).usage.cost).toBeCloseTo(0.001, 9);
});

test("a cost limit needs a price for every model", () => {
  const agent = { model: [bedrock(CLAUDE, { price }), bedrock(NOVA)], limits: { conversation: { cost: 1 } } };
  expect(() => defineConfig({ agents: { agent } })).toThrow(`a cost limit needs a price for bedrock:${NOVA}`);
});
