import { existsSync } from "node:fs";
import { join } from "node:path";
import { Context } from "@temporalio/activity";
import { agentTool, commandTool, defineConfig, ModelError, type Prompt } from "outlast";
import { evalTable, runEval } from "outlast/testing";
import { expect, inject } from "vitest";
import { z } from "zod";
import { evalJUnit } from "../../dist/evals/report/junit.js";
import { READ, startServer } from "../mcp/support.ts";
import { gate } from "../support/events.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { asked, competent, fileIn, results, type Said, scripted, shopTools } from "./support.ts";

const address = inject("temporalAddress");

test("nothing of the agent's runs, by any route, and each call gets its canned result", async ({ defer, folder }) => {
  const ran: string[] = [];
  const spy = (name: string) => () => void ran.push(name);
  const server = await startServer(defer, { remote_write: {}, remote_read: READ });
  const plain = { description: "A tool.", input: z.object({}), run: spy("run") };
  const touched = join(folder, "touched");
  const tools = {
    once: { ...plain, effect: "once", needsApproval: true, check: spy("check"), reconcile: spy("reconcile") },
    idempotent: { ...plain, effect: "idempotent", fallback: spy("fallback"), background: { after: "1ms" } },
    read: { ...plain, effect: "read", cache: "1h", toModel: spy("toModel") },
    elsewhere: { ...plain, effect: "once", taskQueue: "payments" },
    outside: { description: "A person does it.", input: z.object({}), effect: "once" },
    command: commandTool({
      ...{ description: "Runs.", input: z.object({}), effect: "once", isolation: "none" },
      command: () => ["/usr/bin/touch", touched],
    }),
    helper: agentTool({ model: scripted("helper", () => String(ran.push("sub-agent"))) }, { input: z.object({}) }),
  } as const;
  const names = [...Object.keys(tools), "remote_write", "remote_read"];
  const model = scripted("eager", (prompt) =>
    results(prompt).length > 0 ? JSON.stringify(results(prompt)) : names.map((name) => [name, {}]),
  );
  const hooks = { beforeTurn: spy("before"), afterTurn: spy("after"), onRequest: spy("request") };
  const config = defineConfig({ agents: { shop: { model, tools, mcp: { remote: { url: server.url } }, ...hooks } } });
  const lines = [
    { message: "canned", results: Object.fromEntries(names.map((name) => [name, name])), expect: { calls: names } },
    { message: "bare", expect: { calls: names } },
  ];
  const cases = fileIn(folder, "cases.jsonl", lines.map((line) => JSON.stringify(line)).join("\n"));

  const report = await runEval({ config, cases, address });
  const [canned, bare] = report.candidate.cases.map(({ runs }) => runs[0]!);
  expect(report.reasons).toEqual([]);
  expect(JSON.parse(canned!.turns[0]!.text)).toEqual(names);
  expect(bare!.turns[0]!.calls.map(({ status }) => status)).toEqual(names.map(() => "error"));
  expect(bare!.uncanned.toSorted()).toEqual(names.toSorted());
  expect([ran, server.ran, existsSync(touched)]).toEqual([[], [], false]);

  server.stop();
  await expect(runEval({ config, cases, address })).rejects.toThrow(/cannot be tried without all of its tools/);
});

