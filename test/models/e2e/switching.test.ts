import { bedrock, type ConversationEvent, type Model, ModelError, openaiCompatible } from "outlast";
import { describe, expect } from "vitest";
import { ofType, turnError } from "../../support/events.ts";
import { CLAUDE, QUICK_RETRY, test } from "../../support/harness.ts";
import { LLAMA, NOVA } from "../support.ts";
import { callNote, noteTool, writeNote } from "./tools.ts";

const authors = (events: ConversationEvent[]): string[] => ofType(events, "model_replied").map(({ model }) => model);

test("one conversation goes through four models and back, and each reads all of it", { timeout: 120_000 }, async ({
  world,
}) => {
  const { chat, mock, model, addWorker } = await world({
    model: ({ modelId, tools, messages }) => {
      const last = messages.at(-1)!;
      if (last.results.length > 0 || last.texts[0]?.startsWith("```tool_result")) return "Done.";
      if (tools.length === 0) return writeNote(modelId);
      return {
        text: "Noting.",
        reasoning: "Private.",
        calls: [{ tool: "note", input: { text: modelId }, id: "note:0" }],
      };
    },
  });
  const claude = model(CLAUDE, { reasoning: "low" });
  const openai = openaiCompatible("gpt-5", { baseURL: `${mock.url}/v1`, apiKey: "k" });
  const models = [claude, openai, model("google.gemma-3-27b-it"), model(LLAMA), claude];
  const { tools, notes } = noteTool();

  for (const [n, each] of models.entries()) {
    const worker = await addWorker({ agent: { model: each, tools } });
    expect(await chat.ask(`Turn ${n}`)).toMatchObject({ text: "Done.", calls: [{ status: "ok" }] });
    const sent = JSON.stringify(mock.requests.at(-1)!.body);
    for (const { id } of models.slice(0, n)) expect(sent).toContain(id);
    if (each.id !== LLAMA) expect(sent.includes("Private.")).toBe(each === claude);
    if (n < models.length - 1) await worker.shutdown();
  }
  expect(notes).toEqual(models.map(({ id }) => id));
  expect(authors(await chat.transcript())).toEqual(
    models.flatMap(({ provider, id }) => Array(2).fill(`${provider}:${id}`)),
  );
});

test("each request reads from the cache all that the one before wrote, across turns and rollovers", async ({
  start,
}) => {
  const { chat, histories } = await start({
    agent: { instructions: "Follow the house rules. ".repeat(400), tools: noteTool().tools },
    config: { rolloverEvents: 40 },
    model: ({ step, text }) => (step < 2 ? callNote(`${text} ${step}`) : "Done."),
  });
  await chat.ask("One");
  await chat.ask("Two");

  let cached = 0;
  for (const { usage } of ofType(await chat.transcript(), "model_replied")) {
    expect(usage.cacheReadTokens).toBe(cached);
    cached += usage.cacheWriteTokens;
  }
  expect(cached).toBeGreaterThan(2000);
  expect((await histories()).length).toBeGreaterThan(1);
});

describe("failover", () => {
  test.for(["throttle", "cut"] as const)("after %s lasts for the rest of the turn", async (fault, { world }) => {
    const { chat, mock, model, addWorker } = await world({
      model: ({ modelId, step, text }) => {
        if (modelId === CLAUDE && text === "One" && step > 0) return { fault };
        return step < 2 ? { reasoning: "Hm.", ...callNote(`${step}`) } : "Done.";
      },
    });
    await addWorker({
      agent: { model: [model(CLAUDE, { reasoning: "low" }), model(LLAMA)], tools: noteTool().tools },
    });
    expect(await chat.ask("One")).toMatchObject({ text: "Done.", steps: 3 });
    expect(mock.requests.map(({ modelId }) => modelId)).toEqual([...Array(4).fill(CLAUDE), LLAMA, LLAMA]);
    await chat.ask("Two");
    expect(authors(await chat.transcript())).toEqual(
      [CLAUDE, LLAMA, LLAMA, CLAUDE, CLAUDE, CLAUDE].map((id) => `bedrock:${id}`),
    );
  });

  test("does not hide a mistake in the set-up, and fails when every model is down", async ({ world }) => {
    const { chat, mock, model, addWorker } = await world({ model: [{ fault: "bad_credentials" }] });
    await addWorker({ agent: { model: [model(), model(NOVA, { retry: { ...QUICK_RETRY, attempts: 2 } })] } });
    expect((await turnError(chat.ask("One"))).message).toContain("AWS_ACCESS_KEY_ID");
    expect(mock.requests).toHaveLength(1);

    mock.play(() => ({ fault: "unavailable" }));
    expect(await turnError(chat.ask("Two"))).toMatchObject({
      reason: "model_failed",
      message: expect.stringContaining(NOVA),
    });
    expect(mock.requests).toHaveLength(1 + 3 + 2);
    mock.play(["Back."]);
    expect((await chat.ask("Three")).text).toBe("Back.");
  });

  test("from a silent model compacts for a backup with a smaller window", async ({ world }) => {
    const { chat, mock, model, addWorker } = await world({
      model: ({ modelId, text }) => (modelId === CLAUDE && text === "Two" ? { fault: "stall" } : "Done."),
    });
    const models = [model(CLAUDE, { idleTimeout: "2s", retry: { attempts: 1 } }), model(NOVA, { contextWindow: 2000 })];
    await addWorker({ agent: { model: models } });
    await chat.ask("word ".repeat(4000));
    expect((await chat.ask("Two")).text).toBe("Done.");
    expect(mock.requests.at(-1)).toMatchObject({ modelId: NOVA, text: "Two" });
    expect(mock.requests.at(-1)!.bytes).toBeLessThan(2000);
  });

  test("has the backup write a summary that the primary cannot", async ({ world }) => {
    const { chat, mock, model, addWorker } = await world({
      model: ({ modelId, system, text }) => {
        if (modelId === CLAUDE && !text.startsWith("word")) return { fault: "unavailable" };
        return system.startsWith("Summarize") ? "They like words." : "Done.";
      },
    });
    await addWorker({ agent: { model: [model(CLAUDE, { contextWindow: 4000 }), model(NOVA)] } });
    await chat.ask("word ".repeat(2400));
    await chat.ask("Two");
    expect(ofType(await chat.transcript(), "compacted")).toMatchObject([{ method: "summarize" }]);
    expect(JSON.stringify(mock.requests.at(-1)!.body)).toContain("They like words.");
  });

  test("works from a provider of the user's own", async ({ world }) => {
    const { chat, mock, addWorker } = await world();
    const own: Model = {
      provider: "acme",
      id: "echo",
      options: { retry: QUICK_RETRY },
      async generate({ messages }) {
        if (messages.length > 1) throw new ModelError("throttled", "Busy.");
        const usage = { inputTokens: Number.NaN, outputTokens: 2, cacheReadTokens: 0, cacheWriteTokens: 0 };
        return { parts: [{ type: "text", text: "Echo." }], stop: "end", usage };
      },
    };
    await addWorker({ agent: { model: [own, bedrock(NOVA, { endpoint: mock.url })] } });
    expect(await chat.ask("One")).toMatchObject({ text: "Echo.", usage: { inputTokens: 0, outputTokens: 2 } });
    await chat.ask("Two");
    expect(authors(await chat.transcript())).toEqual(["acme:echo", `bedrock:${NOVA}`]);
  });
});
