import { agentTool, defineTool, type HookContext } from "outlast";
import { expect } from "vitest";
import { morningOn } from "../../schedules/support.ts";
import { gate, next, ofType } from "../../support/events.ts";
import { record } from "../recorder.ts";
import { call, fail, obedient, tool, tools } from "../tools.ts";

const background = { after: "50ms" } as const;
const children = {
  ...tools,
  slow: { ...tools.slow, background },
  sign: defineTool({ description: "Sign.", input: tool.input, effect: "once" }),
  clerk: agentTool("agent", { input: tool.input }),
} as const;

record(
  "children",
  {
    agent: { tools: children },
    model: ({ text, step }) => (step > 0 ? "Done." : text === "Go" ? call("slow", "sign", "clerk") : call("refund")),
  },
  async ({ chat }) => {
    const turn = await chat.send("Go");
    const asked = (kind: string) => next(turn, "request_opened", ({ request }) => request.kind === kind);
    const [result, approval] = await Promise.all([asked("result"), asked("approval"), next(turn, "call_backgrounded")]);
    const running = await chat.children();
    await chat.resolve(result.request.id, "signed");
    await chat.approve(approval.request.id, { by: "operator" });
    await chat.end();
    return [chat, ...running];
  },
);

const finish = gate<string>();
const report = defineTool({ ...tool, effect: "read", timeout: "5m", background, run: () => finish.opened });

// It takes a minute, which is when a run first checks on the children that it was handed.
record(
  "background",
  {
    agent: { tools: { report, slow: children.slow } },
    config: { rolloverEvents: 100 },
    model: obedient,
  },
  async ({ chat, histories }) => {
    const { calls } = await chat.ask("Call report slow");
    const running = await chat.children();
    await chat.cancelCall(calls[1]!.id);
    const signals = async () =>
      (await histories())
        .flatMap(({ events }) => events ?? [])
        .map((event) => event.signalExternalWorkflowExecutionInitiatedEventAttributes?.signalName);
    await expect.poll(signals, { timeout: 100_000, interval: 1000 }).toContain("ping");
    finish.open("written");
    await next(chat, "turn_ended", ({ turn }) => turn.startsWith("result_"));
    await chat.end();
    return [chat, ...running];
  },
);

const lose = gate<void>();
const wire = defineTool({
  ...tool,
  effect: "once",
  background,
  run: () => lose.opened.then(() => fail(new Error("Lost"))),
  reconcile: () => ({ happened: true, result: "sent" }),
});

record("background-reconcile", { agent: { tools: { wire } }, model: obedient }, async ({ chat }) => {
  await chat.ask("Call wire");
  const running = await chat.children();
  lose.open();
  await next(chat, "turn_ended", ({ turn }) => turn.startsWith("result_"));
  expect(ofType(await chat.transcript(), "call_finished")).toMatchObject([{ status: "ok", result: "sent" }]);
  await chat.end();
  return [chat, ...running];
});

record("scheduled", { model: [call("refund"), "Done."] }, async (stage) => {
  await stage.worker.shutdown();
  const beforeTurn = ({ call }: HookContext) => call("look", { n: 1 }).then(() => "Notes.");
  const agent = { tools, beforeTurn, afterTurn: () => {} };
  const { run } = await morningOn(stage, stage.defer, { agent, schedule: { deadline: "10s" } });
  const runs = [await run(), await run()];
  expect(runs.map(({ status }) => status)).toEqual(["FAILED", "COMPLETED"]);
  return runs;
});

// A sub-agent's request is denied at the top, by a person who has the name that Outlast gives its own decisions.
record(
  "decider-name",
  {
    agent: { tools: children },
    model: ({ text, step }) => (step > 0 ? "Done." : call(text === "Go" ? "clerk" : "sign")),
  },
  async ({ chat }) => {
    const turn = await chat.send("Go");
    const { request } = await next(turn, "request_opened");
    const running = await chat.children();
    await chat.deny(request.id, { by: "Outlast" });
    await turn.answer();
    await chat.end();
    return [chat, ...running];
  },
);
