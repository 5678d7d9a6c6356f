// What the workers serve. Every tool reports to the ledger, where a fault may be waiting for it.
import { setTimeout as delay } from "node:timers/promises";
import { agentTool, bedrock, commandTool, defineConfig, defineTool, RetryableError, ToolError } from "outlast";
import { z } from "zod";
import { report } from "./report.mjs";

const { LEDGER_URL, MCP_URL, TOOL_TIMEOUT } = process.env;
const input = z.object({ op: z.string(), fate: z.enum(["fine", "busy", "declined", "lost"]), ms: z.number() });
const retry = { attempts: 4, delay: "50ms" };
const POST = `require("node:http").request(process.argv[1], { method: "POST" }, (r) => r.resume()).end(process.argv[2])`;

function callOf(tool, { op }, { idempotencyKey: key, attempt, workflowId, callId }) {
  return { tool, op, key, attempt, workflowId, callId, pid: process.pid };
}

function optionsOf(name, effect) {
  const check = (input, context) => report("before the mark", callOf(name, input, context));
  const description = `A tool whose effect is ${effect}.`;
  return { description, input, effect, timeout: TOOL_TIMEOUT, heartbeatTimeout: "3s", retry, check };
}

/** Like most real tools, these ignore their abort signal. */
function toolOf(name, effect, { padding = 0, ...options } = {}) {
  return defineTool({
    ...optionsOf(name, effect),
    async run(input, context) {
      const call = callOf(name, input, context);
      await report("after the mark", call);
      if (input.fate === "declined") throw new ToolError("Declined.");
      if (input.fate === "busy" && context.attempt === 1) throw new RetryableError("Busy.");
      if (!(await report("after the effect", call))) throw new ToolError("Voided.");
      await delay(input.ms);
      const { aborted, reason } = context.signal;
      if (aborted && effect !== "read") await report("aborted", { ...call, why: String(reason) });
      if (input.fate === "lost" && (effect === "once" || context.attempt === 1))
        throw new Error("The answer was lost.");
      return input.op.padEnd(padding, "x");
    },
    ...options,
  });
}

const tools = {
  look: toolOf("look", "read"),
  look_cached: toolOf("look_cached", "read", { cache: "1h" }),
  look_inline: toolOf("look_inline", "read", { inline: true }),
  look_large: toolOf("look_large", "read", { padding: 100_000, maxResultBytes: 1024 }),
  put: toolOf("put", "idempotent"),
  pay: toolOf("pay", "once"),
  pay_approved: toolOf("pay_approved", "once", { needsApproval: true }),
  pay_keyed: toolOf("pay_keyed", "once", { key: ({ op }) => op }),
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
