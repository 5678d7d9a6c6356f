import { createHash, randomUUID } from "node:crypto";
import { agentTool, bedrock, defineConfig, ToolError } from "outlast";
import { testAgent } from "outlast/testing";
import { describe, expect } from "vitest";
import { newKey } from "../../encryption/keys.ts";
import { startOf } from "../histories/stored.ts";
import { projectOf } from "../support/cli.ts";
import { gate } from "../support/events.ts";
import { onClaude, test } from "../support/harness.ts";
import { textOf } from "../support/history.ts";
import { call, obedient, order, plan, play, refundTool, untilRequest } from "./support.ts";

const by = { by: "dana" };
const keyed = (options: Parameters<typeof refundTool>[0] = {}) =>
  refundTool({ key: ({ order_id }) => order_id, ...options });
/** Test files share a namespace, so each test has orders of its own. */
const newOrder = () => {
  const id = randomUUID();
  return { id, refund: call("refund", order(5, id)) };
};
const keyOf = (id: string, fill: number) => `${id}:${Buffer.alloc(32, fill).toString("base64")}`;

describe("a key", () => {
  test("that twenty conversations race for runs once, and only its actor reads the result", async ({ start }) => {
    const [checked, bank] = [new Set<string>(), gate()];
    const { tool, runs } = keyed({
      check(_, { workflowId }) {
        if (checked.add(workflowId).size === 20) bank.open();
      },
      run: (_, { actor }) => bank.opened.then(() => `Paid to ${actor.id}.`),
    });
    const setup = { model: obedient, agent: { tools: { refund: tool } } };
    const world = await start(setup);
    await world.addWorker(setup);
    const { id } = newOrder();
    const racing = Array.from({ length: 20 }, (_, n) =>
      play(world, [call("refund", order(n, id))], { id: `u${n % 2}` }),
    );
    const played = await Promise.all(racing);

    expect(runs).toHaveLength(1);
    const winner = runs[0]!.amount;
    for (const [n, { calls, told }] of played.entries()) {
      if (n === winner) continue;
      expect(calls).toMatchObject([{ status: "denied", error: { kind: "already_done" } }]);
      expect(told[0].result).toBe(n % 2 === winner % 2 ? `Paid to u${n % 2}.` : undefined);
    }
  });

  test("holds on another task queue with no worker on the first, until it is freed or expires", async ({ start }) => {
    const { tool, runs } = keyed();
    const setup = { model: obedient, agent: { tools: { refund: tool, brief: { ...tool, keyFor: "1ms" as const } } } };
    const [first, second] = [await start(setup), await start(setup)];
    const { id, refund } = newOrder();
    const { chat, calls } = await play(first, [refund], { id: "u1" });
    await first.worker.shutdown();
    expect((await play(second, [refund])).statuses).toEqual(["denied"]);

    const cli = projectOf(second);
    const [holder] = JSON.parse((await cli.run(["key", "show", "refund", id, "--json"])).stdout);
    expect(holder).toMatchObject({
      status: "done",
      workflowId: chat.workflowId,
      callId: calls[0]!.callId,
      actor: "u1",
    });
    expect(Math.round((Date.parse(holder.until) - Date.now()) / 86_400_000)).toBe(90);
    expect((await cli.run(["key", "free", "refund", id, "--by", "dana"])).stdout).toContain(chat.workflowId);
    expect(await second.client.key("refund", id).holders()).toEqual([]);
    expect((await play(second, [refund, refund])).statuses).toEqual(["ok", "denied"]);

    expect((await play(second, [call("brief", order(5, id))])).statuses).toEqual(["ok"]);
    expect((await play(second, [call("brief", order(5, id))])).statuses).toEqual(["ok"]);
    expect(runs).toHaveLength(4);
  });

  test("whose outcome is unknown can be settled, though the queue that first took it has no worker", async ({
    start,
  }) => {
    const { tool, runs } = keyed({
      run: () => Promise.reject(runs.length === 1 ? new ToolError("No.") : new Error("Lost.")),
    });
    const setup = { model: obedient, agent: { tools: { refund: tool } } };
    const [first, second] = [await start(setup), await start(setup)];
    const { id, refund } = newOrder();
    await play(first, [refund]);
    await first.worker.shutdown();
    const { chat } = await play(second, [refund]);

    await expect.poll(() => second.client.requests()).toHaveLength(1);
    await chat.settle((await chat.unsettled())[0]!.id, { ...by, happened: true });
    expect(await second.client.key("refund", id).holders()).toMatchObject([{ status: "done" }]);
  });

  test("whose outcome is unknown lets one of two approved repeats run", async ({ start }) => {
    const { tool, runs } = keyed({ run: () => (runs.length === 1 ? Promise.reject(new Error("Lost.")) : "Paid.") });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const { id, refund } = newOrder();
    await play(world, [refund]);
    expect(await world.client.key("refund", id).holders()).toMatchObject([{ status: "unknown" }]);

    const asking = await Promise.all([1, 2].map(() => untilRequest(world.newChat(), refund)));
    await Promise.all(asking.map(({ chat, request }) => chat.approve(request.id, by)));
    const answers = await Promise.all(asking.map(({ turn }) => turn.answer()));
    expect(answers.map(({ calls }) => calls[0]!.status).sort()).toEqual(["denied", "ok"]);
    expect(runs).toHaveLength(2);
  });

  test("is not taken by an approval that was given before its outcome was lost", async ({ start }) => {
    const { tool, runs } = keyed({ needsApproval: true, run: () => Promise.reject(new Error("Lost.")) });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const { refund } = newOrder();
    const asking = await Promise.all([1, 2].map(() => untilRequest(world.newChat(), refund)));
    const statuses: string[] = [];
    for (const { chat, request, turn } of asking) {
      await chat.approve(request.id, by);
      statuses.push((await turn.answer()).calls[0]!.status);
    }
    expect(statuses).toEqual(["unknown", "denied"]);
    expect(runs).toHaveLength(1);
  });

  test("is not held by an attempt that died before its mark", async ({ world: open }) => {
    const checking = gate();
    const hung = keyed({
      check() {
        checking.open();
        return new Promise(() => {});
      },
    });
    const { tool, runs } = keyed();
    const [first, second] = [await open({ model: obedient }), await open({ model: obedient })];
    const worker = await first.addWorker({ agent: { tools: { refund: hung.tool } } });
    await second.addWorker({ agent: { tools: { refund: tool } } });
    const { refund } = newOrder();
    await first.chat.send(plan(refund));
    await checking.opened;
    await worker.shutdown();

    expect((await play(second, [refund])).statuses).toEqual(["ok"]);
    expect([hung.runs.length, runs.length]).toEqual([0, 1]);
  });

  test("stays held while encryption is turned on and its keys are rotated", async ({ world: open }) => {
    const { tool, runs } = keyed();
    const [k1, k2] = [keyOf("k1", 1), keyOf("k2", 2)];
    const orders = [newOrder(), newOrder(), newOrder()].map(({ refund }) => refund);
    const stages = [{}, { keys: k1, encrypt: true }, { keys: `${k2},${k1}`, encrypt: true }];
    for (const [n, settings] of stages.entries()) {
      const world = await open({ model: obedient, settings: settings as never });
      await world.addWorker({ agent: { tools: { refund: tool } } });
      const { statuses } = await play(world, [orders.slice(0, n + 1)]);
      expect(statuses).toEqual([...Array(n).fill("denied"), "ok"]);
    }
    expect(runs).toHaveLength(3);
  });

  test.for(["key", "finished call", "unknown outcome"])(
    "or any other claim keeps out a worker that has dropped its encryption key: %s",
    async (kind, { world: open }) => {
      const [k1, k2] = [newKey("k1"), newKey("k2")];
      const world = await open({ model: obedient, settings: { keys: `${k1},${k2}`, encrypt: true } as never });
      const run = () => (kind === "unknown outcome" ? Promise.reject(new Error("Lost.")) : "Paid.");
      const setup = { agent: { tools: { refund: (kind === "key" ? keyed() : refundTool({ run })).tool } } };
      const workers = [await world.addWorker(setup)];
      const { chat } = await play(world, [[newOrder().refund]]);
      const query = `TaskQueue = '${world.settings.taskQueue}' AND WorkflowType = 'outlastClaim'`;
      const listed = () => world.temporal.workflowService.listWorkflowExecutions({ namespace: "default", query });
      await expect.poll(async () => (await listed()).executions).toHaveLength(1);
      workers.push(await world.addWorker(setup, { keys: `${k2},${k1}` }));

      await expect(world.addWorker(setup, { keys: k2 })).rejects.toThrow(/lacks the key "k1".* outlast:claim\//);
      if (kind === "key") return;
      if (kind === "finished call") await chat.delete();
      else await expect.poll(() => world.client.requests()).toHaveLength(1);
      await Promise.all(workers.map((worker) => worker.shutdown()));
      const client = await world.addClient({ keys: k2 });
      if (kind === "unknown outcome") await client.encryption.reset();
      await world.addWorker(setup, { keys: k2 });
      if (kind === "finished call") return;

      // Deleting by id needs no key.
      await world.temporal.workflow.getHandle(chat.workflowId).terminate();
      expect((await client.conversationOf(chat.workflowId).delete()).removed.conversations).toBe(1);
    },
  );

  test("is not taken by a running worker that lacks the others' new encryption key", async ({ world: open }) => {
    const [k1, k2] = [newKey("k1"), newKey("k2")];
    const { tool, runs } = keyed({ retry: { attempts: 1 } });
    const setup = { agent: { tools: { refund: tool } } };
    const openWith = (keys: string) => open({ model: obedient, settings: { keys, encrypt: true } as never });
    const [old, rotated] = [await openWith(`${k1},${k2}`), await openWith(`${k2},${k1}`)];
    await old.addWorker(setup, { keys: k1 });
    await (await old.addWorker(setup, { keys: `${k2},${k1}` })).shutdown();
    await rotated.addWorker(setup);
    const { refund } = newOrder();
    await play(rotated, [refund]);

    const { calls } = await play(old, [refund]);
    expect(runs).toHaveLength(1);
    expect(calls).toMatchObject([{ status: "error", error: { message: expect.stringContaining('the key "k2"') } }]);
  });

  test("and the arguments of children cannot be guessed from any id under encryption", async ({ world: open }) => {
    const world = await open({ model: obedient, settings: { keys: keyOf("k1", 1), encrypt: true } as never });
    const tools = {
      refund: keyed({ run: () => Promise.reject(new Error("Lost.")) }).tool,
      slow: refundTool({ background: { after: "1m" } }).tool,
      clerk: agentTool("agent"),
    };
    await world.addWorker({ agent: { tools } });
    const { id, refund } = newOrder();
    const steps = [refund, call("slow", order(5, id)), call("clerk", { task: id })];
    await world.chat.ask(plan(steps), { messageId: "m1" });
    await expect.poll(() => world.chat.unsettled()).toHaveLength(1);

    const hash = (...values: unknown[]) =>
      createHash("sha256").update(JSON.stringify(values)).digest("hex").slice(0, 32);
    const runId = startOf((await world.histories())[0]!).firstExecutionRunId;
    const guesses = [
      hash("key", "refund", id),
      hash(runId, "slow", { amount: 5, order_id: id }),
      hash(hash(runId, "m1", 1, 1), "slow", { amount: 5, order_id: id }),
      hash(hash(runId, "m1", 1, 2), "clerk", { task: id }),
    ];
    const listed = async () => {
      const query = { namespace: "default", query: `TaskQueue = '${world.settings.taskQueue}'` };
      const { executions } = await world.temporal.workflowService.listWorkflowExecutions(query);
      return executions.map(({ execution }) => execution!.workflowId!);
    };
    await expect.poll(listed).toHaveLength(6);
    const histories = (await listed()).map((each) => world.temporal.workflow.getHandle(each).fetchHistory());
    const stored = `${await listed()} ${textOf(await Promise.all(histories))}`;
    expect([id, ...guesses].filter((guess) => stored.includes(guess))).toEqual([]);
  });

  test("that is no text refuses the call, and options that make no sense are refused at start", async ({ start }) => {
    const { tool, runs } = keyed({ key: () => undefined as never });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    expect((await play(world, [call("refund")])).told[0].message).toContain("must return a string");
    expect(runs).toEqual([]);

    const configWith = (options: object) => () =>
      defineConfig({ agents: { a: { model: bedrock("m"), tools: { refund: { ...tool, ...options } } } } });
    expect(configWith({ repeatable: true })).toThrow(/refund.repeatable: a key says/);
    expect(configWith({ effect: "read" })).toThrow(/refund.key: .*no effect to repeat/);
    expect(configWith({ key: undefined, keyFor: "1d" })).toThrow(/refund.keyFor: only a tool with a key/);
    expect(configWith({ effect: "idempotent", keyFor: "1d" })).toThrow(/refund.keyFor: .*"once"/);
  });

  test("that one testAgent took does not stop another's call", async ({ defer }) => {
    const { tool, runs } = keyed();
    const asks = { calls: [call("refund")] };
    for (const _ of [1, 2]) {
      const tested = await testAgent(onClaude({ tools: { refund: tool } }), { script: [asks, asks, "Done."] as never });
      defer(() => tested.close());
      expect((await tested.ask("Refund it.")).calls.map(({ status }) => status)).toEqual(["ok", "denied"]);
    }
    expect(runs).toHaveLength(2);
  });
});
