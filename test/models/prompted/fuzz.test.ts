import fc from "fast-check";
import { expect, test } from "vitest";
import type { JsonObject } from "../../../core/base/json.ts";
import type { Prompt } from "../../../core/define/model.ts";
import { Catalogue } from "../../../models/prompted/parser/catalogue.ts";
import { Scanner } from "../../../models/prompted/parser/scanner.ts";
import { type Parser, Source } from "../../../models/prompted/parser/source.ts";
import { correctPlainTextCalls } from "../../../models/prompted/plain-text-calls.ts";
import { BALANCE, fenced, promptWith, REFUND, replyTo, runnable, TOOLS } from "./harness.ts";

const SETTINGS = { seed: 5, numRuns: Number(process.env.FUZZ_RUNS ?? 500) };
const PIECES = [
  ..."\n\n\n \t{}[]()\"'“”`~\\,:;=<>#.🍰",
  ...["```", "````", "```tool_call\n", "```json\n", "```tool_result\n", "\n```\n", '"""', "\r\n", "//", "None", "1e5"],
  ...[
    "<tool_call>",
    "</tool_call>",
    "<function=",
    "<function=save>",
    "</function>",
    "<parameter=text>",
    "</parameter>",
  ],
  ...["<think>", "</think>", "[TOOL_CALLS]", "[ARGS]", "<|python_tag|>", "</s>", "<tool_response>", "For example:"],
  ...['{"name":', '{"name":"save","arguments":', '{"function":', '"refund"', "refund(", "print(", "balance()", "word"],
  ...[REFUND, BALANCE, fenced(REFUND)],
];
const pieces = (maxLength: number): fc.Arbitrary<string> =>
  fc.array(fc.constantFrom(...PIECES), { maxLength, size: "max" }).map((parts) => parts.join(""));
const chunked = fc.tuple(pieces(30), fc.array(fc.nat(300))).map(([text, cuts]) => {
  const bounds = [0, ...cuts.sort((a, b) => a - b), Infinity];
  return bounds.slice(1).map((to, index) => text.slice(bounds[index], to));
});

test("any reply is read the same way however it is chunked", async () => {
  const property = fc.asyncProperty(chunked, async (chunks) => {
    const written = chunks.join("");
    const whole = await replyTo([written]);
    for (const reply of [await replyTo(chunks), await replyTo(written)]) {
      expect([reply.parts, reply.correction, reply.streamed]).toEqual([whole.parts, whole.correction, whole.streamed]);
    }
    if (!written.includes("</think>")) expect(whole.streamed.text).toBe(whole.text);
  });
  await fc.assert(property, SETTINGS);
});

test("a native reply streams its final text, and changes only when it is corrected", async () => {
  const property = fc.asyncProperty(chunked, async (chunks) => {
    const reply = await replyTo(chunks, { adapter: correctPlainTextCalls });
    expect(reply.streamed.text).toBe(reply.text);
    expect(reply.text === chunks.join("")).toBe(reply.correction === undefined);
    expect(reply.calls).toEqual([]);
  });
  await fc.assert(property, SETTINGS);
});

test("calls that were rendered are read back", async () => {
  const value = fc.oneof(pieces(8), fc.string({ unit: "binary" }), fc.jsonValue({ maxDepth: 3 }));
  const call = fc.tuple(fc.constantFrom("save", "no such tool"), fc.dictionary(pieces(2), value, { maxKeys: 3 }));
  const property = fc.asyncProperty(fc.array(call, { minLength: 1, maxLength: 3 }), async (calls) => {
    const parts = calls.map(([tool, input]) => ({ type: "call" as const, id: "a", tool, input: input as JsonObject }));
    const messages: Prompt["messages"] = [...promptWith().messages, { role: "assistant", model: "m", parts }];
    const [rendered] = (await replyTo([], { prompt: { messages } })).sent.messages[1]!.parts;
    const reply = await replyTo([(rendered as { text: string }).text]);
    expect(JSON.stringify(runnable(reply))).toBe(JSON.stringify(calls));
    expect(reply.text).toBe("");
  });
  await fc.assert(property, SETTINGS);
});

class CountingSource extends Source {
  reads = 0;

  override peek(offset?: number): Parser<string> {
    this.reads++;
    return super.peek(offset);
  }

  override slice(from: number, to = this.at): string {
    this.reads += to - Math.max(0, from);
    return super.slice(from, to);
  }
}

function readsPerCharacter(text: string): number {
  const source = new CountingSource();
  const scanner = new Scanner(new Catalogue({ tools: TOOLS }), source);
  for (const unit of text) scanner.push(unit);
  scanner.end();
  return source.reads / text.length;
}

test("the work for each character does not grow with the reply", () => {
  const isLinear = (start: string, unit: string): void => {
    const [short, long] = [600, 2400].map((length) => readsPerCharacter(start + unit.repeat(length / unit.length)));
    expect(long, JSON.stringify([start, unit])).toBeLessThan(short! * 1.5 + 1);
  };
  for (const unit of ["{\n", "[\n", 'save("\n', '{"name":\n', "```json\n{", "<tool_call> ", "</s> ", "`", " ", ". {"]) {
    isLinear("", unit);
  }
  const repeated = pieces(4).filter((unit) => unit !== "");
  fc.assert(fc.property(pieces(3), repeated, isLinear), { ...SETTINGS, numRuns: SETTINGS.numRuns / 2 });
});
