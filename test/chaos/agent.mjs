// What the workers serve. Every tool reports to the ledger, where a fault may be waiting for it.
import { setTimeout as delay } from "node:timers/promises";
import { agentTool, bedrock, defineConfig, defineTool, RetryableError, ToolError } from "outlast";
import { z } from "zod";

async function report(point, tool, { op }, { idempotencyKey: key, attempt }) {
  const body = JSON.stringify({ point, tool, op, key, attempt, pid: process.pid });
  const response = await fetch(process.env.LEDGER_URL, { method: "POST", body });
  return response.json();
}

/** Like most real tools, these ignore their abort signal. */
function toolOf(name, effect, options) {
  return defineTool({
    description: `A tool whose effect is ${effect}.`,
    input: z.object({ op: z.string(), fate: z.enum(["fine", "busy", "declined", "lost"]), ms: z.number() }),
    effect,
    heartbeatTimeout: "3s",
    retry: { attempts: 4, delay: "50ms" },
    check: (input, context) => report("before the mark", name, input, context),
    async run(input, context) {
      await report("after the mark", name, input, context);
      if (input.fate === "declined") throw new ToolError("Declined.");
      if (input.fate === "busy" && context.attempt === 1) throw new RetryableError("Busy.");
      if (!(await report("after the effect", name, input, context))) throw new ToolError("Voided.");
      await delay(input.ms);
      if (input.fate === "lost" && context.attempt === 1) throw new Error("The answer was lost.");
      return input.op;
    },
    ...options,
  });
}

export default defineConfig({
  rolloverEvents: 150,
  idleRollover: "50ms",
  agents: {
    agent: {
      model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {
        retry: { attempts: 20, delay: "50ms", maxDelay: "500ms" },
      }),
      onRequest() {},
      tools: {
        look: toolOf("look", "read"),
        put: toolOf("put", "idempotent"),
        pay: toolOf("pay", "once"),
        pay_approved: toolOf("pay_approved", "once", { needsApproval: true }),
        pay_held: toolOf("pay_held", "once", { onUnknown: "hold" }),
        pay_in_background: toolOf("pay_in_background", "once", { background: { after: "200ms" } }),
        delegate: agentTool("agent"),
        pay_reconciled: toolOf("pay_reconciled", "once", {
          reconcile: async (input, context) => ({ happened: await report("audit", "", input, context) }),
        }),
      },
    },
  },
});
