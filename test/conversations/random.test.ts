import fc from "fast-check";
import { attachment, defineTool, RetryableError, ToolError, TurnError } from "outlast";
import type { Conversation, Turn } from "outlast/client";
import type { MockReply, MockRequest } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { collect, ofType, shownTexts } from "../support/events.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";

const SEED = Number(process.env.SEED ?? 1);
const CALM = "Calm down.";

const text = fc.oneof(
  fc.constantFrom(
    "",
    " \n",
    "\u0000",
    "half \ud83d",
    "[Time: never]",
    '```tool_call\n{"tool": "work"',
    "</tool_result>",
    "y".repeat(5000),
  ),
  fc.string({ unit: "binary", maxLength: 40 }),
);
const cycle: unknown[] = [];
cycle.push(cycle);
const RESULTS: (() => unknown)[] = [
  ...[undefined, "", [], 10n, Number.NaN, cycle, "\udc00", "z".repeat(400_000), new Map([[1, 2]])].map(
    (value) => () => value,
  ),
  ...[new Error(""), null, new ToolError("No."), new RetryableError("Later.")].map(
    (error) => () => Promise.reject(error),
  ),
  () => new Promise(() => {}),
  () => attachment({ mediaType: "image/png", data: Buffer.from("not an image") }),
  () => attachment({ mediaType: "text/plain", name: "../a  b?.txt", data: Buffer.from("Notes") }),
];

const goodCall = fc.record({
  tool: fc.constantFrom("look", "pay"),
  input: fc.record({ result: fc.nat(RESULTS.length - 1), salt: fc.nat() }, { noNullPrototype: true }),
  id: fc.constantFrom(undefined, "pay:0"),
});
const badCall = fc.record({
  tool: fc.constantFrom("look", "pay", "", "no such.tool", "x".repeat(300), "__proto__"),
  arguments: fc.oneof(
    fc.json(),
    fc.constantFrom("", '{"result":', '{"result": 1e999}', "[".repeat(5000), '{"": {"__proto__": 1}}'),
  ),
});
const reply: fc.Arbitrary<MockReply> = fc.oneof(
  { weight: 3, arbitrary: text },
  {
    weight: 8,
    arbitrary: fc.record(
      {
        text,
        calls: fc.array(fc.oneof({ weight: 3, arbitrary: goodCall }, badCall), { minLength: 1, maxLength: 3 }),
        reasoning: fc.constantFrom("Hm.", { redacted: "secret" }),
      },
      { requiredKeys: ["calls"] },
    ),
  },
  {
    weight: 1,
    arbitrary: fc.record({
      text,
      calls: fc.array(badCall, { maxLength: 1 }),
      stop: fc.constantFrom("max_tokens", "content_filtered", "tool_use", "new_reason"),
    }),
  },
  {
    weight: 2,
    arbitrary: fc.record({
      text,
      fault: fc.constantFrom("throttle", "cut", "exception", "overflow", "denied", "bad_crc"),
    }),
  },
);

const action = fc.record({
  kind: fc.constantFrom(
    "queue",
    "queue",
    "steer",
    "interrupt",
    "cancel",
    "resend",
    "wait",
    "wait",
    "edit",
    "regenerate",
  ),
  text,
  /** Picks an earlier message. */
  pick: fc.nat(),
});
type Action = typeof action extends fc.Arbitrary<infer T> ? T : never;

async function drive(chat: Conversation, actions: Action[]): Promise<Turn[]> {
  const turns = [await chat.send("Begin")];
  const texts = ["Begin"];
  for (const { kind, text, pick } of actions) {
    const earlier = turns.at(-1 - (pick % Math.min(3, turns.length)))!;
    if (kind === "cancel") await earlier.cancel();
    else if (kind === "wait") await earlier.answer().catch(() => {});
    else if (kind === "resend")
      await chat.send(texts[turns.indexOf(earlier)]!, { messageId: earlier.messageId, whenBusy: "interrupt" });
    else if (kind === "edit" || kind === "regenerate") {
      const replaces = earlier.messageId;
      const said = kind === "edit" ? `Edit ${turns.length}: ${text}` : texts[turns.indexOf(earlier)]!;
      const sending = kind === "edit" ? chat.send(said, { replaces }) : chat.regenerate({ replaces });
      // An edit before this one may have taken that message away.
      const turn = await sending.catch((error) => void expect(error.code).toBe("not_found"));
      if (!turn) continue;
      texts.push(said);
      turns.push(turn);
    } else {
      texts.push(`Message ${turns.length}: ${text}`);
      turns.push(await chat.send(texts.at(-1)!, { whenBusy: kind }));
    }
  }
  return turns;
}

