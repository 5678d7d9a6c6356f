import { randomUUID } from "node:crypto";
import { attachment, defineTool } from "outlast";
import { type Script, testAgent } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { gate, ofType, turnError } from "../support/events.ts";
import { onClaude, test } from "../support/harness.ts";
import { activityTypes, scheduledIn, textOf } from "../support/history.ts";

const get_weather = defineTool({
  description: "Current weather in a city.",
  input: z.object({ city: z.string() }),
  effect: "read",
  run: ({ city }) => ({ city, sky: "rain" }),
});
const callWeather = (city: string) => ({ calls: [{ tool: "get_weather", input: { city } }] });

describe("a turn", () => {
  test("calls a tool and answers from its result", async ({ start }) => {
    const { chat, mock, histories } = await start({
      agent: { instructions: "Help guests.", tools: { get_weather } },
      model: [{ text: "Let me look.", ...callWeather("Tokyo") }, "It rains."],
    });
    const answer = await chat.ask("Weather in Tokyo?");

    expect(answer).toMatchObject({
      text: "It rains.",
      steps: 2,
      calls: [{ tool: "get_weather", input: { city: "Tokyo" }, status: "ok" }],
    });
    expect(answer.usage.outputTokens).toBeGreaterThan(0);
    expect(mock.requests[1]).toMatchObject({ system: "Help guests.", results: [{ content: { sky: "rain" } }] });
    expect(activityTypes(await histories())).toEqual(["outlast.model", "get_weather", "outlast.model"]);
    expect((await chat.transcript()).map(({ type }) => type)).toEqual([
      "turn_started",
      "model_replied",
      "call_started",
      "call_finished",
      "model_replied",
      "turn_ended",
    ]);
  });

  test("tells the model the time in the agent's zone, and sends no toolConfig without tools", async ({ start }) => {
    const { chat, mock } = await start({ agent: { timeZone: "Asia/Tokyo" } });
    const before = Date.now() - 2000;
    await chat.ask("Hello");
    await chat.ask("Again");

    const [first, second] = mock.requests.map(({ messages }) => messages[0]!.texts[0]!);
    const [time] = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+09:00/.exec(first!)!;
    expect(Date.parse(time)).toBeGreaterThan(before);
    expect(Date.parse(time)).toBeLessThanOrEqual(Date.now());
    expect(second).toBe(first);
    expect(mock.requests[0]!.body).not.toHaveProperty("toolConfig");
  });

  test("keeps each reply and result in history once", async ({ start }) => {
    const lookup = defineTool({ ...get_weather, run: ({ city }) => `result-of-${city}.` });
    const { chat, histories } = await start({
      agent: { tools: { get_weather: lookup } },
      model: ({ step }) => (step < 5 ? { text: `reply-${step}.`, ...callWeather(`city${step}`) } : "Done."),
    });
    await chat.ask("Go");

    const history = await histories();
    expect(textOf(history).match(/reply-0\./g)).toHaveLength(1);
    expect(textOf(history).match(/result-of-city0\./g)).toHaveLength(1);
    const modelInputs = scheduledIn(history).filter(({ activityType }) => activityType?.name === "outlast.model");
    expect(Math.max(...modelInputs.map(({ input }) => input!.payloads![0]!.data!.length))).toBeLessThan(250);
  });

  test("ends at the step limit, and the next turn works", async ({ start }) => {
    const { chat } = await start({
      agent: { tools: { get_weather }, limits: { steps: 3 } },
      model: ({ text, step }) => (text === "Loop" ? callWeather(`city ${step}`) : "Hello."),
    });
    const error = await turnError(chat.ask("Loop"));

    expect(error).toMatchObject({ reason: "step_limit", message: expect.stringContaining("limits.steps") });
    expect(error.partial.calls.map(({ status }) => status)).toEqual(["ok", "ok", "ok"]);
    expect((await chat.ask("Hi")).text).toBe("Hello.");
  });

  test("answers from what it has at the step limit when told to summarize", async () => {
    const script: Script = [
      callWeather("A"),
      callWeather("B"),
      { text: "Rain so far.", ...callWeather("C") },
      "Hello.",
    ];
    await testAgent(
      onClaude({ tools: { get_weather }, limits: { steps: 2 }, onStepLimit: "summarize" }),
      { script },
      async (chat) => {
        const answer = await chat.ask("Loop");

        expect(answer).toMatchObject({ text: "Rain so far.", steps: 3 });
        expect(answer.calls).toHaveLength(2);
        expect(JSON.stringify(chat.sent[2]!.messages.at(-1))).toContain("no steps left");
        expect((await chat.ask("Hi")).text).toBe("Hello.");
      },
    );
  });

  test("retries a throttle and a cut stream, and gives up on a refusal at once", async () => {
    const script: Script = [
      { fault: "throttle" },
      { text: "Hal", fault: "cut" },
      "Whole.",
      { fault: "denied" },
      "Fine.",
    ];
    await testAgent(onClaude(), { script }, async (chat) => {
      expect((await chat.ask("One")).text).toBe("Whole.");
      expect((await turnError(chat.ask("Two"))).reason).toBe("model_failed");
      expect(chat.sent).toHaveLength(4);
      expect((await chat.ask("Three")).text).toBe("Fine.");
    });
  });

  test("retries a model that goes silent, a finite number of times", async ({ start }) => {
    const { chat, mock } = await start({
      modelOptions: { idleTimeout: "1s", retry: { attempts: 2, delay: "10ms" } },
      model: () => ({ text: "Hm", fault: "stall" }),
    });
    const error = await turnError(chat.ask("Hello"));

    expect(error).toMatchObject({ reason: "model_failed", message: expect.stringContaining("silent for 1s") });
    expect(mock.requests).toHaveLength(2);
  });
});