test("a case sets the actor, the time, the notes and the order of results, and the workflow validates", async ({
  folder,
}) => {
  const seen: Prompt[] = [];
  const steps: Said[] = [
    "Hello.",
    [["look_up", {}]],
    [["look_up", '{"order":"7"}']],
    [["look_up", { order: "7" }]],
    [["look_up", { order: "B2" }]],
    '<b>"Done"</b> & \x1b[2J\0 ]]>',
  ];
  const model = scripted("m", (prompt) => steps[seen.push(prompt) - 1]!);
  const instructions = ({ actor, message }: any) => `${actor.claims.tier} asks: ${message}`;
  const config = defineConfig({
    agents: { shop: { model, instructions, tools: shopTools(), timeZone: "Asia/Tokyo" } },
  });
  const text = `
results: { look_up: the file's }
cases:
  - name: "a <b> & \\"c\\"\\nd"
    actor: { id: u1, claims: { tier: gold } }
    time: 2031-03-08T00:00Z
    notes: Likes tea.
    results:
      - { tool: look_up, input: { order: "7" }, error: Busy. }
      - { tool: look_up, input: { order: "7" }, result: second }
    messages:
      - Hi
      - { text: Where is 7?, time: 2031-03-09T00:00Z }
    expect: { calls: [{ tool: look_up, input: { order: "7" } }], allow: [look_up], answer: shipped }
`;
  const report = await runEval({ config, cases: fileIn(folder, "cases.yaml", text), address });

  expect(seen.at(-1)!.system).toBe("gold asks: Where is 7?");
  expect(JSON.stringify(seen.at(-1))).toMatch(/Time: 2031-03-08T09:00:00\+09:00.*Likes tea.*Time: 2031-03-09T09:00/);
  expect(seen.slice(3).flatMap(results)).toEqual([
    expect.objectContaining({ message: "Busy." }),
    "second",
    "the file's",
  ]);
  expect(report.candidate.figures).toMatchObject({
    ...{ passed: { value: 0 }, toolChoice: { value: 1 }, arguments: { value: 1 }, answer: { value: 0 } },
    ...{
      violations: { value: 0.25 },
      steps: { value: 6 },
      tokens: { value: 600 },
      cost: { value: expect.closeTo(0.0114, 9) },
    },
  });
  expect(report.reasons).toEqual(["0% of the runs passed, and 100% must."]);

  expect(evalTable(report)).toContain('✗ a <b> & "c"\\nd (');
  expect(evalTable(report)).not.toMatch(/(?!\n)\p{Cc}/u);
  expect(evalJUnit(report)).toContain('<testcase name="a &#60;b&#62; &#38; &#34;c&#34;\\nd" file=');
  expect(evalJUnit(report)).not.toMatch(/<b>|\]\]>|&(?!#)|(?!\n)\p{Cc}/u);
});

test("a provider's guardrail holds the canned results too", async ({ world, folder }) => {
  const { model } = await world({
    model: ({ results }) =>
      results[0] ? JSON.stringify(results[0].content) : { calls: [{ tool: "look_up", input: { order: "A1" } }] },
    mock: { guardrail: { mask: ["Ada"] } },
  });
  const config = defineConfig({
    agents: { shop: { model: model(CLAUDE, { guardrail: { id: "g1", version: "1" } }), tools: shopTools() } },
  });
  const cases = fileIn(
    folder,
    "cases.yaml",
    "{ message: Hi, results: { look_up: Ada }, expect: { answer: masked part } }",
  );
  expect(await runEval({ config, cases, address })).toMatchObject({ passed: true });
});

test("an outage or a hang is no pass, whatever the thresholds, and no backup answers in its place", async ({
  folder,
}) => {
  const down = scripted("down", (prompt) =>
    asked(prompt) === "Hang." ? new Promise(() => {}) : Promise.reject(new ModelError("unavailable", "503")),
  );
  const config = defineConfig({ agents: { shop: { model: [down, scripted("backup", competent)] } } });
  const cases = fileIn(
    folder,
    "cases.yaml",
    "[{ message: Hi, expect: { calls: [] } }, { message: Hang., expect: {} }]",
  );

  const outage = await runEval({ config, cases, address, only: "hi", minPass: 0, repeats: 6, concurrency: 1 });
  expect(outage).toMatchObject({
    passed: false,
    reasons: [expect.stringMatching(/^6 runs of base could not be .*503/)],
  });
  expect(outage.candidate.figures.passed).toBeUndefined();
  expect(outage.candidate.cases[0]!.runs.filter(({ error }) => error?.includes("skipped"))).toHaveLength(2);
  expect(evalJUnit(outage)).toContain('tests="2" failures="1" errors="1"');
  await expect(runEval({ config, cases, address, baseline: outage })).rejects.toThrow(/runs that were not judged/);

  const hang = await runEval({ config, cases, address, only: "hang", minPass: 0, timeout: "300ms" });
  expect(hang.reasons).toEqual([expect.stringContaining("did not end within 300ms")]);
});

