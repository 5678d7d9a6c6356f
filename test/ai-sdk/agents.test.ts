import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { tool } from "ai";
import { tool as tool7 } from "ai-7";
import { type } from "arktype";
import { type Agent, defineConfig, defineTool } from "outlast";
import { aiSdkModel, aiSdkTool } from "outlast/ai-sdk";
import { runEval, testAgent } from "outlast/testing";
import * as v from "valibot";
import { expect, inject } from "vitest";
import { z } from "zod";
import { PNG } from "../models/support.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { failing, startService } from "./services.ts";

const inputSchema = z.object({ city: z.string().transform((city) => city.toUpperCase()) });
const claude = createAnthropic({ apiKey: "test", baseURL: "http://127.0.0.1:9" })("claude-sonnet-4-5");

test("a conversation outlasts a cut stream, and fails over without mixing metadata", async ({ start, defer }) => {
  const first = await startService("anthropic", { text: "Lo", cut: true }, { call: "weather" }, failing(529, "Busy"));
  const second = await startService("google", { text: '{"sky":"grey"}' });
  defer(first.close);
  defer(second.close);
  const retry = { ...QUICK_RETRY, attempts: 2 };
  const model = [
    aiSdkModel(createAnthropic(first.settings)("claude-sonnet-4-5"), { retry }),
    aiSdkModel(createGoogleGenerativeAI(second.settings)("gemini-3-pro-preview"), { retry }),
  ];
  const weather = defineTool({
    description: "Weather.",
    effect: "read",
    input: type({ city: "string" }),
    run: () => 4,
  });
  const { chat } = await start({ agent: { model, tools: { weather }, output: v.object({ sky: v.string() }) } });

  expect(await chat.ask("Oslo?")).toMatchObject({ output: { sky: "grey" }, calls: [{ status: "ok" }] });
  await chat.ask("And now?");
  const [toClaude, toGemini] = [first, second].map(({ bodies }) => JSON.stringify(bodies.at(-1)));
  expect([toClaude, toGemini].map((sent) => [...new Set(sent?.match(/\w+-signature/g))])).toEqual([
    ["claude-signature"],
    ["gemini-signature"],
  ]);
  expect([...first.refusals, ...second.refusals]).toEqual([]);
});

test("tools keep their approval rule, their options and toModelOutput", async ({ start }) => {
  const seen: Record<string, any> = {};
  const outputs = {
    text: { type: "text", value: "Mild." },
    json: { type: "json", value: { mild: true } },
    failed: { type: "error-json", value: { code: 7 } },
    denied: { type: "execution-denied", reason: "Closed." },
    image: { type: "content", value: [{ type: "image-data", data: PNG.toString("base64"), mediaType: "image/png" }] },
  } as const;
  const shaped = Object.entries(outputs).map(([name, output]) => {
    const toModelOutput = (call: unknown) => {
      seen[name] = call;
      return output as never;
    };
    return [name, aiSdkTool(tool({ inputSchema, execute: () => 12, toModelOutput }), { effect: "read" })];
  });
  const book = tool7({
    inputSchema,
    inputExamples: [{ input: { city: "Bergen" } }],
    needsApproval: ({ city }) => city === "OSLO",
    async *execute(_, options) {
      seen.book = options;
      yield "Booking.";
      yield "Booked.";
    },
  });
  const late = tool({
    inputSchema,
    execute: (_, { messages } = {} as never) => void Object.assign(seen, { late: messages }),
  });
  const tools = {
    ...Object.fromEntries(shaped),
    late: aiSdkTool(late, { effect: "read", background: { after: "1m" } }),
    book: aiSdkTool(book, { effect: "once" }),
    pick: aiSdkTool(tool({ inputSchema, outputSchema: z.number() }), { effect: "read" }),
  };
  const calls = Object.keys(tools).map((name) => ({ tool: name, input: { city: "Oslo" } }));
  const { chat, mock } = await start({ model: [{ calls }, "Done."], agent: { tools } });

  const turn = await chat.send("Go.");
  await expect.poll(() => chat.requests(), { timeout: 30_000 }).toHaveLength(2);
  await expect(chat.approve("any", undefined as never)).rejects.toThrow("approve.by: say who decides");
  for (const { id, kind } of await chat.requests())
    await (kind === "approval" ? chat.approve(id, { by: "Ann" }) : chat.resolve(id, 5));
  const answer = await turn.answer();

  expect(answer.calls.map(({ status }) => status)).toEqual(["ok", "ok", "error", "error", "ok", "ok", "ok", "ok"]);
  expect(seen.text).toEqual({ toolCallId: answer.calls[0]?.id, input: { city: "OSLO" }, output: 12 });
  expect(seen.book).toMatchObject({
    abortSignal: expect.any(AbortSignal),
    messages: [{ role: "user", content: [{ type: "text", text: "Go." }] }],
    context: { actor: { id: "anonymous" }, idempotencyKey: expect.any(String) },
  });
  expect(seen.late).toEqual(seen.book.messages);
  const read = JSON.stringify(mock.requests[1]?.body);
  for (const text of ["Mild.", '{"mild":true}', "code", "Closed.", '"image":{', "Booked.", "Bergen"])
    expect(read).toContain(text);
  expect(read).not.toContain("Booking.");
});

