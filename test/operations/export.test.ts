import { attachment, defineTool } from "outlast";
import { readExport, recordedSteps } from "outlast/client";
import { expect } from "vitest";
import { z } from "zod";
import { deleteArchives } from "../support/archives.ts";
import { test } from "../support/harness.ts";

const file = (text: string) => attachment({ data: Buffer.from(text), mediaType: "text/plain", name: "note" });
const big = defineTool({ description: "Big.", input: z.object({}), effect: "read", run: () => "x".repeat(200_000) });
const callsBig = ({ results }) => (results.length ? "Done." : { calls: [{ tool: "big", input: {} }] });

test("an export has every entry and blob across rollovers, and no token or claim", async ({ world, folder }) => {
  const keys = `k1:${Buffer.alloc(32, 7).toString("base64")}`;
  const w = await world({ model: callsBig, settings: { storage: folder, keys } as never });
  const instructions = ({ message }) => `Version ${message}`;
  await w.addWorker({ agent: { instructions, tools: { big } }, config: { rolloverEvents: 40 } });
  const chat = w.newChat({ actor: { id: "ann", token: "secret-token", claims: { plan: "secret-claim" } } });
  await chat.ask("one", { attachments: [file("attached")] });
  await chat.ask("two");
  await chat.ask("three");
  expect((await w.histories(chat)).length).toBeGreaterThan(2);

  const text = JSON.stringify(await chat.export());
  const exported = readExport(text);
  expect(exported).toMatchObject({ version: 1, agent: "agent", actorId: "ann", gaps: [], missingBlobs: [] });
  expect(exported.entries.map(({ seq }) => seq)).toEqual(exported.entries.map((_, index) => index + 1));
  expect(text).not.toMatch(/secret-|"token"|"sealed"/);
  expect(Object.values(exported.blobs).map((blob) => atob(blob).length)).toEqual([8, 200_002]);
  const prompts = [...recordedSteps(exported)].map(({ input }) => input!.prompt());
  expect(prompts.map(({ system }) => system)).toEqual(w.mock.requests.map(({ system }) => system));
  expect(prompts[5]!.messages[0]!.parts[1]).toMatchObject({ data: new TextEncoder().encode("attached") });

  const bare = await chat.export({ blobs: false });
  expect([bare.blobs, bare.missingBlobs]).toEqual([{}, Object.keys(exported.blobs)]);
  expect(recordedSteps(bare).next().value!.input!.missingFiles()).toEqual(["note"]);

  const read = (change: object) => () => readExport(JSON.stringify({ ...exported, ...change }), "a.json");
  expect(() => readExport("{", "a.json")).toThrow(/^a.json is not JSON/);
  expect(() => readExport("null")).toThrow("is not a conversation's export");
  expect(read({ version: 2 })).toThrow("a.json has version 2, and this Outlast reads 1");
  expect(read({ entries: exported.entries.toSpliced(2, 1) })).toThrow("damaged at entries.2: expected entry 3");
  expect(read({ entries: exported.entries.map((entry) => ({ ...entry, parts: 1 })) })).toThrow(/entries.\d+.parts/);
});

test("an export keeps the agents of a deleted run, and without its archive rebuilds the steps that it can", async ({
  start,
}) => {
  const instructions = ({ message }) => `Version ${message}`;
  const { chat, histories, temporal } = await start({ agent: { instructions }, config: { rolloverEvents: 40 } });
  for (const text of ["one", "two", "three"]) await chat.ask(text);
  const first = (await histories())[0]!.events![0]!.workflowExecutionStartedEventAttributes!;
  const workflowExecution = { workflowId: chat.workflowId, runId: first.originalExecutionRunId };
  await temporal.workflowService.deleteWorkflowExecution({ namespace: "default", workflowExecution });
  const describe = () => temporal.workflow.getHandle(chat.workflowId, workflowExecution.runId!).describe();
  await expect.poll(() => describe().catch(() => "gone")).toBe("gone");
  expect((await chat.export()).gaps).toEqual([]);
  await deleteArchives(temporal, chat);
  expect((await chat.export()).gaps[0]).toEqual({ from: 1, to: 1, onlyAgents: true });

  const steps = [...recordedSteps(readExport(JSON.stringify(await chat.export())))];
  expect(steps[0]!.input).toBeUndefined();
  expect(steps[2]!.input!.prompt()).toMatchObject({ system: "Version three", messages: { length: 5 } });
});

test("the prompts of an export are those that were sent, through compactions and the step limit", async ({ start }) => {
  const sent: unknown[] = [];
  const usage = { inputTokens: 0, outputTokens: 1, cacheReadTokens: 0, cacheWriteTokens: 0 };
  const generate = async (prompt) => {
    sent.push(prompt);
    const call = { type: "call", tool: "page", arguments: JSON.stringify({ number: sent.length }) };
    return { parts: [prompt.toolChoice === "none" ? { type: "text", text: "Done." } : call], stop: "end", usage };
  };
  const page = defineTool({
    description: "A page.",
    input: z.looseObject({}),
    effect: "read",
    run: () => "x ".repeat(2000),
  });
  const model = { provider: "own", id: "model", options: { contextWindow: 4000, maxTokens: 500 }, generate } as never;
  const { chat } = await start({
    agent: { model, tools: { page }, compaction: "window", limits: { steps: 5 }, onStepLimit: "summarize" },
  });
  await chat.ask("Read on.");

  const exported = await chat.export();
  expect(exported.entries.map(({ type }) => type)).toContain("compaction");
  expect([...recordedSteps(exported)].map(({ input }) => input!.prompt())).toEqual(sent);
  expect(sent).toHaveLength(6);
});
