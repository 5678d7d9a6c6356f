import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { correctPlainTextCalls } from "../../../models/prompted/plain-text-calls.ts";
import { replyTo, runnable } from "./harness.ts";

const folder = new URL("../../../../shared/data/text-tool-calls/", import.meta.url);
const read = (name: string): string => readFileSync(new URL(name, folder), "utf8");

if (!existsSync(folder)) test.skip("text tool-call cases: ../shared/data/text-tool-calls is absent", () => {});
else {
  const tools = JSON.parse(read("tools.json")).map((tool: any) => ({ ...tool, schema: tool.inputSchema }));
  const cases: any[] = read("cases.jsonl")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

  describe.each(cases)("$id", ({ text, expect: expected }) => {
    test("is read as labelled", async () => {
      const reply = await replyTo(text, { prompt: { tools } });
      expect(runnable(reply)).toEqual(expected.calls.map((call: any) => [call.name, call.arguments]));
      expect(reply.calls.length).toBe(expected.kind === "malformed" ? 1 : expected.calls.length);
      expect(reply.correction).toBeUndefined();
      expect((await replyTo([text], { prompt: { tools } })).parts).toEqual(reply.parts);
      if (expected.kind !== "answer") expect(reply.streamed.text).not.toMatch(/tool_c|TOOL_|<function|"name"|^\w+\(/m);
      if (!text.includes("</think>")) expect(reply.streamed.text).toBe(reply.text);
      if (!text.includes("</think>") && expected.kind === "answer") expect(reply.text).toBe(text);
    });

    if (expected.kind === "malformed") return;
    test("is corrected, from a native model, only if it calls", async () => {
      const reply = await replyTo(text, { prompt: { tools }, adapter: correctPlainTextCalls });
      expect(reply.correction !== undefined).toBe(expected.kind === "calls");
      expect(reply.calls).toEqual([]);
      expect(reply.streamed.text).toBe(reply.text);
    });
  });
}