test("testAgent plays the model, and an eval calls it", async ({ defer, folder }) => {
  const service = await startService("anthropic", { call: "weather" }, { text: "Cold." });
  defer(service.close);
  const model = aiSdkModel(createAnthropic(service.settings)("claude-sonnet-4-5"), {
    cache: "1h",
    headers: { a: "b" },
  });
  const weather = aiSdkTool(tool({ inputSchema, execute: ({ city }) => city }), { effect: "read" });
  const agent = { model, tools: { weather } };
  const address = inject("temporalAddress");

  const script = [{ calls: [{ tool: "weather" as const, input: { city: "Oslo" } }] }, "Mild."];
  await testAgent(agent, { script, address }, async (chat) => {
    expect(await chat.ask("Oslo?")).toMatchObject({ text: "Mild.", calls: [{ status: "ok" }] });
  });
  expect(service.bodies).toEqual([]);

  const cases = join(folder, "cases.json");
  const expected = { calls: [{ tool: "weather" }], answer: "Cold" };
  await writeFile(cases, JSON.stringify({ cases: [{ message: "Oslo?", results: { weather: 4 }, expect: expected }] }));
  const report = await runEval({ config: defineConfig({ agents: { agent } }), cases, address, minPass: 100 });
  expect([report.passed, service.bodies.length, service.refusals]).toEqual([true, 2, []]);
});

test("a model or a tool without its wrapper gets an error that names the wrapper", async ({ start }) => {
  const model = aiSdkModel(claude);
  const config = (agent: object) => () => defineConfig({ agents: { agent: agent as Agent } });
  for (const bare of [claude, [model, claude], "openai/gpt-5"]) expect(config({ model: bare })).toThrow("aiSdkModel(");
  expect(config({ model, tools: { weather: tool({ inputSchema }) } })).toThrow(/tools\.weather: .*aiSdkTool\(/);
  expect(() => aiSdkTool(tool({ inputSchema }), undefined as never)).toThrow("effect");
  expect(() => aiSdkTool(createAnthropic().tools.webSearch_20250305(), { effect: "read" })).toThrow("provider runs");

  const { chat } = await start({ agent: { model: () => claude as never } });
  await expect(chat.ask("Hello.")).rejects.toThrow("aiSdkModel(");
  const evaluated = { config: defineConfig({ agents: { agent: { model } } }), cases: "none.yaml" };
  await expect(runEval({ ...evaluated, model: claude as never })).rejects.toThrow("aiSdkModel(");
});
