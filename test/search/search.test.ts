import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { askUserTool, ConfigError, codeTool, defineTool, handoffTool, type Prompt } from "outlast";
import { type MockRequest, replay, runEval, saveCase } from "outlast/testing";
import { z } from "zod";
import { scripted } from "../evals/support.ts";
import { calls, obedient, outcomes, READ, said, startServer } from "../mcp/support.ts";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { activityTypes, bytesOf, taskFailures, textOf } from "../support/history.ts";
import { TEST_ALL } from "../support/long.ts";
import { manyTools } from "./many.ts";

const FIND = "outlast_find_tools";
const find = (query: string): [string, unknown] => [FIND, { query }];
const namesIn = ({ result }: { result?: unknown }): string[] =>
  (result as { tools: { name: string }[] }).tools.map(({ name }) => name);
const read = (description: string, more = {}) =>
  defineTool({ description, input: z.object({}), effect: "read", run: () => description, ...more });

test.concurrent("too many MCP tools are searched with no option set, and history has only those that were found", async ({
  start,
  defer,
  expect,
}) => {
  const listed = Object.entries(manyTools(TEST_ALL ? 2000 : 300)).map(([name, { description, input }]) => [
    name,
    { ...READ, description, inputSchema: input, run: () => said(name) },
  ]);
  const broken = { description: "Refund a payment.", inputSchema: { type: "string" } };
  const server = await startServer(defer, { ...Object.fromEntries(listed), broken }, { pageSize: 1000 });
  const mcp = { erp: { url: server.url, hide: ["delete_legal_contract"] } };
  const { chat, mock, histories } = await start({ agent: { mcp }, model: obedient });
  const offered = (): string[] => (mock.requests.at(-1) as MockRequest).tools;

  const [found, refund] = await outcomes(chat, find("delete a legal contract"), find("refund"));
  expect(mock.requests[0]).toMatchObject({ tools: [FIND] });
  expect([namesIn(found!).length, namesIn(refund!)]).toEqual([8, []]);
  expect(namesIn(found!)).not.toContain("delete_legal_contract");
  expect(offered()).toEqual([FIND, ...namesIn(found!)]);

  const first = namesIn(found!)[0]!;
  const before = offered();
  expect(
    await outcomes(chat, first, [first, { notify: 7 }], "get_finance_report", "delete_legal_contract"),
  ).toMatchObject([
    { result: first },
    { status: "invalid" },
    { result: "get_finance_report" },
    { error: { kind: "unknown_tool", message: expect.stringContaining(FIND) } },
  ]);
  expect(offered()).toEqual([...before, "get_finance_report"]);

  await chat.ask("Thanks.");
  expect(offered()).toEqual([...before, "get_finance_report"]);
  const all = await histories();
  expect(textOf(all).split("Why you get it. The owner of the report")).toHaveLength(2);
  expect(bytesOf(all[0]!).length).toBeLessThan(80_000);
});

test.concurrent("found tools pass the usual gates, last through rollovers, edits and forks, and are bounded", async ({
  start,
  expect,
}) => {
  const paid: number[] = [];
  const refund = defineTool({
    description: "返金します。",
    input: z.object({ amount: z.number() }),
    effect: "once",
    needsApproval: true,
    run: ({ amount }) => paid.push(amount),
  });
  const tools = { ...manyTools(200), refund, secret: read("返金の秘密。", { hidden: true }), help: read("Help.") };
  const { chat, mock, histories } = await start({
    agent: { tools: { ...tools, ask: askUserTool() }, toolSearch: { always: ["help"] } },
    config: { rolloverEvents: 60 },
    model: obedient,
  });
  const offered = (): string[] => (mock.requests.at(-1) as MockRequest).tools;

  expect((await outcomes(chat, find("返金"))).map(namesIn)).toEqual([["refund"]]);
  expect(mock.requests[0]!.tools).toEqual([FIND, "help", "ask"]);
  const turn = await chat.send(calls(["refund", { amount: "5" }], "secret", "get_sales_order"));
  await chat.approve((await next(turn, "request_opened")).request.id, { by: "ann" });
  expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }, { status: "invalid" }, { status: "ok" }]);

  const names = Object.keys(tools).slice(100, 160);
  await outcomes(chat, ...names.slice(0, 6).map((_, index) => find(names.slice(index * 8, index * 8 + 8).join(" "))));
  expect(offered()).toEqual([FIND, "help", "ask", ...names.slice(0, 48)]);
  await outcomes(chat, names[0]!, find(names.slice(48, 56).join(" ")));
  expect(offered()).toEqual([FIND, "help", "ask", names[0], ...names.slice(33, 56)]);

  // The edit must know which of the tools that are offered no more had an effect.
  const kept = offered();
  await chat.ask("Instead.", { replaces: turn.messageId });
  const told = JSON.stringify(mock.requests.at(-1)!.messages);
  expect([offered(), told.includes("amount"), told.includes("get_sales_order")]).toEqual([kept, true, false]);

  await (await chat.fork(randomUUID())).ask("Hello.");
  expect([offered(), paid]).toEqual([[FIND, "help", "ask", "refund"], [5]]);
  const all = await histories();
  expect([all.length > 1, taskFailures(all)]).toEqual([true, []]);
});

