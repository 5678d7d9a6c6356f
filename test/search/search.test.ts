import { randomUUID } from "node:crypto";
import { askUserTool, ConfigError, defineTool, handoffTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { z } from "zod";
import { calls, obedient, outcomes, READ, said, startServer } from "../mcp/support.ts";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { activityTypes, bytesOf, taskFailures, textOf } from "../support/history.ts";
import { manyTools } from "./many.ts";

const FIND = "outlast_find_tools";
const find = (query: string): [string, unknown] => [FIND, { query }];
const namesIn = ({ result }: { result?: unknown }): string[] =>
  (result as { tools: { name: string }[] }).tools.map(({ name }) => name);
const read = (description: string, more = {}) =>
  defineTool({ description, input: z.object({}), effect: "read", run: () => description, ...more });

test.concurrent("2,000 MCP tools are searched with no option set, and history has only those that were found", async ({
  start,
  defer,
  expect,
}) => {
  const listed = Object.entries(manyTools(2000)).map(([name, { description, input }]) => [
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
    await outcomes(chat, first, [first, { notify: 7 }], "get_press_report", "delete_legal_contract"),
  ).toMatchObject([
    { result: first },
    { status: "invalid" },
    { result: "get_press_report" },
    { error: { kind: "unknown_tool", message: expect.stringContaining(FIND) } },
  ]);
  expect(offered()).toEqual([...before, "get_press_report"]);

  await chat.ask("Thanks.");
  expect(offered()).toEqual([...before, "get_press_report"]);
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
