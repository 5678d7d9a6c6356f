// Claims, and the unknown outcomes that they put before operators.

import { agentTool, defineTool, type Tool, ToolError } from "outlast";
import { expect } from "vitest";
import { renumbered, settledEarly } from "../../calls/support.ts";
import { gate, next } from "../../support/events.ts";
import { patchesIn, resetBefore } from "../../support/history.ts";
import { record, type Stage } from "../recorder.ts";
import { KEYS } from "../stored.ts";
import { call, fail, obedient, tool, tools } from "../tools.ts";

const by = { by: "operator" };
const statuses = (answer: { calls: { status: string }[] }) => answer.calls.map(({ status }) => status);
const twice = (name: string) => ({ calls: [0, 0].map((n) => ({ tool: name, input: { n } })) });

/** Every workflow of the task queue, once there are `count` and each has run all that it was sent. */
async function everyWorkflow({ temporal, settings, histories }: Stage, count: number) {
  const listed = async () => {
    const query = { namespace: "default", query: `TaskQueue = '${settings.taskQueue}'` };
    const { executions } = await temporal.workflowService.listWorkflowExecutions(query);
    return [...new Set(executions.map(({ execution }) => execution!.workflowId!))]
      .sort()
      .map((workflowId) => ({ workflowId }));
  };
  await expect.poll(listed).toHaveLength(count);
  const isAtRest = async (workflow: { workflowId: string }) => {
    const { events } = (await histories(workflow)).at(-1)!;
    const last = events!.findLast((event) =>
      Object.keys(event).some((name) => /^workflow(Task|ExecutionSignaled)/.test(name)),
    );
    return (
      Boolean(last?.workflowTaskCompletedEventAttributes) ||
      Boolean(events!.at(-1)!.workflowExecutionTerminatedEventAttributes)
    );
  };
  const workflows = await listed();
  for (const workflow of workflows) await expect.poll(() => isAtRest(workflow)).toBe(true);
  return workflows;
}

const sign = defineTool({ description: "Sign.", input: tool.input, effect: "once" });
const later = defineTool({ ...tool, effect: "once", background: { after: "1m" }, run: () => "paid" });
const respelled = { calls: [0, "0"].map((n) => ({ tool: "sign", input: { n } })) };

record(
  "claims",
  {
    agent: { tools: { ...tools, sign, later, clerk: agentTool("agent") } },
    model: ({ text, step }) => {
      const clerk = { calls: [{ tool: "clerk", input: { task: "Pay" } }] };
      const steps = [twice("pay"), twice("refund"), respelled, twice("later"), call("down"), clerk];
      return (text === "Go" ? steps : [call("pay")])[step] ?? "Done.";
    },
  },
  async (stage) => {
    const turn = await stage.chat.send("Go");
    for await (const event of turn.events()) {
      if (event.type !== "request_opened") continue;
      const { id, kind } = event.request;
      await (kind === "approval" ? stage.chat.approve(id, by) : stage.chat.resolve(id, "signed"));
    }
    expect(statuses(await turn.answer()).filter((status) => status === "denied")).toHaveLength(4);
    await stage.chat.end();
    return everyWorkflow(stage, 7);
  },
);

const bank = gate<string>();
const unsure = {
  held: tools.lost,
  lost: { ...tools.lost, onUnknown: "report", reconcile: undefined },
  late: defineTool({ ...tool, effect: "once", timeout: "100ms", run: () => bank.opened }),
} as const;

// It ends with one unknown outcome still open.
record(
  "unsettled",
  (folder) => ({
    agent: { tools: unsure, onRequest: () => {} },
    model: obedient,
    settings: { keys: KEYS } as never,
    worker: { audit: `${folder}/audit` },
  }),
  async (stage) => {
    const { chat } = stage;
    const holding = await chat.send("Call held");
    const { request } = await next(holding, "request_opened");
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    await chat.settle(request.id, { ...by, happened: true, result: "paid" });
    await holding.answer();

    expect(statuses(await chat.ask("Call lost late lost lost"))).toEqual(Array(4).fill("unknown"));
    await expect.poll(() => chat.unsettled()).toHaveLength(4);
    bank.open("paid");
    await next(chat, "call_resolved");
    const repeat = await chat.send("Call lost");
    await chat.deny((await next(repeat, "request_opened")).request.id, by);
    await repeat.answer();

    const [first, second] = (await chat.unsettled()).filter(({ tool }) => tool === "lost");
    await chat.settle(first!.id, { ...by, happened: false });
    await chat.end();
    await chat.settle(second!.id, { ...by, happened: true, result: "paid" });
    return everyWorkflow(stage, 11);
  },
);

