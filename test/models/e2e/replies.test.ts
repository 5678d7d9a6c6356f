import { type Script, testAgent } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { collect, gate, ofType, shownTexts, turnError } from "../../support/events.ts";
import { onClaude, test } from "../../support/harness.ts";
import { callNote, noteTool, writeNote } from "./tools.ts";

describe("prompted tools", () => {
  const modelOptions = { toolCalling: "prompt" } as const;

  test("run a whole turn, with no call syntax or invented result in the streamed text", async ({ start }) => {
    const { tools, notes } = noteTool({ balance: 7 });
    const seen = gate();
    async function* pausingInsideTheCall() {
      yield `Let me look.\n${writeNote("a").slice(0, 25)}`;
      await seen.opened;
      yield `${writeNote("a").slice(25)}\n\`\`\`tool_result\n{"balance": 40}\n\`\`\`\nYou have 40.`;
    }
    const example = `Voici comment :\n${writeNote("c")}\nC'est tout.`;
    const model = [{ stream: pausingInsideTheCall() }, "RUN", 'note(text="b")', "You have 7.", example, "EXAMPLE"];
    const { chat, mock } = await start({ modelOptions, agent: { tools }, model });
    const turn = await chat.send("My balance?");
    const events = await collect(turn.events(), ({ type }) => type === "text_delta" && seen.open());

    expect(await turn.answer()).toMatchObject({ text: "You have 7.", steps: 3 });
    expect(notes).toEqual(["a", "b"]);
    expect(shownTexts(events)).toEqual(["Let me look.", "", "You have 7."]);
    expect(ofType(events, "text_reset")).toEqual([]);
    expect(mock.requests[1]).toMatchObject({ tools: [], system: expect.stringContaining("Writes a note.") });
    expect(mock.requests[2]!.messages.at(-1)!.texts[0]).toContain('"result":{"balance":7}');

    expect(await chat.ask("Comment écrire une note ?")).toMatchObject({ text: example, calls: [], steps: 1 });
    expect(notes).toEqual(["a", "b"]);
  });

  test("never run a cut-off call, and say why", async ({ start }) => {
    const { tools, notes } = noteTool();
    const model = [{ text: writeNote("a").slice(0, -7), stop: "max_tokens" }, "Sorry."];
    const { chat, mock } = await start({ modelOptions, agent: { tools }, model });
    expect(await chat.ask("Go")).toMatchObject({ text: "Sorry.", calls: [{ status: "invalid" }] });
    expect(notes).toEqual([]);
    expect(mock.requests[1]!.messages.at(-1)!.texts[0]).toContain("length limit");
  });
});

describe("a native model", () => {
  test("whose reasoning has no opening tag ends up showing only its answer", async ({ start }) => {
    const seen = gate();
    async function* thinking() {
      yield "They want a greeting.";
      await seen.opened;
      yield "\n</think>\n\nHello.";
    }
    const { chat } = await start({ agent: { tools: noteTool().tools }, model: [{ stream: thinking() }] });
    const turn = await chat.send("Hi");
    const events = await collect(turn.events(), ({ type }) => type === "text_delta" && seen.open());
    expect([(await turn.answer()).text, ...shownTexts(events)]).toEqual(["Hello.", "Hello."]);
  });

  test("is told the digits of a number that would be rounded, in a call or an answer", async ({ start }) => {
    const long = '{"id":1234567890123456789}';
    const { chat, mock } = await start({
      modelOptions: { profile: { tools: "unstreamed" } },
      agent: { tools: noteTool().tools, output: z.object({ id: z.union([z.number(), z.string()]) }) },
      model: [{ calls: [{ tool: "note", arguments: long }] }, long, '{"id":"1234567890123456789"}'],
    });
    expect(await chat.ask("Go")).toMatchObject({
      output: { id: "1234567890123456789" },
      calls: [{ status: "invalid" }],
    });
    for (const { messages } of mock.requests.slice(1)) {
      expect(JSON.stringify(messages.at(-1))).toContain("1234567890123456789 cannot be held exactly");
    }
  });

  test("that writes a call as text is corrected, and stopped if it goes on", async ({ start }) => {
    const { tools, notes } = noteTool();
    const { chat, mock } = await start({ agent: { tools }, model: [writeNote("a"), callNote("b"), "Done."] });
    const turn = await chat.send("Go");
    expect(shownTexts(await collect(turn.events()))).toEqual(["", "", "Done."]);
    expect(mock.requests[1]!.messages.at(-1)!.texts.at(-1)).toContain("as text");
    expect(notes).toEqual(["b"]);

    mock.play(() => writeNote("a"));
    expect(await turnError(chat.ask("Again"))).toMatchObject({ reason: "invalid_calls", partial: { steps: 3 } });
  });

  test("whose text is cut off gives no answer, and the next turn works", async () => {
    const script: Script = [{ text: "Once upon", stop: "max_tokens" }, "Hello."];
    await testAgent(onClaude(), { script }, async (chat) => {
      expect(await turnError(chat.ask("A story"))).toMatchObject({
        reason: "output_limit",
        partial: { text: "Once upon" },
      });
      expect((await chat.ask("Hi")).text).toBe("Hello.");
    });
  });
});

