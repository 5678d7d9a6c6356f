import { askUserTool, handoffTool } from "outlast";
import { expect } from "vitest";
import { next } from "../../support/events.ts";
import { record } from "../recorder.ts";

const model = [
  { calls: [{ tool: "ask", input: { question: "Which order?" } }] },
  { calls: [{ tool: "to_billing", input: { reason: "A refund." } }] },
  "Refunded.",
  "Hello.",
];

record("asking", { model }, async (stage) => {
  const { chat } = stage;
  await stage.worker.shutdown();
  await stage.addWorker({
    agent: { tools: { ask: askUserTool(), to_billing: handoffTool("billing") } },
    config: { agents: { billing: { model: stage.model(), beforeTurn: () => "Gold plan" } } },
  });
  await next(await chat.send("Refund me", { messageId: "m1" }), "request_opened");
  expect((await chat.ask("A-17")).text).toBe("Refunded.");
  expect((await chat.ask("Hi", { replaces: "m1" })).text).toBe("Hello.");
  await chat.end();
  return [chat];
});
