import { join } from "node:path";
import { ModelError, type Prompt } from "outlast";
import { replay, replayTable, runEval, saveCase } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { test } from "../support/harness.ts";
import { fileIn, results, type Said, scripted, shopTools } from "./support.ts";

const lookUps = (...orders: unknown[]): Said => orders.map((order) => ["look_up", { order }]);
const answering =
  (calls: Said, total = 2) =>
  (prompt: Prompt) =>
    results(prompt).length > 0 ? JSON.stringify({ total }) : calls;

test("replay sends what was sent, tells kinds of difference apart, and its saved case passes", async ({
  start,
  folder,
}) => {
  const [sent, resent]: [Prompt[], Prompt[]] = [[], []];
  const noting = (prompts: Prompt[]) => (prompt: Prompt) =>
    answering(lookUps("7", "no"))(prompts[prompts.push(prompt) - 1]!);
  const agent = {
    model: scripted("m", noting(sent)),
    tools: { look_up: { ...shopTools().look_up, input: z.object({ order: z.string().toUpperCase() }) } },
    output: z.object({ total: z.number(), unit: z.string().default("orders") }),
  };
  const { chat, settings } = await start({ agent });
  await chat.ask("Orders #7: and\n'no'");
  const exported = JSON.parse(JSON.stringify(await chat.export()));
  const put = (reply: Parameters<typeof scripted>[1]) =>
    replay(exported, { model: scripted("new", reply), concurrency: 1 });
  const differences = async (reply: Parameters<typeof scripted>[1]) =>
    (await put(reply)).steps.map((step) => step.difference);

  expect(await put(noting(resent))).toMatchObject({ same: true, usage: { replayed: { inputTokens: 180 } } });
  expect(resent).toEqual(sent);
  expect(
    await differences(
      answering([
        ["look_up", { order: "no" }],
        ["look_up", '{"order":"7"}'],
      ]),
    ),
  ).toEqual([undefined, undefined]);
  expect(await differences(answering(lookUps("7", "8"), 3))).toEqual(["arguments", "output"]);
  expect(await differences(() => "Not JSON.")).toEqual(["tools", "ending"]);

  let attempts = 0;
  const outage = await put(() => Promise.reject(new ModelError("throttled", `Slow down, ${++attempts}.\x1b[2J`)));
  expect([outage.same, outage.steps.map(({ status }) => status), attempts]).toEqual([false, ["error", "error"], 2]);
  expect(replayTable(outage)).toContain("Slow down, 2.\\u001b[2J");
  await expect(replay(exported, { variant: "base" })).rejects.toThrow(/found in the config/);
  await expect(replay(exported)).rejects.toThrow("The record does not say where scripted:m runs");
  const tiered = { agents: { agent: { ...agent, instructions: ({ actor }: any) => actor.claims.tier } } };
  await expect(replay(exported, { config: tiered, variant: "base" })).rejects.toThrow(/claims are not in the record/);

  const old = Buffer.from('\ufeff{"message":"Hi","expect":{}}\r\n{"message":"Ho","expect":{}}', "utf16le");
  const cases = fileIn(folder, "cases.jsonl", old);
  await saveCase(exported, cases);
  const report = await runEval({
    config: { agents: { agent } },
    cases,
    only: chat.workflowId,
    address: settings.address,
  });
  expect(report).toMatchObject({
    passed: true,
    candidate: { cases: [{ where: `${cases}:3`, runs: [{ uncanned: [] }] }] },
  });
  await expect(saveCase(exported, join(folder, "cases.json"))).rejects.toThrow(/\.yaml or a \.jsonl/);
});
