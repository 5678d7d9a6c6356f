import { defineTool } from "outlast";
import { describe, expect } from "vitest";
import { z } from "zod";
import { freePort, gate, project, projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";

const whoami = defineTool({
  description: "Who asks.",
  input: z.object({}),
  effect: "read",
  run: (_, { actor }) => actor.id,
});

test("stdout holds the answer alone, with nothing that steers a terminal", async ({ start }) => {
  const world = await start({ model: ({ text }) => `\x1b]0;title\x07\x1b[2JYou said ${text}\r` });
  const { code, stdout, stderr } = await projectOf(world).run(["ask", "agent", "-"], { stdin: "two\nlines" });
  expect({ code, stdout, stderr }).toEqual({ code: 0, stdout: "You said two\nlines\n", stderr: "" });
});

test("a conversation goes on as its actor, and a repeated message id gives the same answer", async ({ start }) => {
  const world = await start({
    agent: { tools: { whoami } },
    model: ({ step, results }) => (step === 0 ? { calls: [{ tool: "whoami" }] } : `You are ${results[0]?.content}.`),
  });
  await world.client.conversation("agent", world.settings.taskQueue, { actor: { id: "u7" } }).ask("Hello.");
  const args = ["ask", "agent", "Who am I?", "--conversation", world.settings.taskQueue, "--actor", "u7"];
  const ask = () => projectOf(world).run([...args, "--message-id", "m1", "--json"]);
  const [first, again] = await Promise.all([ask(), ask()]);
  expect(JSON.parse(first.stdout)).toMatchObject({
    workflowId: `agent/${world.settings.taskQueue}`,
    text: "You are u7.",
    calls: [{ tool: "whoami", status: "ok" }],
  });
  expect(again).toEqual(first);
  expect(world.mock.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 5, 7]);
});

test("a turn with no answer exits with 1, and --json says why", async ({ start }) => {
  const world = await start({
    agent: { tools: { whoami }, limits: { steps: 1 } },
    model: [{ calls: [{ tool: "whoami" }] }],
  });
  const { code, stdout, stderr } = await projectOf(world).run(["ask", "agent", "Go.", "--json"]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ steps: 1, error: { reason: "step_limit" } });
  expect(stderr).toMatch(/^error: .*Raise limits\.steps.*\n$/);
});

test("an outage is named while ask waits, and retry goes on from a failure as often as it takes", async ({ start }) => {
  const told = gate();
  const denied = { fault: "denied" } as const;
  const world = await start({ agent: { tools: { whoami } }, modelOptions: { retry: undefined } });
  const replies = [{ calls: [{ tool: "whoami" }] }, { fault: { status: 503, message: "Back soon." } }];
  world.mock.play(() => replies.shift() ?? told.wait().then(() => denied));
  const cli = projectOf(world);
  const asking = cli.start(["ask", "agent", "Go."]);
  await asking.sees(/will try again: .*Back soon/);
  told.open();
  const [, workflowId = ""] = await asking.sees(/outlast retry (\S+) run\n/);
  expect(await asking.finished).toMatchObject({ code: 1, stdout: "" });

  world.mock.play([denied, "At last."]);
  expect(await cli.run(["retry", workflowId, "run"])).toMatchObject({ code: 1, stdout: "" });
  expect(await cli.run(["retry", workflowId])).toEqual({ code: 0, stdout: "At last.\n", stderr: "" });
  const { totals, timeline } = JSON.parse((await cli.run(["inspect", workflowId, "--json"])).stdout);
  expect(totals).toMatchObject({ turns: 1, steps: 2, calls: { ok: 1 } });
  expect(timeline.filter(({ type }: any) => type === "turn_retry")).toHaveLength(2);
});

test("Ctrl-C leaves the turn running, and says how to get its answer", async ({ start }) => {
  const held = gate();
  const world = await start({ model: () => held.wait().then(() => "At last.") });
  const cli = projectOf(world);
  const asking = cli.start(["ask", "agent", "Go."]);
  await held.reached;
  asking.child.kill("SIGINT");
  const [, messageId] = await asking.sees(/--message-id (\S+)/);
  expect((await asking.finished).code).toBe(130);
  held.open();
  expect((await cli.run(["ask", "agent", "Go.", "--message-id", messageId!])).stdout).toBe("At last.\n");
  expect(world.mock.requests).toHaveLength(1);
});

describe.concurrent("bad input gets one line with the cause and the fix", () => {
  const failure = (pattern: RegExp) => ({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(new RegExp(`^error: .*${pattern.source}.*\n$`)),
  });

  test("an unknown agent", async ({ start }) => {
    const result = await projectOf(await start()).run(["ask", "agnet", "Hello."]);
    expect(result).toEqual(failure(/No worker has an agent named "agnet". Its config has: agent/));
  });

  test("an empty or oversized message", async ({ start }) => {
    const cli = projectOf(await start());
    expect(await cli.run(["ask", "agent", " "])).toEqual(failure(/The message is empty/));
    const huge = await cli.run(["ask", "agent", "-"], { stdin: "x".repeat(3_000_000) });
    expect(huge).toEqual(failure(/too large.*the limit is 256 KB. Shorten it/));
  });

  test("no worker, in which case nothing is sent", async ({ world }) => {
    const idle = await world();
    const result = await projectOf(idle).run(["ask", "agent", "Hello.", "--conversation", idle.settings.taskQueue]);
    expect(result).toEqual(failure(/No worker is polling.*nothing was sent.*outlast worker/));
    await expect(idle.temporal.workflow.getHandle(`agent/${idle.settings.taskQueue}`).describe()).rejects.toThrow(
      /not found/,
    );
  });

  test("no Temporal at the address in .env", async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const cli = project({ ".env": `\ufeffTEMPORAL_ADDRESS="${address}"\r\n` }, { TEMPORAL_ADDRESS: undefined });
    expect(await cli.run(["ask", "agent", "Hello."])).toEqual(
      failure(new RegExp(`Cannot reach Temporal at ${address}.*outlast dev`)),
    );
  });

  test("a message that is not in quotes", async () => {
    const { code, stderr } = await project().run(["ask", "agent", "two", "words"]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/too many arguments.*\n.*--help/) });
  });
});