record(
  "claim-rollover",
  { agent: { tools: { pay: { ...tools.pay, run: () => fail(new ToolError("Closed")) } } }, model: obedient },
  async (stage) => {
    await stage.chat.ask("Call pay");
    const claim = (await everyWorkflow(stage, 2)).find(({ workflowId }) => workflowId.startsWith("outlast:"))!;
    while ((await stage.histories(claim)).length < 2) await stage.chat.ask("Call pay");
    await everyWorkflow(stage, 2);
    return [claim];
  },
);

const terminated = gate<string>();
const orphaned = {
  ...tools,
  later: { ...later, run: () => terminated.opened },
  wait: { ...tools.look, run: () => terminated.opened },
  clerk: agentTool("agent"),
};

record(
  "orphans",
  (folder) => ({
    agent: { tools: orphaned },
    settings: { keys: KEYS } as never,
    worker: { audit: `${folder}/audit` },
    model: ({ text, step }) => {
      const clerks = ["Asks", "Pays"].map((task) => ({ tool: "clerk", input: { task } }));
      const go = [{ calls: [...clerks, ...call("later").calls] }];
      return { Go: go, Asks: [call("refund")], Pays: [call("wait"), call("pay")] }[text]?.[step] ?? "Done.";
    },
  }),
  async (stage) => {
    const { chat, temporal } = stage;
    await next(await chat.send("Go"), "request_opened");
    await expect.poll(() => chat.children()).toHaveLength(3);
    const children = await chat.children();
    const workflows = await everyWorkflow(stage, 5);
    await temporal.workflow.getHandle(chat.workflowId).terminate();
    terminated.open("paid");
    for (const { workflowId } of children) await temporal.workflow.getHandle(workflowId).result();
    return workflows;
  },
);

record(
  "reset",
  {
    agent: { tools: { ...tools, clerk: agentTool("agent", { input: tool.input }) } },
    model: obedient,
  },
  async ({ chat, temporal, addClient }) => {
    await chat.ask("Call pay clerk", { messageId: "m1" });
    await resetBefore(temporal, chat.workflowId, "outlast.model");
    const anew = (await addClient()).conversationOf(chat.workflowId);
    expect(statuses(await anew.turn("m1").answer())).toEqual(["denied", "ok"]);
    await anew.end();
  },
);

// The reset delivers the background call's report and its settlement before the model has asked for the call again.
record(
  "reset-settled",
  {
    agent: { tools: { pay: { ...tools.pay, background: { after: "1m" }, run: () => fail(new Error("Hung up.")) } } },
    model: obedient,
  },
  async ({ chat, temporal }) => {
    await chat.ask("Call pay", { messageId: "m1" });
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    await chat.settle((await chat.unsettled())[0]!.id, { ...by, happened: false });
    await resetBefore(temporal, chat.workflowId, "outlast.model");
    expect(statuses(await chat.turn("m1").answer())).toEqual(["error"]);
    await chat.end();
  },
);

const afterReset = renumbered();
record("reset-renumbered", afterReset.options, async (stage) => {
  await afterReset.play(stage);
  await stage.chat.end();
});

const early = settledEarly();
record("settled-early", early.options, async (stage) => {
  await early.play(stage);
  await stage.chat.end();
});

// No worker has onRequest at first. The call's wake-up waits with its request, and is set once that is settled.
record("notify-again", { model: obedient }, async (stage) => {
  const { chat, addWorker, histories } = stage;
  const [began, hangUp, heard] = [gate(), gate(), new Set<string>()];
  const run: Tool["run"] = async (_, { wake }) => {
    wake({ after: "3d", message: "Check in." });
    began.open();
    await hangUp.opened;
    throw new Error("Lost");
  };
  const config = { deployGrace: "100ms", rolloverEvents: 60 } as const;
  const agent = { tools: { lost: { ...tools.lost, run } } };
  const onRequest = ({ id }: { id: string }) => heard.add(id);
  await stage.worker.shutdown();
  const first = await addWorker({ config, agent: { ...agent, onRequest } });
  const turn = await chat.send("Call lost");
  await began.opened;
  await first.shutdown();
  hangUp.open();
  const without = await addWorker({ config, agent });
  const { request } = await next(turn, "request_opened");
  await expect
    .poll(async () => patchesIn(await histories()).filter((each) => each === "notify-again").length)
    .toBeGreaterThan(1);
  await without.shutdown();
  await addWorker({ config, agent: { ...agent, onRequest } });
  await expect.poll(() => heard.size).toBe(1);
  await chat.settle(request.id, { ...by, happened: true });
  await turn.answer();
  expect(await chat.wakeups()).toHaveLength(1);
  await chat.end();
});