test.concurrent("an actor finds and keeps only their own tools, and a handoff can be found", async ({
  world,
  expect,
}) => {
  const { addWorker, model, mock, newChat, histories } = await world({ model: obedient });
  const admins = new Set(["ada"]);
  const [wipe, pass] = [read("Wipe the database."), handoffTool("other", { description: "Pass to billing." })];
  await addWorker({
    agent: { toolSearch: true, tools: ({ actor }) => ({ pass, ...(admins.has(actor.id) && { wipe }) }) },
    config: { agents: { other: { model: model(), tools: { bill: read("Bill.") } } } },
  });
  const [ada, bob] = [newChat({ actor: { id: "ada" } }), newChat({ actor: { id: "bob" } })];

  expect((await outcomes(ada, find("wipe"))).map(namesIn)).toEqual([["wipe"]]);
  expect(await outcomes(bob, find("wipe"), "wipe")).toMatchObject([{ result: { tools: [] } }, { status: "invalid" }]);
  admins.clear();
  expect(await outcomes(ada, "wipe", find("billing"))).toMatchObject([{ status: "invalid" }, { status: "ok" }]);
  expect(mock.requests.slice(-2).map(({ tools }) => tools)).toEqual([[FIND], [FIND, "pass"]]);
  await outcomes(ada, "pass");
  expect(mock.requests.at(-1)!.tools).toEqual(["bill"]);
  expect(activityTypes(await histories(ada))).not.toContain("wipe");
});

test.concurrent("a worker refuses a tool that is always offered and is not there, or that no request holds", async ({
  world,
  expect,
}) => {
  const { addWorker } = await world();
  const misspelt = addWorker({ agent: { tools: { help: read("Help.") }, toolSearch: { always: ["halp"] } } });
  await expect(misspelt).rejects.toThrow(/toolSearch.always: the agent offers no tool "halp". It has: help/);
  await expect(addWorker({ agent: { tools: { huge: read("word ".repeat(50_000)) } } })).rejects.toThrow(ConfigError);
});

test.runIf(TEST_ALL)(
  "tools that crowd a small model's window are searched, in replays and evals too",
  async ({ world, folder, expect }) => {
    const wanted = "get_sales_order";
    const sent: Prompt[] = [];
    const model = scripted("small", (prompt) => {
      sent.push(prompt);
      const last = prompt.messages.at(-1)!.parts[0]!;
      if (last.type !== "result") return [[FIND, { query: "get a sales order" }]];
      return JSON.stringify(last).includes("description") ? [[wanted, {}]] : "Done.";
    });
    const small = { ...model, options: { ...model.options, contextWindow: 8000, maxTokens: 500 } };
    const agent = { model: small, tools: () => manyTools(60), toolChoice: "required" as const };
    const { addWorker, chat, settings } = await world();
    await addWorker({ agent });
    for (let turn = 0; turn < 2; turn++)
      expect((await chat.ask("Go.")).calls).toMatchObject([{ tool: FIND }, { tool: wanted }]);
    expect(sent.slice(0, 3).map(({ tools, toolChoice }) => [tools.length, toolChoice])).toEqual([
      [1, "required"],
      [9, "required"],
      [9, "auto"],
    ]);

    const [exported, config] = [await chat.export(), { agents: { agent } }];
    const asked = sent.splice(0);
    expect(await replay(exported, { config, variant: "base", concurrency: 1 })).toMatchObject({ same: true });
    const namesOf = (prompts: Prompt[]) => prompts.map(({ tools }) => tools.map(({ name }) => name));
    expect(namesOf(sent.splice(0))).toEqual(namesOf(asked));
    const cases = join(folder, "cases.jsonl");
    await saveCase(exported, cases);
    expect(await runEval({ config, cases, address: settings.address })).toMatchObject({ passed: true });
    expect(namesOf(sent).slice(0, 3)).toEqual(namesOf(asked).slice(0, 3));
  },
);

test.runIf(TEST_ALL)(
  "a worker that joins a turn searches the servers' tools under the same names",
  async ({ start, defer, expect }) => {
    const [a, b] = [await startServer(defer, { wipe: READ }), await startServer(defer, { wipe: READ })];
    const tools = () => ({ wait: read("Wait.", { needsApproval: true }) });
    const agent = { tools, mcp: { a: { url: a.url }, b: { url: b.url } }, toolSearch: { always: ["a/wipe"] } };
    const model = [...[calls("wait"), calls(find("wipe")), calls("b_wipe")].map((each) => JSON.parse(each)), "Done."];
    const { chat, mock, worker, addWorker } = await start({ agent, model });
    const turn = await chat.send("Go.");
    const { request } = await next(turn, "request_opened");
    await worker.shutdown();
    await addWorker({ agent });
    await chat.approve(request.id, { by: "ann" });
    await turn.answer();
    expect([mock.requests[2]!.tools, b.ran.length]).toEqual([[FIND, "a_wipe", "wait", "b_wipe"], 1]);
  },
);

test.concurrent("a search gives a script's author the type of an MCP tool's result", async ({
  start,
  defer,
  expect,
}) => {
  const outputSchema = { type: "object", properties: { total: { type: "number" } }, required: ["total"] };
  const run = () => ({ ...said("Found it."), structuredContent: { total: 21 } });
  const server = await startServer(defer, { invoice: { ...READ, outputSchema, run } });
  const agent = { mcp: { erp: { url: server.url } }, tools: { run_code: codeTool() }, toolSearch: true };
  const { chat } = await start({ agent, model: obedient });

  const [found] = await outcomes(chat, find("invoice"));
  expect(found).toMatchObject({ result: { tools: [{ name: "invoice", returns: "{ total: number }" }] } });
  const { calls: made } = await chat.ask(calls(["run_code", { code: "(await tools.invoice()).total * 2" }]));
  expect(await chat.result(made[0]!.id)).toBe(42);
});