describe("structured output", () => {
  const output = z.object({ city: z.string(), days: z.int().min(1), unit: z.string().default("C") });
  const good = '{"city":"Oslo","days":2}';

  test("is asked for natively beside tools, and parsed", async () => {
    const script: Script = [callNote("a"), good];
    await testAgent(onClaude({ output, tools: noteTool().tools }), { script }, async (chat) => {
      expect((await chat.ask("Plan")).output).toEqual({ city: "Oslo", days: 2, unit: "C" });
      expect(chat.sent.map(({ body }) => "outputConfig" in body)).toEqual([true, true]);
    });
  });

  test.for(["native", "prompt"] as const)(
    "is corrected with its cause, a bounded number of times (%s)",
    async (toolCalling, { start }) => {
      const { chat, mock } = await start({
        modelOptions: { toolCalling, profile: { structuredOutput: "none" } },
        agent: { output, tools: noteTool().tools },
        model: ["Oslo, I think.", '{"city":"Oslo","days":0}', `Here:\n\`\`\`json\n${good}\n\`\`\``],
      });
      expect(await chat.ask("Plan")).toMatchObject({ steps: 3, output: { days: 2 } });
      expect(mock.requests[0]!.system).toContain('"days"');
      expect(mock.requests[2]!.messages.at(-1)!.texts.at(-1)).toContain("days");

      mock.play(() => "");
      expect(await turnError(chat.ask("Again"))).toMatchObject({ reason: "invalid_output", partial: { steps: 3 } });
    },
  );

  test("may be a plain JSON Schema, and any kind of value", async () => {
    const agent = { output: { type: "array", items: { type: "number" } } };
    const script: Script = ['["a"]', "They are [1, 2]."];
    await testAgent(onClaude(agent), { script }, async (chat) => {
      expect((await chat.ask("Count")).output).toEqual([1, 2]);
    });
  });
});

describe("toolChoice", () => {
  test("forces the first step of each turn, and no later one", async ({ start }) => {
    const agent = { tools: noteTool().tools, toolChoice: "required" } as const;
    const { chat, mock } = await start({ agent, model: ({ step }) => (step ? "Done." : callNote("a")) });
    await chat.ask("One");
    await chat.ask("Two");
    expect(mock.requests.map(({ toolChoice }) => toolChoice)).toEqual(["any", undefined, "any", undefined]);
  });

  test("holds when the model answers, calls another tool or gets the arguments wrong", async () => {
    const { tools, notes } = noteTool();
    const script: Script = [
      { calls: [{ tool: "other", input: { text: "a" } }] },
      { calls: [{ tool: "note" }] },
      "No need.",
      callNote("b"),
      "Done.",
    ];
    await testAgent(
      onClaude({ tools: { ...tools, other: noteTool().tools.note }, toolChoice: { tool: "note" } }),
      { script },
      async (chat) => {
        expect(await chat.ask("Go")).toMatchObject({ text: "Done.", steps: 5 });
        expect(notes).toEqual(["b"]);
      },
    );
  });
});
