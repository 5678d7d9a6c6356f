// What the small run's workers serve, and those of the last release.
import { agentTool, bedrock, commandTool, defineConfig, defineTool } from "outlast";
import { report } from "./report.mjs";
import { callOf, input, optionsOf, retry, toolOf } from "./tools.mjs";

const { LEDGER_URL, MCP_URL, IS_LAST_RELEASE } = process.env;
const POST = `require("node:http").request(process.argv[1], { method: "POST" }, (r) => r.resume()).end(process.argv[2])`;

const tools = {
  look: toolOf("look", "read"),
  look_cached: toolOf("look_cached", "read", { cache: "1h" }),
  look_inline: toolOf("look_inline", "read", { inline: true }),
  look_large: toolOf("look_large", "read", { padding: 100_000, maxResultBytes: 1024 }),
  put: toolOf("put", "idempotent"),
  pay: toolOf("pay", "once"),
  pay_approved: toolOf("pay_approved", "once", { needsApproval: true }),
  ...(!IS_LAST_RELEASE && { pay_keyed: toolOf("pay_keyed", "once", { key: ({ op }) => op }) }),
  pay_held: toolOf("pay_held", "once", { onUnknown: "hold" }),
  pay_in_background: toolOf("pay_in_background", "once", { background: { after: "200ms" } }),
  pay_queued: toolOf("pay_queued", "once", { taskQueue: "payments" }),
  pay_reconciled: toolOf("pay_reconciled", "once", {
    reconcile: async ({ op }) => ({ happened: await report("audit", { op }) }),
  }),
  pay_outside: defineTool({ description: "A tool whose result comes from outside.", input, effect: "once" }),
  pay_command: commandTool({
    ...optionsOf("pay_command", "once"),
    rateLimit: { calls: 1000, per: "1m" },
    isolation: "none",
    command(input, context) {
      const effect = { point: "after the effect", ...callOf("pay_command", input, context) };
      return [process.execPath, "-e", POST, LEDGER_URL, JSON.stringify(effect)];
    },
  }),
  delegate: agentTool("agent"),
};

export default defineConfig({
  rolloverEvents: 150,
  idleRollover: "500ms",
  agents: {
    agent: {
      model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
      onRequest: (request, { workflowId }) => report("request", { workflowId, request }),
      tools,
      // The worker's pid lets a fault strike the worker whose call the server is running.
      mcp: MCP_URL ? { ledger: { url: MCP_URL, inject: { pid: () => process.pid }, defaults: { retry } } } : {},
    },
  },
});
