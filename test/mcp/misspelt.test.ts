import type { McpOptions } from "outlast";
import { expect } from "vitest";
import { isHidden, withholdUnprotected } from "../../tools/mcp/withhold.ts";
import { turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { obedient, outcomes, startServer, warningsOf } from "./support.ts";

const id = () => "u1";
const taking = (...names: string[]) => ({ properties: Object.fromEntries(names.map((name) => [name, {}])) });
const SCHEMAS = {
  delete_user: taking("user_id"),
  export: taking("tenantId"),
  search: taking("q"),
  share: { properties: { params: { $ref: "#/$defs/P" } }, $defs: { P: taking("owner") } },
};
const ALL = Object.keys(SCHEMAS);

test.for<[McpOptions & { auth?: "actor" }, string[]]>([
  [{ hide: ["delete_usr"] }, ["delete_user"]],
  [{ hide: ["deleteUser"], auth: "actor" }, ["delete_user"]],
  [{ hide: ["user_delete"], auth: "actor" }, ["delete_user"]],
  [{ hide: ["crm/export"], auth: "actor" }, ["export"]],
  [{ hide: ["delete_*"], auth: "actor" }, ["delete_user"]],
  [{ hide: ["delete_user_accounts"], auth: "actor" }, ALL],
  [{ hide: ["remove_account"] }, ALL],
  [{ hide: ["remove_account"], only: ALL, auth: "actor" }, []],
  [{ hide: ["remove_account"], only: ALL }, []],
  [{ hide: ["exprot"], only: ALL }, ["export"]],
  [{ tools: { delete_users: { needsApproval: true } } }, ["delete_user"]],
  [{ tools: { delete_users: { needsApproval: true } }, only: [...ALL, "delete_users"] }, []],
  [{ tools: { Export: { effect: "once" } }, auth: "actor" }, ["export"]],
  [{ tools: { pay: { check: () => true } } }, ALL],
  [{ tools: { pay: { description: "Pays.", timeout: "5m" } } }, []],
  [{ inject: { user_id: id } }, []],
  [{ inject: { userid: id }, auth: "actor" }, ["delete_user"]],
  [{ inject: { tenant: id } }, ["export"]],
  [{ inject: { customer: id } }, ALL],
  [{ inject: { customer: id }, auth: "actor" }, ALL],
  [{ inject: { owner: id } }, ["share"]],
  [{ inject: { owner: id }, tools: { share: { check: () => true } } }, []],
  [{ tools: { export: { inject: { tenant_id: id } } } }, ["export"]],
  [{ tools: { search: { inject: { tenant: id } } } }, []],
])("the options %j keep %j from the model", ([options, withheld]) => {
  const server = { url: "http://localhost/mcp", ...options };
  const listed: any = Object.entries(SCHEMAS).map(([name, inputSchema]) => ({ name, inputSchema }));
  const hidden = withholdUnprotected("crm", server, listed).filter((tool) => isHidden(server, tool));
  expect(hidden.map(({ name }) => name)).toEqual(withheld);
});

test("a misspelt name costs tools and gives a warning, and the conversation goes on once it is corrected", async ({
  start,
  defer,
}) => {
  const a = await startServer(defer, { purge: {}, search: {} });
  const b = await startServer(defer, { pay: {}, balance: {} });
  const agentWith = (hidden: string, approved: string, required = false) => ({
    mcp: {
      a: { url: a.url, hide: [hidden] },
      b: { url: b.url, required, tools: { [approved]: { needsApproval: true } } },
    },
  });
  const { chat, mock, worker, addWorker } = await start({ agent: agentWith("prge", "transfer"), model: obedient });

  const results = await outcomes(chat, "purge", "pay", "search");
  expect(results.map(({ status }) => status)).toEqual(["invalid", "invalid", "ok"]);
  expect(mock.requests[0]!.tools).toEqual(["search"]);
  expect(await warningsOf(chat)).toEqual([
    expect.stringMatching(/"b" is left out.*tools names "transfer".*none of its tools/),
    expect.stringMatching(/mcp\.a\.hide names "prge".*no purge/),
  ]);

  await worker.shutdown();
  const strict = await addWorker({ agent: agentWith("prge", "transfer", true) });
  expect(await turnError(chat.ask("Hello"))).toMatchObject({ reason: "agent_failed" });
  await strict.shutdown();
  await addWorker({ agent: agentWith("purge", "pay") });
  await chat.ask("Hello");
  expect(mock.requests.at(-1)!.tools).toEqual(["search", "balance", "pay"]);
  expect([...a.ran, ...b.ran].map(({ tool }) => tool)).toEqual(["search"]);
});
