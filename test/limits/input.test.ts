import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { defineTool, openaiCompatible } from "outlast";
import { describe, expect, inject } from "vitest";
import { z } from "zod";
import { excessIn, excessInJson } from "../../core/base/input-limits.ts";
import { listening } from "../gateway/support.ts";
import { obedient, outcomes, READ, startServer } from "../mcp/support.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { TEST_ALL } from "../support/long.ts";
import { DEEP, DEEP_MESSAGE, raw } from "./deep.ts";
import { runFloods } from "./run-floods.ts";

const look = defineTool({
  description: "Look.",
  input: z.looseObject({}),
  effect: "read",
  run: () => JSON.parse(DEEP),
});

describe.concurrent("input that is too large or too deep", () => {
  test("is refused by the gateway, the codec server and the client, in a heap of 256 MB", async () => {
    const floods = await runFloods(inject("temporalAddress"));
    expect(floods.length).toBeGreaterThan(20);
    expect(floods.filter(({ said, expected }) => !said.includes(expected) || said.length > 5000)).toEqual([]);
  });

  const past = (megabytes: number) =>
    Array.from(
      { length: megabytes * 10 },
      (_, n) => ({ role: "user", text: `#${n}# ${"a".repeat(104_000)}` }) as const,
    );

  test("is refused if it is an import that could not be summarised before a rollover", async ({ world }) => {
    const { chat } = await world();
    await expect(chat.import(past(7))).rejects.toThrow(/limit of 6 MB.*summary/);
  });

  test.runIf(TEST_ALL)("is summarised from its start if it is the largest import", async ({ start }) => {
    const { chat, mock } = await start({ model: () => "Noted." });
    await chat.import(past(6).flatMap((message) => [message, { role: "assistant", text: "Yes." } as const]));
    await chat.ask("a".repeat(250_000));
    expect(JSON.stringify(mock.requests.map(({ messages }) => messages)).match(/#\d+#/g)).toHaveLength(60);
  });

  test("is told by its nesting alone, whatever brackets and escapes its strings hold", () => {
    const strings = fc.array(fc.string({ unit: fc.constantFrom(...'[]{},\\"a') }));
    const property = fc.property(strings, fc.integer({ min: 97, max: 102 }), (inner, levels) => {
      const value = Array.from({ length: levels - 1 }).reduce((held) => ({ [inner[0] ?? ""]: held }), inner);
      const expected = levels > 100 ? "is nested more than 100 levels deep" : undefined;
      expect([excessIn(value), excessInJson(JSON.stringify(value))]).toEqual([expected, expected]);
    });
    fc.assert(property, { seed: 1 });
  });

  test("that is sent straight to the workflow is refused, and fails no task", async ({ start }) => {
    const { chat, temporal, histories } = await start();
    await chat.ask("Hi");
    const handle = temporal.workflow.getHandle(chat.workflowId);
    const other = raw(`{"by":"ann","turn":"t","callId":"c","tool":"t","messageId":${DEEP},"result":${DEEP}}`);
    for (const input of [DEEP_MESSAGE, other]) {
      for (const name of ["send", "decide", "retry"]) {
        const refused = { cause: { type: "invalid_input", message: expect.stringContaining("100 levels") } };
        await expect(handle.executeUpdate(name, { args: [input] })).rejects.toMatchObject(refused);
      }
      for (const name of ["send", "cancel", "cancelCall", "late", "report", "surface", "relay"])
        await handle.signal(name, input);
    }
    await expect(handle.query("turn", other)).rejects.toThrow("100 levels");
    await expect(chat.turn("deep").answer()).rejects.toMatchObject({ code: "invalid_input" });
    expect((await chat.ask("Still there?")).text).toBe("Done.");
    expect(taskFailures(await histories())).toEqual([]);
  });

  test("in a tool's result is cut", async ({ start, defer }) => {
    const server = await startServer(defer, { remote: READ });
    server.intercept = ({ method, id }, response) =>
      method === "tools/call" &&
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(`{"jsonrpc":"2.0","id":${id},"result":{"content":[],"structuredContent":{"a":${DEEP}}}}`);
    const mcp = { s: { url: server.url, defaults: { retry: QUICK_RETRY } } };
    const { chat } = await start({ model: obedient, agent: { tools: { look }, mcp } });
    for (const outcome of await outcomes(chat, "look", "remote")) {
      expect(JSON.stringify(outcome)).toMatch(/"status":"ok".*nested too deeply/);
    }
  });

  test("in a model's structured answer is corrected", async ({ start }) => {
    const { chat } = await start({
      model: [`{"a":${DEEP}}`, '{"a":[]}'],
      agent: { output: z.object({ a: z.json() }) },
    });
    expect(await chat.ask("Hi")).toMatchObject({ output: { a: [] }, steps: 2 });
  });

  test("in a model's reply ends in a refused call or a typed error", async ({ start, defer }) => {
    const call = (args: string, more = "") =>
      `"tool_calls":[{"id":"c","type":"function","function":{"name":"look","arguments":${args}}${more}}]`;
    const object = `{"a":${DEEP}}`;
    const replies = [
      call(JSON.stringify(object)),
      call(JSON.stringify(object + object)),
      call(object),
      call('"{}"', `,"extra_content":${object}`),
      `"content":"Hi","reasoning_details":[${object}]`,
      `"content":${DEEP}`,
    ];
    const server = createServer(async (request, response) => {
      const { role, content } = JSON.parse(await text(request)).messages.at(-1);
      const reply = role === "user" ? replies[Number(/reply (\d)/.exec(JSON.stringify(content))?.[1])] : undefined;
      response.writeHead(200, { "content-type": "application/json" });
      response.end(`{"choices":[{"finish_reason":"stop","message":{${reply ?? '"content":"Done."'}}}]}`);
    });
    const model = openaiCompatible("m", {
      baseURL: await listening(defer, server),
      retry: { ...QUICK_RETRY, attempts: 1 },
    });
    const { newChat, histories } = await start({ agent: { model, tools: { look } } });
    const endings = replies.map(async (_, index) => {
      const chat = newChat();
      const ending = await chat.ask(`reply ${index}`).then(
        ({ calls }) => calls.map(({ status }) => status).join(),
        (error) => `${error.reason}: ${error.message}`,
      );
      expect(taskFailures(await histories(chat))).toEqual([]);
      return ending;
    });
    const failed = expect.stringMatching(/^model_failed: .*100 levels/);
    expect(await Promise.all(endings)).toEqual(["invalid", "invalid", failed, failed, failed, failed]);
  });
});
