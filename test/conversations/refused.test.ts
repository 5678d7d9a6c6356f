import { attachment, defineTool, openaiCompatible } from "outlast";
import type { MockRequest } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { ofType, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";

const refusal = { fault: { status: 400, type: "ValidationException", message: "Could not process the input" } };
const note = (text: string) => attachment({ mediaType: "text/plain", name: "note.txt", data: Buffer.from(text) });
const filesIn = ({ messages }: MockRequest) =>
  messages.flatMap(({ files }) => files.map(({ bytes }) => Buffer.from(bytes).toString()));
const refusing = (word: string) => (request: MockRequest) =>
  filesIn(request).includes(word) || JSON.stringify(request.body).includes(word) ? refusal : "Seen.";

describe("what a provider refuses does not fail every later turn", () => {
  test("a file whose own turn ended first, while files that were read stay", async ({ start }) => {
    const { chat, mock } = await start({ model: ["Seen.", { fault: "denied" }] });
    await chat.ask("One", { attachments: [note("sound")] });
    await turnError(chat.ask("Two", { attachments: [note("corrupt")] }));
    mock.play(refusing("corrupt"));

    expect((await turnError(chat.ask("Three"))).reason).toBe("model_failed");
    expect((await chat.ask("Four")).text).toBe("Seen.");
    expect(filesIn(mock.requests.at(-1)!)).toEqual(["sound"]);
  });

  test("a file that an earlier model took", async ({ start }) => {
    const { chat, mock } = await start({ model: ["Seen."] });
    await chat.ask("One", { attachments: [note("sound")] });
    mock.play(refusing("sound"));

    expect((await turnError(chat.ask("Two"))).reason).toBe("model_failed");
    expect(await chat.ask("Three")).toMatchObject({
      text: "Seen.",
      warnings: [expect.any(String), expect.stringContaining("files")],
    });
    expect((await chat.ask("Four")).warnings).toBeUndefined();
  });

  test.for(["a message", "a result"])("the text of %s, while what was answered stays", async (where, { start }) => {
    const look = defineTool({ description: "Look.", input: z.object({}), effect: "read", run: () => "<|poison|>" });
    const { chat, mock } = await start({
      agent: { tools: { look } },
      model: (request) =>
        request.text === "Look" && request.step === 0 ? { calls: [{ tool: "look" }] } : refusing("<|poison|>")(request),
    });
    await chat.ask(`Remember the leek. ${"It is green. ".repeat(500)}`);

    expect(await turnError(chat.ask(where === "a message" ? "<|poison|>" : "Look"))).toMatchObject({
      reason: "model_failed",
      message: expect.stringContaining("Could not process the input"),
    });
    expect(await chat.ask("Hello?")).toMatchObject({ text: "Seen.", warnings: [expect.stringContaining("left out")] });
    expect(await chat.ask("Hello!")).not.toHaveProperty("warnings");
    expect(JSON.stringify(mock.requests.at(-1)!.body)).toMatch(/leek.*Hello\?/);
    expect(ofType(await chat.transcript(), "compacted")).toEqual([]);
  });
});

test("a refused option costs the conversation no message and no file that was read", async ({ start }) => {
  const { chat, mock } = await start({ model: ["Seen."] });
  await chat.ask("One", { attachments: [note("sound")] });
  mock.play(() => ({ fault: { ...refusal.fault, message: "top_k is not allowed" } }));
  for (const text of ["Two", "Three", "Four"]) expect((await turnError(chat.ask(text))).message).toContain("top_k");

  mock.play(["Seen."]);
  await chat.ask("Five");
  expect(JSON.stringify(mock.requests.at(-1)!.body)).toMatch(/Two.*Three.*Four.*Five/);
  expect(filesIn(mock.requests.at(-1)!)).toEqual(["sound"]);
});

describe("a refusal that a plainer request cures", () => {
  const long = (n: number) => `Note ${n}. ${"Some words. ".repeat(300)}`;
  const summarizing = ({ system }: MockRequest) => (system.startsWith("Summarize") ? "The gist." : "Noted.");

  test.for([
    "This model's maximum prompt length is 5000 but the request contains 6100 tokens.",
    "Request rejected (E42).",
  ])("is cured by a summary if it is for length: %s", async (message, { start }) => {
    const { chat } = await start({
      model: (request) => (request.bytes > 9000 ? { fault: { status: 400, message } } : summarizing(request)),
    });
    for (const n of [1, 2, 3, 4]) expect((await chat.ask(long(n))).text).toBe("Noted.");
    const events = await chat.transcript();
    expect(ofType(events, "compacted")[0]).toMatchObject({ summary: "The gist." });
    expect(ofType(events, "warning")).toHaveLength(message.includes("E42") ? 1 : 0);
  });

  test("warns if only a summary needs the cure", async ({ start }) => {
    const noSystem = { fault: { status: 400, message: "This model doesn't support system messages." } };
    const { chat } = await start({
      modelOptions: { contextWindow: 3000, maxTokens: 500 },
      model: ({ system }) => (system.startsWith("Summarize") ? noSystem : "Noted."),
    });
    for (const n of [1, 2, 3]) await chat.ask(long(n));
    expect(ofType(await chat.transcript(), "warning")[0]?.message).toContain("instructions open the first message");
  });

  test("Ollama's window is never passed in silence", async ({ world }) => {
    const { chat, mock, addWorker } = await world({
      mock: { flavour: "ollama", contextWindow: 3000 },
      model: (request) => (request.system ? "The gist." : JSON.stringify(request.messages[0]).slice(0, 120)),
    });
    await addWorker({ agent: { model: openaiCompatible("m", { baseURL: `${mock.url}/v1` }) } });
    for (const n of [1, 2, 3, 4, 5]) expect((await chat.ask(long(n))).text).toMatch(/Note 1|The gist/);
    expect(ofType(await chat.transcript(), "warning")[0]?.message).toContain("OLLAMA_CONTEXT_LENGTH");
  });

  test("warns each conversation once, counts its probes, and still checks calls and answers", async ({ world }) => {
    const ran: unknown[] = [];
    const define = (description: string) =>
      defineTool({
        description,
        input: z.object({ n: z.string().regex(/^(?!0)\d+$/) }),
        effect: "read",
        run: (input) => ran.push(input),
      });
    const usage = { inputTokens: 100, outputTokens: 0 };
    const replies = [
      { text: '{"ok":true}' },
      { calls: [{ tool: "good", input: { n: "01" } }] },
      { calls: [{ tool: "good", input: { n: "1" } }] },
      { text: '{"ok":1}' },
      { text: '{"ok":true}' },
    ];
    let answered = 0;
    const { chat, newChat, mock, addWorker } = await world({
      model: ({ body, messages }) => {
        if (/odd-one|\(\?!0\)/.test(JSON.stringify(body.toolConfig ?? "")) || body.outputConfig) return refusal;
        if (JSON.stringify(body).includes('"toolChoice"')) return refusal;
        answered += 1;
        return { ...replies[(messages.length - 1) / 2], usage };
      },
    });
    const tools = { good: define("Fine."), bad: define("The odd-one.") };
    await addWorker({ agent: { tools, toolChoice: "required", output: z.object({ ok: z.boolean() }) } });

    const first = await chat.ask("Go");
    expect(first).toMatchObject({ output: { ok: true }, steps: 5, usage: { inputTokens: answered * 100 } });
    expect(ran).toEqual([{ n: "1" }]);
    expect(first.warnings).toHaveLength(4);
    expect(mock.requests.at(-1)!.tools).toEqual(["good"]);
    expect((await newChat().ask("Go")).warnings).toContainEqual(expect.stringContaining("left out: bad"));
  });
});
