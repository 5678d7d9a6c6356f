import { type DurableEvent, defineTool } from "outlast";
import type { MockReply, MockRequest } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { ofType, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";

const read = defineTool({
  description: "Read a page.",
  input: z.object({ n: z.number() }),
  effect: "read",
  run: ({ n }) => `page ${n} `.padEnd(2000, "x"),
});
const agent = { tools: { read }, limits: { steps: 30 } };
const window = { contextWindow: 4000, maxTokens: 500 };
const isSummary = ({ system }: MockRequest) => system.startsWith("Summarize");

/** Reads 12 pages, two in each reply. It counts for itself, since compaction takes earlier steps out of its sight. */
function reader(summary: MockReply) {
  let pages = 0;
  return (request: MockRequest) => {
    if (isSummary(request)) return summary;
    return pages < 12 ? { calls: [0, 1].map(() => ({ tool: "read", input: { n: ++pages } })) } : "Read them all.";
  };
}

describe("compaction", () => {
  test("summarises before the window fills, keeps the request, and hides nothing from the transcript", async ({
    start,
  }) => {
    const { chat, mock } = await start({ agent, modelOptions: window, model: reader("The gist so far.") });
    const answer = await chat.ask("Read twelve pages");

    const steps = mock.requests.filter((request) => !isSummary(request));
    expect(answer.calls).toHaveLength(12);
    expect(Math.max(...mock.requests.map(({ bytes }) => bytes))).toBeLessThan(4 * window.contextWindow);
    for (const { messages } of steps) expect(messages[0]!.texts).toContain("Read twelve pages");
    expect(steps.at(-1)!.messages[0]!.texts[0]).toContain("The gist so far.");
    expect(steps.at(-1)!.results).toHaveLength(2);
    expect(mock.requests.filter(isSummary).at(-1)!.text).toContain("The gist so far.");

    const pages: DurableEvent[][] = [];
    do pages.push(await chat.transcript({ after: pages.at(-1)?.at(-1)?.cursor, limit: 7 }));
    while (pages.at(-1)!.length > 0);
    expect(pages.flat()).toEqual(await chat.transcript());
    expect(ofType(pages.flat(), "call_finished")).toHaveLength(12);
    expect(ofType(pages.flat(), "compacted")[0]).toMatchObject({ method: "summarize", summary: "The gist so far." });
  });

  for (const [name, options, summary] of [
    ["when told to", { compaction: "window" }, "Never asked for."],
    ["when summarising fails", {}, { fault: "unavailable" }],
    ["when the summary is blank", {}, " "],
  ] as const) {
    test(`slides a window ${name}, and tells the model`, async ({ start }) => {
      const { chat, mock } = await start({
        agent: { ...agent, ...options },
        modelOptions: window,
        model: reader(summary),
      });
      expect((await chat.ask("Read twelve pages")).text).toBe("Read them all.");

      expect(new Set(ofType(await chat.transcript(), "compacted").map(({ method }) => method))).toEqual(
        new Set(["window"]),
      );
      expect(mock.requests.some(isSummary)).toBe(!("compaction" in options));
      expect(mock.requests.at(-1)!.messages[0]!.texts[0]).toContain("left out");
    });
  }

  test("reminds the model of its calls with an effect, even of one whose result it never read", async ({ start }) => {
    const pay = defineTool({ ...read, effect: "once", run: () => "x".repeat(20_000) });
    const { chat, mock } = await start({
      agent: { tools: { pay }, compaction: "window" },
      modelOptions: window,
      model: [...[1, 2].map((n) => ({ calls: [{ tool: "pay", input: { n } }] })), "Paid."],
    });
    await chat.ask("Pay twice");

    expect(mock.requests[2]!.results).toEqual([]);
    expect(mock.requests[2]!.messages[0]!.texts.join()).toContain('pay {"n":1} (ok); pay {"n":2} (ok)');
  });

  test("follows an overflow that the provider reports, and a message too large for the model harms no later one", async ({
    start,
  }) => {
    const { chat, mock } = await start({ agent, mock: { contextWindow: 3000 }, model: reader("The gist.") });
    expect((await chat.ask("Read twelve pages")).calls).toHaveLength(12);
    expect(ofType(await chat.transcript(), "compacted").length).toBeGreaterThan(1);

    const error = await turnError(chat.ask("word ".repeat(10_000)));
    expect(error).toMatchObject({
      reason: "context_overflow",
      message: expect.stringContaining("shorten the message"),
    });
    mock.play(() => "Hello.");
    expect((await chat.ask("Hi")).text).toBe("Hello.");
  });
});
