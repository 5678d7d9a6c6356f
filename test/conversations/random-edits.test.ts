import { randomUUID } from "node:crypto";
import { defineTool } from "outlast";
import type { Conversation } from "outlast/client";
import type { MockRequest } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { randomOf } from "../chaos/random.ts";
import { ofType } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";

const SEED = Number(process.env.SEED ?? 1);
/** Each round has these in a random order. */
const KINDS = ["send", "send", "edit", "edit", "regenerate", "regenerate", "fork"] as const;
const IMPORTED = 5;
const ROUNDS = Number(process.env.ROUNDS ?? 1);

/** A message of the current line. `since` is how many payments had been made when its place was first taken. */
interface Said {
  id: string;
  word: string;
  order: number | undefined;
  since: number;
}

const wordsIn = (value: unknown) => [...new Set(JSON.stringify(value).match(/word-\d+/g))];

test(`random edits, regenerations, forks and imports match a simple model (SEED=${SEED})`, {
  timeout: 300_000,
}, async ({ start }) => {
  const random = randomOf(SEED, "edits");
  const paid: number[] = [];
  let asked: MockRequest | undefined;
  const model = (request: MockRequest) => {
    // This summary loses no word, so the context must have exactly the words of the line.
    if (request.system.startsWith("Summarize")) return `Said: ${wordsIn(request.messages).join(" ")}`;
    if (request.step > 0) return "Done.";
    asked = request;
    const [, order] = /pay (\d+)/.exec(request.text) ?? [];
    return order ? { reasoning: "Hm.", calls: [{ tool: "pay", input: { order: Number(order) } }] } : "Noted.";
  };
  const input = z.object({ order: z.int() });
  const pay = defineTool({ description: "Pay.", input, effect: "once", run: ({ order }) => paid.push(order) });
  const { newChat, histories } = await start({
    model,
    agent: { tools: { pay } },
    modelOptions: { contextWindow: 4000, maxTokens: 1100 },
    config: { rolloverEvents: 90 },
  });

  let chat: Conversation = newChat();
  let line: Said[] = Array.from({ length: IMPORTED }, (_, n) => ({
    id: `m${n}`,
    word: `word-${n}`,
    order: undefined,
    since: 0,
  }));
  const textOf = ({ word, order }: Said) => `${word} ${order ? `pay ${order}` : "hello"} ${"pad ".repeat(420)}`;
  await chat.import(
    line.flatMap((said) => [
      { role: "user", id: said.id, text: textOf(said) } as const,
      { role: "assistant", text: "Noted." } as const,
    ]),
  );
  const chats = [chat];
  /** A fork has only a summary of this many of the line's first messages. */
  let summarised = 0;
  const idsIn = async (of: Conversation) => ofType(await of.transcript(), "turn_started").map((each) => each.messageId);

  const kinds = ["send", "send", ...Array.from({ length: ROUNDS }, () => random.shuffle(KINDS)).flat()];
  for (const [index, kind] of kinds.entries()) {
    const n = IMPORTED + index;
    const earlier = random.chance(0.5) ? line.length - 1 : summarised + random.below(line.length - summarised);
    const old = kind === "send" ? undefined : line[earlier]!;
    const fresh = { word: `word-${n}`, order: random.chance(0.7) ? 1 + random.below(2) : undefined };
    const said: Said = { ...(kind === "regenerate" ? old! : fresh), id: `m${n}`, since: old?.since ?? paid.length };
    const [stands, before] = [paid.slice(said.since), [...paid]];
    if (old) line = line.slice(0, earlier);
    if (kind === "fork") {
      chats.push(await chat.fork(randomUUID(), { before: old!.id }));
      chat = chats.at(-1)!;
      summarised = line.length - (await idsIn(chat)).length;
    }
    const options = { messageId: said.id, replaces: kind === "fork" ? undefined : old?.id };
    await (await (kind === "regenerate" ? chat.regenerate(options) : chat.send(textOf(said), options))).answer();
    line.push(said);

    const where = `${kind} ${said.id}`;
    const words = line.map(({ word }) => word);
    expect(wordsIn(asked!.messages), where).toEqual(words);
    const notes = asked!.messages.flatMap(({ texts }) => texts.filter((text) => text.includes("taken back"))).join();
    if (stands.length > 0) expect(notes, where).toContain('"tool":"pay"');
    expect(paid, where).toEqual(said.order && !stands.includes(said.order) ? [...before, said.order] : before);
    expect(await idsIn(chat), where).toEqual(line.slice(summarised).map(({ id }) => id));
  }

  const runs = (await Promise.all(chats.map((each) => histories(each)))).flat();
  expect(taskFailures(runs)).toEqual([]);
  expect(ofType(await chats[0]!.transcript({ all: true }), "compacted")).not.toEqual([]);
  expect(runs.length).toBeGreaterThan(chats.length);
});
