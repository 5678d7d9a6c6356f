// Turns and calls that are stopped short: by an error, a limit, a rollover or a worker's death.
import { agentTool, defineTool, type HookContext, RetryableError, type TurnContext } from "outlast";
import type { MockReply } from "outlast/testing";
import { expect } from "vitest";
import { next, turnError } from "../../support/events.ts";
import { textOf } from "../../support/history.ts";
import { spawnWorker } from "../../support/worker-process.ts";
import { record } from "../recorder.ts";
import { call, fail, obedient, tool, tools } from "../tools.ts";

const REPLIES: Record<string, MockReply> = {
  blocked: { text: "No.", stop: "guardrail_intervened" },
  output_limit: { text: "To begin", stop: "max_tokens" },
  model_failed: { fault: "denied" },
  invalid_calls: call("nonsense"),
  repeating: call("look"),
  context_overflow: { fault: "overflow" },
};
const failing = {
  compaction: "window",
  instructions: ({ message }: TurnContext) => (message === "agent_failed" ? fail(new Error("Down")) : "Help."),
  beforeTurn: ({ message }: HookContext) => (message === "hook_failed" ? fail(new Error("Down")) : undefined),
} as const;

record(
  "errors",
  { agent: failing, model: ({ text }) => REPLIES[text.split("\n").at(-1)!] ?? "Done." },
  async ({ chat, client }) => {
    for (const reason of [...Object.keys(REPLIES), "agent_failed", "hook_failed"]) {
      expect((await turnError(chat.ask(reason))).reason).toBe(reason);
    }
    await chat.end();
    await client.run("agent", "Go", { id: "single" });
    expect((await turnError(client.run("nobody", "Go", { id: "single" }))).reason).toBe("unknown_agent");
    return [chat, { workflowId: "agent/single" }, { workflowId: "nobody/single" }];
  },
);

const limited = {
  cached: { ...tools.look, cache: "1h" },
  rationed: { ...tools.look, rateLimit: { calls: 1, per: "1h" } },
  paced: defineTool({
    ...tool,
    effect: "once",
    async run(_, { checkpoint, lastCheckpoint }) {
      if (lastCheckpoint) return lastCheckpoint;
      await checkpoint("half");
      throw new RetryableError("Busy", { retryAfter: "20ms" });
    },
  }),
} as const;
const mended = { calls: [{ tool: "cached", input: { n: "0" } }] };

record(
  "limits",
  {
    agent: { tools: limited, limits: { parallelCalls: 1, calls: 5 } },
    model: [call("cached", "rationed", "rationed", "paced"), mended, call("paced"), "Done."],
  },
  async ({ chat }) => {
    const { calls } = await chat.ask("Go");
    expect(calls.map(({ status }) => status)).toEqual(["ok", "ok", "denied", "ok", "ok", "denied"]);
    await chat.end();
  },
);

const waiting = {
  ...tools,
  sign: defineTool({ description: "Sign.", input: tool.input, effect: "once" }),
  clerk: agentTool("agent", { input: tool.input }),
};

// The conversation and its sub-agent each roll over in a step whose calls all wait.
record(
  "rollover-waiting",
  {
    agent: { tools: waiting },
    config: { rolloverEvents: 40 },
    model: ({ text, step }) => {
      if (step > 0 || text === "Queued") return "Done.";
      return text === "Go" ? call("refund", "lost", "sign", "clerk") : call("refund", "look", "look", "look", "look");
    },
  },
  async ({ chat, histories, temporal }) => {
    const turn = await chat.send("Go");
    const queued = await chat.send("Queued");
    await expect.poll(() => chat.requests()).toHaveLength(4);
    const workflows = [chat, ...(await chat.children())];
    for (const each of workflows) {
      const pinged = async () => {
        await temporal.workflow.getHandle(each.workflowId).signal("ping");
        return textOf(await histories(each));
      };
      await expect.poll(pinged).toContain('"openReply"');
    }
    for (const { id, kind } of await chat.requests()) {
      if (kind === "approval") await chat.approve(id, { by: "operator", input: { n: 7 } });
      else if (kind === "unknown") await chat.settle(id, { by: "operator", happened: true });
      else await chat.resolve(id, "signed");
    }
    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok", "ok", "ok"]);
    await queued.answer();
    await chat.end();
    return workflows;
  },
);

// One worker dies before the call's mark, and the next after it.
record("crashes", { model: obedient }, async (stage) => {
  const { chat, worker, defer } = stage;
  const config = new URL("../crashing.config.mjs", import.meta.url);
  const dyingIn = (DIES_IN: string) => spawnWorker(stage, { config, defer, env: { DIES_IN } });
  await worker.shutdown();
  const first = await dyingIn("check");
  const turn = await chat.send("Call pay");
  await first.exited;
  await (await dyingIn("run")).exited;
  await dyingIn("");
  expect(await next(turn, "call_finished")).toMatchObject({ status: "ok", result: "paid" });
  await turn.answer();
  await chat.end();
});
