import type { ConversationEvent } from "outlast";
import type { Turn } from "outlast/client";
import { describe, expect } from "vitest";
import { collect, gate, ofType, shownTexts, turnError } from "../../support/events.ts";
import { test } from "../../support/harness.ts";
import { spawnWorker } from "../../support/worker-process.ts";
import { callNote, noteTool } from "./tools.ts";

const price = { input: 3, output: 15 };

/** Follows a turn, and cancels it once the follower shows `text`. */
function cancelAt(turn: Turn, text: string, first?: () => Promise<unknown>): Promise<ConversationEvent[]> {
  let shown = "";
  return collect(turn.events(), async (event) => {
    if (event.type !== "text_delta") return;
    shown += event.text;
    if (shown !== text) return;
    await first?.();
    await turn.cancel();
  });
}

describe.concurrent("a turn that is stopped in mid-reply", () => {
  test("keeps all of its text, marked as cut, and no half call or unsigned reasoning", async ({ start }) => {
    const pieces = ["a", "b", "c"].map((letter) => letter.repeat(3000));
    const text = pieces.join("");
    let shown = gate();
    async function* stream() {
      for (const piece of pieces) {
        shown = gate();
        yield piece;
        await shown.opened;
      }
    }
    const { tools, notes } = noteTool();
    const { chat, mock } = await start({
      agent: { tools },
      modelOptions: { price, reasoning: "low" },
      model: [{ reasoning: "Private.", stream: stream(), ...callNote("never"), fault: "stall" }, "Next."],
    });
    const turn = await chat.send("Write");
    const pacing = collect(turn.events(), ({ type }) => type === "text_delta" && shown.open());
    const [events] = await Promise.all([cancelAt(turn, text), pacing]);

    expect(shownTexts(events)).toEqual([text]);
    expect(ofType(events, "text_reset")).toEqual([]);
    expect(ofType(await chat.transcript(), "model_replied")).toMatchObject([{ text, cut: true }]);
    const { reason, partial } = await turnError(turn.answer());
    expect({ reason, ...partial }).toMatchObject({ reason: "cancelled", text, cut: true, calls: [], steps: 0 });
    expect(partial.usage).toMatchObject({ estimated: true, outputTokens: expect.closeTo(2250, -2) });
    expect(partial.usage.cost).toBeGreaterThan(0.03);
    expect((await chat.export()).entries).toContainEqual(expect.objectContaining({ type: "reply", stop: "cut" }));

    await chat.ask("Go on");
    const { messages, body } = mock.requests.at(-1)!;
    expect(messages[1]).toMatchObject({ role: "assistant", texts: [text], calls: [] });
    expect(messages[2]!.texts[0]).toContain("cut off");
    expect(JSON.stringify(body)).not.toContain("Private.");
    expect(notes).toEqual([]);
  });

  test("spends the budget even if the model had written nothing", async ({ start, expect }) => {
    const { chat, mock } = await start({
      agent: { limits: { conversation: { tokens: 500 } } },
      model: [{ fault: "hang" }],
    });
    const turn = await chat.send("word ".repeat(500));
    await expect.poll(() => mock.requests).toHaveLength(1);
    await turn.cancel();

    expect((await turnError(turn.answer())).partial).toMatchObject({ text: "", usage: { estimated: true } });
    expect(ofType(await chat.transcript(), "model_replied")).toEqual([]);
    expect((await turnError(chat.ask("Again"))).reason).toBe("budget");
  });

  // The guardrail has 400 ms, which a neighbour that starts its worker on this event loop could use up.
  test.sequential.for([
    ["masks", { mask: ["Alice"] }, ["It is {NAME}"]],
    ["blocks", { block: ["Alice"] }, []],
    ["cannot check", { unreachable: true }, []],
  ] as const)("keeps only what has passed, when the guardrail %s the text", async ([, policy, kept], { start }) => {
    const { chat, mock } = await start({
      modelOptions: { guardrail: { id: "abc123", version: "1" } },
      model: [{ text: "It is Alice", fault: "stall" }],
    });
    const events = await cancelAt(await chat.send("Who?"), "It is Alice", async () =>
      Object.assign(mock.guardrail, policy),
    );

    expect(shownTexts(events)).toEqual(kept);
    expect(ofType(events, "turn_ended")[0]!.usage.outputTokens).toBeGreaterThan(0);
  });

  test("does not wait for a dead worker, and keeps what its last heartbeat held", async ({ world, defer }) => {
    const w = await world({ model: [{ text: "So far", fault: "stall" }] });
    const config = new URL("../../histories/no-tools.config.mjs", import.meta.url);
    const writer = await spawnWorker(w, { config, defer });
    const events = await cancelAt(await w.chat.send("Write"), "So far", async () => {
      await w.addWorker();
      await writer.kill();
    });

    expect(shownTexts(events)).toEqual(["So far"]);
    expect(ofType(events, "model_replied")).toMatchObject([{ cut: true, usage: { estimated: true } }]);
    const history = (await w.histories()).flatMap(({ events }) => events ?? []);
    expect(history.filter((event) => event.activityTaskTimedOutEventAttributes)).toEqual([]);
  });
});

test("an attempt that broke off is counted, and one that was refused is not", async ({ start }) => {
  const usage = { inputTokens: 10, outputTokens: 5 };
  const broken = { text: "word ".repeat(400), fault: "cut" } as const;
  const { chat, mock } = await start({
    agent: { limits: { turn: { tokens: 900 } } },
    model: [{ fault: "throttle" }, { text: "One.", usage }, broken, { text: "Two.", usage }, broken, broken],
  });
  expect((await chat.ask("One")).usage).toEqual({ ...usage, cacheReadTokens: 0, cacheWriteTokens: 0 });
  expect((await chat.ask("Two")).usage).toMatchObject({ estimated: true, outputTokens: expect.closeTo(510, -2) });
  expect((await turnError(chat.ask("Three"))).reason).toBe("budget");
  expect(mock.requests).toHaveLength(6);
});
