import { EventEmitter, on, once } from "node:events";
import { CountTokensCommand } from "@aws-sdk/client-bedrock-runtime";
import { startMockModel } from "outlast/testing";
import { expect, test } from "vitest";
import { assistant, CLAUDE, cachePoint, NOVA, result, start, toolConfig, use, user } from "./bedrock-client.ts";

test("plays a script in order, says when it ran out, and can be given another", async () => {
  const { mock, stream } = await start(["One 🌧🌧🌧🌧.", { text: "Two", stop: "max_tokens" }]);
  const first = await stream();
  expect(first).toMatchObject({ text: "One 🌧🌧🌧🌧.", stop: "end_turn", metadata: { usage: { inputTokens: 1 } } });
  expect(first.deltas.every(({ text }) => text.isWellFormed())).toBe(true);
  expect(await stream()).toMatchObject({ text: "Two", stop: "max_tokens" });
  const message = expect.stringContaining("it has 2 replies, and this is request 3");
  expect((await stream()).error).toMatchObject({ name: "ValidationException", message });
  mock.play(({ text }) => `${text}!`);
  expect((await stream()).text).toBe("Hi!");
  expect(mock.requests.map(({ signal }) => signal.aborted)).toEqual([false, false, false, false]);
});

test("names a mistake in an option, a script or a function", async () => {
  await expect(startMockModel([], { window: 1 } as any)).rejects.toThrow('unknown option "window"');
  await expect(startMockModel([{ fault: "oops" } as any])).rejects.toThrow(/script.0.fault: .*throttle/);
  const { mock, converse } = await start(() => Promise.reject(new Error("No such case")));
  await expect(converse()).rejects.toThrow("The mock failed: No such case");
  await expect(startMockModel([], { port: Number(new URL(mock.url).port) })).rejects.toThrow("Choose another port");
});

test("streams tool input as each family does", async () => {
  const { stream } = await start(() => ({ calls: [{ tool: "look", input: { city: "Tokyo" } }, { tool: "look" }] }));
  const inputs = async (modelId: string) => (await stream({ modelId })).deltas.map(({ toolUse }) => toolUse.input);
  expect(await inputs(CLAUDE)).toEqual(["", '{"city"', ':"Tokyo', '"}', ""]);
  expect(await inputs(NOVA)).toEqual(['{"city":"Tokyo"}', "{}"]);
  expect((await stream()).stop).toBe("tool_use");
});

test("sends each piece of a stream when it is yielded", async () => {
  const client = new EventEmitter();
  const seen = on(client, "text");
  async function* pieces() {
    for (const piece of ["a", "b"]) {
      yield piece;
      await seen.next();
    }
  }
  const { open } = await start([{ stream: pieces() }]);
  const texts: string[] = [];
  for await (const { contentBlockDelta } of await open()) {
    if (contentBlockDelta) client.emit("text", texts.push(contentBlockDelta.delta.text));
  }
  expect(texts).toEqual(["a", "b"]);
});

test("shows the turn's text, step and results", async () => {
  const { mock, converse } = await start();
  const results = [result("a", { content: [{ json: { n: 1 } }] }), result("b", { status: "error" })];
  const messages = [
    ...[user("Before"), assistant("Yes"), user("Weather?", "[2026-12-25T21:00:00+09:00 Asia/Tokyo]")],
    ...[assistant(use("a"), use("b")), user(...results, "[An hour passed]")],
  ];
  await converse({ messages, toolConfig, system: [{ text: "Be brief." }] });
  expect(mock.requests[0]).toMatchObject({
    modelId: CLAUDE,
    system: "Be brief.",
    tools: ["look"],
    text: "Weather?",
    step: 1,
  });
  expect(mock.requests[0]!.results).toEqual([
    { id: "a", isError: false, content: { n: 1 } },
    { id: "b", isError: true, content: "ok" },
  ]);
});

test("takes reasoning back only unchanged, whole, in order and for the same model", async () => {
  const { converse, stream } = await start(() => ({ reasoning: ["Hm.", { redacted: "secret" }], text: "So" }));
  const [signed, redacted, text] = (await converse()).output.message.content;
  const back = (content: object[], modelId = CLAUDE) =>
    converse({ modelId, messages: [user("Hi"), assistant(...content, text), user("And?")] });
  const { signature } = signed.reasoningContent.reasoningText;
  const asBase64 = Buffer.from(redacted.reasoningContent.redactedContent).toString("base64");

  expect((await stream()).deltas[1]).toEqual({ reasoningContent: { signature } });
  expect((await back([signed, redacted])).stopReason).toBe("end_turn");
  await expect(back([redacted, signed])).rejects.toThrow("cannot be modified");
  await expect(back([signed])).rejects.toThrow("cannot be modified");
  const edited = { reasoningContent: { reasoningText: { text: "Hm", signature } } };
  await expect(back([edited, redacted])).rejects.toThrow("Invalid signature");
  await expect(back([signed, { reasoningContent: { redactedContent: asBase64 } }])).rejects.toThrow(
    "Invalid signature",
  );
  await expect(back([signed, redacted], "us.anthropic.claude-sonnet-5")).rejects.toThrow("Invalid signature");
});

test("reads from the cache exactly the prefix that did not change", async () => {
  const { converse } = await start();
  async function usage(system: string, ...messages: object[]) {
    const { usage } = await converse({ system: [{ text: system }, cachePoint], messages });
    return [usage.cacheReadInputTokens, usage.cacheWriteInputTokens, usage.inputTokens];
  }
  const long = "x".repeat(8000);
  expect(await usage("Short", user("Hi", cachePoint))).toEqual([0, 0, 3]);
  expect(await usage(long, user("Hi", cachePoint))).toEqual([0, 2001, 0]);
  expect(await usage(long, user("Hi"), assistant("Yes"), user("And", cachePoint, "So"))).toEqual([2001, 2, 1]);
  expect(await usage(long, user("Ho", cachePoint))).toEqual([2000, 1, 0]);
  expect(await usage(`y${long.slice(1)}`, user("Hi", cachePoint))).toEqual([0, 2001, 0]);
});

test("counts tokens only for Claude's base id", async () => {
  const { client } = await start([]);
  const input: any = { converse: { messages: [user("x".repeat(40))] } };
  const count = (modelId: string) => client.send(new CountTokensCommand({ modelId, input }));
  expect((await count(CLAUDE.slice(3))).inputTokens).toBe(10);
  await expect(count(CLAUDE)).rejects.toThrow("doesn't support counting tokens");
});

test("serves 100 streams at once, and without record keeps no content", async () => {
  const gate = new EventEmitter();
  const allArrived = once(gate, "open");
  const { mock, stream } = await start(
    async ({ text }) => {
      if (mock.requests.length === 100) gate.emit("open");
      await allArrived;
      return text;
    },
    { record: false },
  );
  const texts = Array.from({ length: 100 }, (_, n) => `Number ${n}`);
  const replies = await Promise.all(texts.map((text) => stream({ messages: [user(text)] })));
  expect(replies.map(({ text }) => text)).toEqual(texts);
  expect(JSON.stringify(mock.requests)).not.toContain("Number");
});
