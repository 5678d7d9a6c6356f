import { readFileSync } from "node:fs";
import { join } from "node:path";
import { defaultPayloadConverter } from "@temporalio/common";
import { Ajv } from "ajv";
import { agentTool, attachment, defineTool, ToolError } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { CHAT_FOLDER, chatPython } from "../../examples/python/environment.ts";
import { closedSchema, publishedSchema, SCHEMA_FILE } from "../../scripts/wire/schema.ts";
import { obedient, plan } from "../calls/support.ts";
import { start as startProgram } from "../support/cli.ts";
import { next } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";

const python = await chatPython().catch((error) => {
  if (process.env.OUTLAST_REQUIRE_SERVICES) throw error;
  process.stderr.write(`SKIPPED: the Python example. ${error.message}\n`);
});
const closed = closedSchema();
const ajv = new Ajv({ strict: false, inlineRefs: false, code: { optimize: false } }).addSchema(closed, "wire");
const problemsOf = (name: string, value: unknown) =>
  ajv.validate(`wire#/properties/${name}`, value) ? [] : [`${name}: ${ajv.errorsText()} in ${JSON.stringify(value)}`];

const tool = { description: "A tool.", input: z.object({ n: z.number().optional() }) };
const call = (name: string, input = {}) => ({ tool: name, input });
const tools = {
  look: defineTool({ ...tool, effect: "read", run: () => ({ found: [1, null] }) }),
  fail: defineTool({ ...tool, effect: "read", run: () => Promise.reject(new ToolError("No.")) }),
  pay: defineTool({ ...tool, effect: "once", needsApproval: true, run: () => "Paid." }),
};

/** What the clients sent, and what the workflow left, as the history has it. */
async function recorded({ histories }: World, workflowId: string): Promise<[string, unknown][]> {
  const first = (payloads: any) => defaultPayloadConverter.fromPayload(payloads.payloads[0]);
  const events = (await histories({ workflowId })).flatMap((history) => history.events!);
  return events.flatMap((event): [string, unknown][] => {
    const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input;
    const signal = event.workflowExecutionSignaledEventAttributes;
    const memo = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.outlast;
    const result = event.workflowExecutionCompletedEventAttributes?.result;
    if (event === events[0]) return [["start", first(event.workflowExecutionStartedEventAttributes!.input)]];
    if (update) return [[`update.${update.name}`, first(update.args)]];
    if (signal && signal.signalName !== "report") return [[`signal.${signal.signalName}`, first(signal.input)]];
    if (memo) return [["memo", defaultPayloadConverter.fromPayload(memo)]];
    return result ? [["result", first(result)]] : [];
  });
}

test("docs/wire.schema.json is what the types give: after changing them, run `npm run wire-schema`", () => {
  expect(JSON.parse(readFileSync(SCHEMA_FILE, "utf8"))).toEqual(publishedSchema(closed));
});

test("all that a conversation is sent and answers matches the schema, with no member left out of it", async ({
  world,
}) => {
  const opened = await world({ model: obedient });
  const { chat, temporal } = opened;
  await opened.addWorker({ agent: { tools: { ...tools, helper: agentTool({ model: opened.model() }) } } });
  const traffic: [string, unknown][] = [];
  const askEverything = async (messageId: string) => {
    for (const [name, input] of Object.entries({
      turn: { messageId },
      status: {},
      queued: {},
      journal: { after: 0 },
    })) {
      const answer = await temporal.workflow.getHandle(chat.workflowId).query(name, input);
      traffic.push([`query.${name}`, input], [`answer.${name}`, answer]);
    }
  };

  const calls = [call("look"), call("fail"), call("missing"), call("helper", { task: "Help." }), call("pay")];
  const attachments = [attachment({ mediaType: "text/plain", data: Buffer.from("A file.") })];
  const turn = await chat.send(plan(calls), { messageId: "m1", attachments });
  const { request } = await next(turn, "request_opened");
  const queued = await chat.send("Never mind.", { messageId: "m2" });
  for (const id of ["m1", "m2", "none"]) await askEverything(id);
  await queued.cancel();
  const stranger = { id: "m3", text: "Hi.", actor: { id: "bob" }, whenBusy: "queue" };
  await temporal.workflow.getHandle(chat.workflowId).signal("send", stranger);
  await askEverything("m3");
  await chat.approve(request.id, { by: "ann", reason: "Fine.", input: { n: 1 } });
  await chat.cancelCall((await turn.answer()).calls[0]!.id);
  opened.mock.play([{ fault: "denied" }, "Back."]);
  const failing = await chat.send("Again.", { messageId: "m4" });
  await expect(failing.answer()).rejects.toMatchObject({ reason: "model_failed" });
  await (await failing.retry()).answer();
  await chat.end();
  for (const id of ["m1", "m2", "m4"]) await askEverything(id);
  traffic.push(...(await recorded(opened, chat.workflowId)));

  expect(traffic.flatMap(([name, value]) => problemsOf(name, value))).toEqual([]);
  expect(new Set(traffic.map(([name]) => name))).toEqual(new Set(Object.keys((closed as any).properties)));
  expect(problemsOf("update.send", { id: "m", text: "No actor.", whenBusy: "queue" })).toHaveLength(1);
  expect(problemsOf("answer.turn", { state: "unknown", extra: 1 })).toHaveLength(1);
});

test.skipIf(!python)("the Python example holds a conversation, through approvals and a rollover", async ({ start }) => {
  const world = await start({
    agent: { tools, limits: { steps: 6 } },
    config: { rolloverEvents: 70 },
    model: (request) => (request.text === "Count" ? `${request.messages.length} so far.\u001b` : obedient(request)),
  });
  const { workflowId } = world.chat;
  const env = { TEMPORAL_ADDRESS: world.settings.address, OUTLAST_TASK_QUEUE: world.settings.taskQueue };
  const args = [join(CHAT_FOLDER, "chat.py"), ...workflowId.split("/"), "--actor", "ann"];
  const { child, finished, sees } = startProgram(python!, args, CHAT_FOLDER, env);
  const endless = plan(...[1, 2, 3, 4, 5, 6].map((n) => call("look", { n })));
  const [paid, overtaken] = [plan(call("pay", { n: 5 }), "It is paid."), plan(call("pay", { n: 6 }), "It is not.")];
  child.stdin.write([paid, "y", "", "Count", endless, overtaken, ""].join("\n"));
  await sees(/'n': 6/);
  await world.chat.deny((await world.chat.requests())[0]!.id, { by: "bob" });
  child.stdin.end("y\n");

  const { code, stdout, stderr } = await finished;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout.split("\n")).toEqual([
    "Run pay with {'n': 5}? [y/N]",
    "It is paid.",
    "5 so far. ",
    expect.stringMatching(/^\[step_limit\] /),
    "Run pay with {'n': 6}? [y/N]",
    expect.stringMatching(/was already denied, by bob/),
    "It is not.",
    "",
  ]);
  expect((await world.histories()).length).toBeGreaterThan(1);
  expect((await recorded(world, workflowId)).flatMap(([name, value]) => problemsOf(name, value))).toEqual([]);
});