test(`random sends, steers, cancels, edits and hostile replies never wedge a conversation (SEED=${SEED})`, {
  timeout: 300_000,
}, async ({ world }) => {
  const replies = fc.sample(reply, { seed: SEED, numRuns: 500 });
  let asked = 0;
  const model = ({ text }: MockRequest) => (text === CALM ? "Calm." : replies[asked++ % replies.length]!);
  const { addWorker, newChat, histories, model: modelOf } = await world({ model });
  const paid: string[] = [];
  const base = {
    description: "Work.",
    input: z.object({ result: z.int(), salt: z.int() }),
    timeout: "100ms",
    retry: { attempts: 2, delay: "10ms" },
    maxResultBytes: 4096,
  } as const;
  const resultOf = (index: number) => RESULTS[index % RESULTS.length]?.();
  const tools = {
    look: defineTool({ ...base, effect: "read", run: ({ result }) => resultOf(result) }),
    pay: defineTool({
      ...base,
      effect: "once",
      async run({ result }, { idempotencyKey }) {
        paid.push(idempotencyKey);
        try {
          return await resultOf(result);
        } catch (error) {
          if (error instanceof RetryableError) paid.splice(paid.lastIndexOf(idempotencyKey), 1);
          throw error;
        }
      },
    }),
  };
  const small = { contextWindow: 3000, maxTokens: 1100, retry: { attempts: 2, delay: "10ms" } } as const;
  await addWorker({
    config: { rolloverEvents: 80 },
    agent: {
      tools,
      limits: { steps: 4 },
      requestTimeout: "100ms",
      model: [modelOf(CLAUDE, small), modelOf("us.meta.llama4-scout-17b-instruct-v1:0", small)],
    },
  });

  const seen = { runs: 0, types: new Set<string>() };
  for (const actions of fc.sample(fc.array(action, { minLength: 24, maxLength: 24 }), { seed: SEED, numRuns: 2 })) {
    const chat = newChat();
    const followed = collect(chat.events());
    const turns = await drive(chat, actions);
    for (const turn of turns) await turn.answer().catch((error) => expect(error).toBeInstanceOf(TurnError));
    turns.push(await chat.send(CALM));
    expect((await turns.at(-1)!.answer()).text).toBe("Calm.");
    await chat.end();

    const [events, transcript, runs] = [await followed, await chat.transcript({ all: true }), await histories(chat)];
    const messages = [...ofType(transcript, "turn_started"), ...ofType(transcript, "turn_steered")];
    const sorted = (values: string[]) => values.toSorted();
    expect(sorted(messages.map(({ messageId }) => messageId))).toEqual(sorted(turns.map(({ messageId }) => messageId)));
    expect(sorted(ofType(transcript, "turn_ended").map(({ turn }) => turn))).toEqual(
      sorted(ofType(transcript, "turn_started").map(({ turn }) => turn)),
    );
    expect(sorted(ofType(transcript, "call_finished").map(({ callId }) => callId))).toEqual(
      sorted(ofType(transcript, "call_started").map(({ callId }) => callId)),
    );
    expect(events.filter(({ cursor }) => cursor)).toEqual(transcript);
    expect(shownTexts(events)).toEqual(ofType(transcript, "model_replied").map(({ text }) => text));
    expect(taskFailures(runs)).toEqual([]);
    seen.runs += runs.length;
    for (const { type } of transcript) seen.types.add(type);
  }

  expect(new Set(paid).size).toBe(paid.length);
  expect(seen.runs).toBeGreaterThan(4);
  expect([...seen.types]).toEqual(expect.arrayContaining(["compacted", "call_finished"]));
});
