import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { agentTool, defineTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { z } from "zod";
import { Cipher } from "../../encryption/cipher.ts";
import { openPayload } from "../../encryption/codec.ts";
import { Keys } from "../../encryption/keys.ts";
import type { World } from "../support/harness.ts";

export const KEYS = `k1:${Buffer.alloc(32, 9).toString("base64")}`;

const tool = { description: "A tool.", input: z.object({ text: z.string() }) };

/** Each echoes its text, so that a secret ends up in every place that keeps arguments or results. */
export function toolsOf(ran: string[] = []) {
  const echo = (name: string) => (input: { text: string }) => {
    ran.push(name);
    return input.text;
  };
  // Keys hold across the namespace, which the tests share.
  const shop = randomUUID();
  return {
    look: defineTool({ ...tool, effect: "read", cache: "1h", run: echo("look") }),
    dump: defineTool({ ...tool, effect: "read", run: ({ text }) => text.repeat(2000) }),
    pay: defineTool({ ...tool, effect: "once", run: echo("pay") }),
    refund: defineTool({
      ...tool,
      effect: "once",
      key: (_, { actor }) => `${shop}/${actor.tenant}`,
      run: echo("refund"),
    }),
    render: defineTool({ ...tool, effect: "read", background: { after: "1m" }, run: echo("render") }),
    lose: defineTool({ ...tool, effect: "once", run: () => Promise.reject(new Error("Lost")) }),
    gated: defineTool({ ...tool, effect: "once", needsApproval: true, run: echo("gated") }),
    delegate: agentTool("clerk", { description: "A clerk." }),
  };
}

/** To "<secret> <tool> <tool>", it calls those tools with the secret, and then says it. */
export function echoing({ text, step }: MockRequest) {
  const [secret, ...tools] = text.split("\n").at(-1)!.split(" ");
  const inputOf = (name: string) => (name === "delegate" ? { task: `${secret} pay dump` } : { text: secret });
  return step === 0 && tools.length > 0
    ? { calls: tools.map((name) => ({ tool: name, input: inputOf(name) })) }
    : secret!;
}

/** The type of each run of that world's task queue or schedules whose history has the text, decrypted if need be. */
export async function runsHolding({ temporal, settings }: World, text: string): Promise<string[]> {
  const cipher = new Cipher("payload", { keys: new Keys(KEYS), encrypt: false, who: "client" });
  const holds = (value: any): boolean => {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array) return false;
    if (value.metadata?.encoding) return Buffer.from(openPayload(cipher, value).data ?? []).includes(text);
    return Object.values(value).some(holds);
  };
  const schedulers = ["", "outlast:copy/"].map(
    (copy) => `WorkflowId STARTS_WITH 'temporal-sys-scheduler:${copy}outlast/${settings.taskQueue}/'`,
  );
  const types: string[] = [];
  for (const query of [
    `TaskQueue = '${settings.taskQueue}'`,
    `TemporalNamespaceDivision = 'TemporalScheduler' AND (${schedulers.join(" OR ")})`,
  ]) {
    const { executions } = await temporal.workflowService.listWorkflowExecutions({ namespace: "default", query });
    for (const { execution, type } of executions) {
      const request = { namespace: "default", execution };
      const page = await temporal.workflowService.getWorkflowExecutionHistory(request).catch(() => undefined);
      if (holds(page?.history)) types.push(type!.name!);
    }
  }
  return [...new Set(types)].sort();
}

/** How many conversations have files in storage. */
export function foldersIn(storage: string): number {
  const files = readdirSync(storage, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  return new Set(files.map(({ parentPath }) => parentPath)).size;
}