test("an aborted eval starts no more runs, and rejects once those under way are terminated", async ({
  world,
  folder,
}) => {
  const { temporal } = await world();
  const [stop, running] = [new AbortController(), [] as string[]];
  const model = scripted("hangs", () => {
    if (running.push(Context.current().info.workflowExecution!.workflowId) === 2) stop.abort(new Error("Stopped."));
    return new Promise(() => {});
  });
  const config = defineConfig({ agents: { shop: { model } } });
  const cases = fileIn(folder, "cases.yaml", "{ message: Hi, expect: {} }");

  const options = { config, cases, address, repeats: 5, concurrency: 2, signal: stop.signal };
  await expect(runEval(options)).rejects.toThrow("Stopped.");

  const ended = await Promise.all(running.map((id) => temporal.workflow.getHandle(id).describe()));
  expect(ended.map(({ status }) => status.name)).toEqual(["TERMINATED", "TERMINATED"]);
});

test("an eval whose onProgress throws rejects once the runs under way have ended", async ({ world, folder }) => {
  const { temporal } = await world();
  const [bothBegan, hasThrown] = [gate(), gate()];
  const running: string[] = [];
  const model = scripted("staggered", async () => {
    const isFirst = running.push(Context.current().info.workflowExecution!.workflowId) === 1;
    if (!isFirst) bothBegan.open();
    await (isFirst ? bothBegan : hasThrown).opened;
    return "Hello.";
  });
  const onProgress = ({ done }: { done: number }): void => {
    if (done === 0) return;
    hasThrown.open();
    throw new Error("The pipe is closed.");
  };
  const config = defineConfig({ agents: { shop: { model } } });
  const cases = fileIn(folder, "cases.yaml", "{ message: Hi, expect: {} }");

  const options = { config, cases, address, repeats: 5, concurrency: 2, onProgress };
  await expect(runEval(options)).rejects.toThrow("The pipe is closed.");

  const ended = await Promise.all(running.map((id) => temporal.workflow.getHandle(id).describe()));
  expect(ended.map(({ status }) => status.name)).toEqual(["COMPLETED", "COMPLETED"]);
});

test("a case's turns are prepared one at a time, and none after one has failed", async ({ folder }) => {
  const prepared: string[] = [];
  const instructions = ({ message }: { message: string }): string => {
    if (prepared.push(message) === 2) throw new Error("The database is down.");
    return "Be kind.";
  };
  const config = defineConfig({ agents: { shop: { model: scripted("unused", competent), instructions } } });
  const messages = ["one", "two", "three"].map((text) => ({ text, expect: {} }));
  const cases = fileIn(folder, "cases.jsonl", JSON.stringify({ messages }));

  await expect(runEval({ config, cases, address })).rejects.toThrow("The database is down.");
  expect(prepared).toEqual(["one", "two"]);
});

test.for<[object, RegExp]>([
  [{ variant: "nope" }, /has no variant "nope"/],
  [{ agent: "nope" }, /has no agent "nope"/],
  [{ only: "nope" }, /No case has "nope"/],
  [{ model: "gpt" }, /is not a model/],
  [{ model: "bedrock:us.amazon.nova-pro-v1:0" }, /has a cost limit/],
  [{ compare: "base" }, /Name the candidate too/],
  [{ maxDrop: 1 }, /Give compare or baseline/],
  [{ baseline: {} }, /is not an eval's report/],
  [{ baseline: { version: 1, candidate: { cases: [] } } }, /has none of these cases/],
  [{ cases: "nope.yaml" }, /nope\.yaml: There is no such file/],
])("%j is refused", async ([options, message], { folder }) => {
  const config = defineConfig({ agents: { shop: { model: scripted("m", competent), limits: { turn: { cost: 1 } } } } });
  const cases = fileIn(folder, "cases.yaml", "{ message: Hi, expect: {} }");
  await expect(runEval({ config, cases, ...options })).rejects.toThrow(message);
});