describe("messages", () => {
  test("queue behind a running turn, and are answered in order with the whole past", async ({ start }) => {
    const held = gate();
    const { chat, mock } = await start({ model: ({ text }) => held.opened.then(() => `Re: ${text}`) });
    const texts = Array.from({ length: 14 }, (_, index) => `m${index}`);
    const turns = await Promise.all(texts.map((text) => chat.send(text)));
    held.open();

    const answers = await Promise.all(turns.map((turn) => turn.answer()));
    expect(answers.map(({ text }) => text)).toEqual(texts.map((text) => `Re: ${text}`));
    expect(mock.requests.map(({ text }) => text)).toEqual(texts);
    expect(mock.requests.at(-1)!.messages).toHaveLength(27);
  });

  test("give one turn for a repeated id, from any client and after the end", async ({ start }) => {
    const { chat, mock, addClient } = await start({ model: ["Once."] });
    const other = (await addClient()).conversationOf(chat.workflowId);
    const answers = await Promise.all([chat, other, chat].map((each) => each.ask("Pay", { messageId: "m1" })));
    answers.push(await other.turn("m1").answer());
    await chat.end();
    answers.push(await other.ask("Pay", { messageId: "m1" }));

    expect(answers.map(({ text }) => text)).toEqual(Array(5).fill("Once."));
    expect(mock.requests).toHaveLength(1);
    expect(ofType(await chat.transcript(), "turn_started")).toHaveLength(1);
  });

  test("are refused if their id was used for other text or files: queued, answered, rolled over or ended", async ({
    start,
  }) => {
    const reply = gate();
    const { chat, client, histories } = await start({
      config: { rolloverEvents: 40 },
      model: () => reply.opened.then(() => "Done."),
    });
    const file = (text: string) => [attachment({ data: Buffer.from(text), mediaType: "text/plain", name: "a" })];
    const expectConflicts = async () => {
      const conflict = { code: "conflict", messageId: "m2", message: expect.stringContaining("new id") };
      await expect(chat.ask("Pay 50", { messageId: "m2", attachments: file("A") })).rejects.toMatchObject(conflict);
      await expect(chat.ask("Pay 5", { messageId: "m2", attachments: file("B") })).rejects.toMatchObject(conflict);
    };
    await chat.send("Hi");
    const turn = await chat.send("Pay 5", { messageId: "m2", attachments: file("A") });
    await expectConflicts();
    reply.open();
    await turn.answer();
    await expect.poll(async () => (await histories()).length).toBeGreaterThan(1);
    await expectConflicts();
    await chat.end();
    await expectConflicts();
    expect((await chat.ask("Pay 5", { messageId: "m2", attachments: file("A") })).text).toBe("Done.");

    const id = randomUUID();
    await client.run("agent", "Pay 5", { id });
    await expect(client.run("agent", "Pay 50", { id })).rejects.toMatchObject({ code: "conflict" });
  });

  test("are refused from another actor", async ({ start }) => {
    const { client } = await start();
    const id = randomUUID();
    const mine = client.conversation("agent", id, { actor: { id: "ann" } });
    const theirs = client.conversation("agent", id, { actor: { id: "bob" } });
    await mine.ask("Hello", { messageId: "m1" });

    await expect(theirs.send("Hello")).rejects.toMatchObject({ code: "wrong_actor" });
    await mine.end();
    await expect(theirs.ask("Hello", { messageId: "m1" })).rejects.toMatchObject({ code: "wrong_actor" });
  });
});

describe("run", () => {
  test("completes its workflow after one turn, and a repeated id joins it", async ({ start }) => {
    const { client, mock, temporal } = await start({ model: ["Planned."] });
    const id = randomUUID();
    const answers = await Promise.all([client.run("agent", "Plan", { id }), client.run("agent", "Plan", { id })]);
    const result = await temporal.workflow.getHandle(`agent/${id}`).result();
    answers.push(await client.run("agent", "Plan", { id }));

    expect(answers.map(({ text }) => text)).toEqual(["Planned.", "Planned.", "Planned."]);
    expect(result).toMatchObject({ ended: "done", last: { answer: { text: "Planned." } } });
    expect(mock.requests).toHaveLength(1);
  });
});

describe("list", () => {
  test("finds this queue's conversations, by agent and by state", async ({ start }) => {
    const { client, chat, newChat } = await start();
    const ended = newChat();
    await Promise.all([chat.ask("Hi"), ended.ask("Hi")]);
    await ended.end();
    const ids = async (options: Parameters<typeof client.list>[0]) =>
      (await client.list(options)).map((each) => each.workflowId);

    await expect.poll(() => client.list({ open: true })).toMatchObject([{ workflowId: chat.workflowId, turns: 1 }]);
    await expect.poll(() => ids({ open: false, agent: "agent" })).toEqual([ended.workflowId]);
    expect(await ids({ agent: "other" })).toEqual([]);
    expect(await ids({ limit: 1 })).toHaveLength(1);
  });
});
