import { agentTool, defineConfig, defineTool } from "outlast";
import type { MockReply, MockRequest } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";

const base = { description: "A tool.", input: z.object({ id: z.number().optional() }) };
const delegate = (tool: string, ...tasks: string[]) => ({ calls: tasks.map((task) => ({ tool, input: { task } })) });
const call = (tool: string, ...ids: number[]) => ({ calls: ids.map((id) => ({ tool, input: { id } })) });
/** Each message has its own script. Past its end, the model repeats the results that it has. */
const byMessage =
  (scripts: Record<string, MockReply[]>) =>
  ({ text, step, results }: MockRequest) =>
    scripts[text]?.[step] ?? JSON.stringify(results.map(({ content }) => content));

describe("a sub-agent", () => {
  test("has a fresh context and the same actor, shows its progress, and its spend is the parent's", async ({
    world,
  }) => {
    const usage = { inputTokens: 100, outputTokens: 10 };
    const { addWorker, model, newChat, mock, client } = await world({
      model: byMessage({
        "A secret plan": [
          { ...delegate("research", "Count"), usage },
          { text: "Seven.", usage },
        ],
        Count: [
          { ...call("count", 1), usage },
          { text: '{"total": 7}', usage },
        ],
      }),
    });
    const seen = gate();
    const actors: string[] = [];
    const count = defineTool({
      ...base,
      effect: "read",
      async run(_, { actor, progress }) {
        actors.push(actor.id);
        progress("Half way");
        await seen.opened;
      },
    });
    const researcher = {
      model: model(),
      instructions: "You count.",
      tools: { count },
      output: z.object({ total: z.number() }),
    };
    await addWorker({ agent: { tools: { research: agentTool(researcher) } } });
    const chat = newChat({ actor: { id: "ann" } });
    const turn = await chat.send("A secret plan");
    await next(turn, "call_progress", ({ tool, text }) => tool === "research" && text === "count: Half way");
    const [child] = await chat.children();
    seen.open();

    expect(await turn.answer()).toMatchObject({
      text: "Seven.",
      steps: 2,
      usage: { inputTokens: 400, outputTokens: 40 },
    });
    expect(actors).toEqual(["ann"]);
    expect(JSON.stringify(mock.requests[0]!.body)).toContain("You count.");
    expect(JSON.stringify(mock.requests[1]!.body)).not.toContain("secret");
    expect(mock.requests[3]!.results[0]!.content).toEqual({ total: 7 });
    expect(child!.workflowId).toMatch(/^agent\.research\/sub-/);
    expect(ofType(await client.conversationOf(child!.workflowId).transcript(), "call_finished")).toHaveLength(1);
  });

  test("asks for approvals at the top, two levels down and through rollovers, and each is decided alone", async ({
    world,
  }) => {
    const { addWorker, model, chat, client, histories } = await world({
      model: byMessage({
        Top: [delegate("middle", "Middle")],
        Middle: [delegate("clerk", "Refund")],
        Refund: [call("refund", 1, 2, 3)],
      }),
    });
    const [refunds, notified] = [[] as unknown[], [] as string[]];
    const refund = defineTool({
      ...base,
      effect: "once",
      needsApproval: true,
      run: ({ id }) => refunds.push(id) && "refunded",
    });
    const clerk = { model: model(), tools: { refund } };
    const middle = { model: model(), tools: { clerk: agentTool(clerk) } };
    const setup = {
      config: { rolloverEvents: 40, agents: { clerk } },
      agent: { tools: { middle: agentTool(middle) }, onRequest: ({ id }: { id: string }) => notified.push(id) },
    };
    const worker = await addWorker(setup);
    const turn = await chat.send("Top");
    await expect.poll(() => notified).toHaveLength(3);
    await expect.poll(async () => (await histories()).length).toBeGreaterThan(1);
    await worker.shutdown();
    await addWorker(setup);

    await expect
      .poll(async () => (await client.requests()).map(({ workflowId }) => workflowId))
      .toEqual(Array(3).fill(chat.workflowId));
    const requests = await chat.requests();
    const [one, two, three] = [1, 2, 3].map((id) => requests.find(({ input }: any) => input.id === id)!);
    expect(one).toMatchObject({ kind: "approval", agent: "clerk", tool: "refund" });
    const below = client.conversationOf((await chat.children())[0]!.workflowId);
    await expect(below.approve(one!.id, { by: "ann" })).rejects.toThrow(`at the top, in ${chat.workflowId}`);
    await chat.approve(one!.id, { by: "ann" });
    await chat.deny(two!.id, { by: "ann", reason: "Too late" });
    await chat.approve(three!.id, { by: "ann", input: { id: 30 } });

    expect((await turn.answer()).text).toMatch(/refunded.*Too late.*refunded/);
    expect(refunds.sort()).toEqual([1, 30]);
    expect(new Set(notified).size).toBe(3);
    expect(taskFailures([...(await histories()), ...(await histories(below))])).toEqual([]);
  });

  test("is reached by a cancel and by its request's expiry, and says what it had done", async ({ world }) => {
    const { addWorker, model, chat, mock } = await world({
      model: byMessage({
        Top: [delegate("clerk", "Pay", "Ask")],
        Pay: [call("pay", 1)],
        Ask: [call("ask", 1)],
        Expire: [delegate("clerk", "Brief")],
        Brief: [call("brief", 1)],
      }),
    });
    const paying = gate();
    const ask = defineTool({ ...base, effect: "once", needsApproval: true, run: () => "never" });
    const pay = defineTool({
      ...base,
      effect: "once",
      run: (_, { signal }) => Promise.resolve(paying.open()).then(() => untilAbort(signal)),
    });
    await addWorker({
      agent: {
        tools: {
          clerk: agentTool({ model: model(), tools: { pay, ask, brief: { ...ask, requestTimeout: "100ms" } } }),
        },
      },
    });
    const turn = await chat.send("Top");
    await Promise.all([paying.opened, next(turn, "request_opened")]);
    await turn.cancel();

    expect((await turnError(turn.answer())).partial.calls.map(({ status }) => status)).toEqual([
      "unknown",
      "cancelled",
    ]);
    expect([await chat.requests(), await chat.children()]).toEqual([[], []]);
    expect((await chat.ask("Expire")).text).toContain("nobody approved it in time");
    expect(JSON.stringify(mock.requests.at(-1)!.body)).toContain("pay unknown");
    expect(ofType(await chat.transcript(), "request_answered").map(({ verdict }) => verdict)).toEqual([
      "cancelled",
      "expired",
    ]);
  });

  test("that is terminated has its spend counted and its calls undone, at every level", async ({ start }) => {
    const usage = { inputTokens: 100, outputTokens: 10 };
    const undone: unknown[] = [];
    const pay = defineTool({ ...base, effect: "once", run: () => "Paid.", undo: ({ id }) => undone.push(id) });
    const ask = defineTool({ ...base, effect: "once", needsApproval: true, run: () => "never" });
    const scripts = {
      Top: [delegate("clerk", "Middle"), { text: "Done." }],
      Middle: [call("pay", 1), delegate("clerk", "Bottom")],
      Bottom: [call("pay", 2), call("ask", 1)],
    };
    const { chat, temporal } = await start({
      agent: { tools: { pay, ask, clerk: agentTool("agent") } },
      model: ({ text, step }) => ({ ...scripts[text as "Top"][step], usage }),
    });
    const turn = await chat.send("Top");
    await next(turn, "request_opened");
    await temporal.workflow.getHandle((await chat.children())[0]!.workflowId).terminate();

    expect((await turn.answer()).usage).toMatchObject({ inputTokens: 600, outputTokens: 60 });
    expect(undone).toEqual([2, 1]);
  });

  test("cannot be used to repeat, unapproved, what may already have happened in the turn", async ({ world }) => {
    const { addWorker, model, chat } = await world({
      model: byMessage({
        Top: [
          delegate("clerk", "Pay"),
          delegate("clerk", "Try that again"),
          call("pay", 1),
          delegate("garbled", "Look"),
          delegate("garbled", "Look"),
        ],
        Pay: [call("pay", 1)],
        "Try that again": [call("pay", 1)],
      }),
    });
    let runs = 0;
    const pay = defineTool({ ...base, effect: "once", run: () => Promise.reject(new Error(`Hang up ${++runs}`)) });
    const clerk = { model: model(), tools: { pay }, requestTimeout: "50ms" as const };
    const garbled = agentTool(clerk, { toModel: () => JSON.parse("{") });
    await addWorker({ agent: { tools: { pay, clerk: agentTool(clerk), garbled }, requestTimeout: "50ms" } });
    await chat.ask("Top");

    expect(runs).toBe(1);
    const asked = ofType(await chat.transcript(), "request_opened");
    expect(asked.map(({ request }) => request.tool)).toEqual(["pay", "pay", "garbled"]);
  });

  test("shares the parent's budget with those that run beside it", async ({ world }) => {
    const usage = { inputTokens: 100, outputTokens: 0 };
    const { addWorker, model, chat } = await world({
      model: ({ text, step }) => ({
        ...(text === "Top" ? delegate("worker", "A", "B", "C") : call("work", step)),
        usage,
      }),
    });
    const work = defineTool({ ...base, effect: "read", run: ({ id }) => id });
    await addWorker({
      agent: { tools: { worker: agentTool({ model: model(), tools: { work } }) }, limits: { turn: { tokens: 700 } } },
    });

    // After its first step the parent has 600 left, so each child stops at 200.
    expect(await turnError(chat.ask("Top"))).toMatchObject({
      reason: "budget",
      partial: { steps: 1, usage: { inputTokens: 700 } },
    });
    expect(ofType(await chat.transcript(), "call_finished").map(({ error }) => error?.message)).toEqual(
      Array(3).fill(expect.stringContaining("200 of 200")),
    );
  });

  test("is limited in depth and in number", async ({ start }) => {
    const { chat, mock } = await start({
      agent: { tools: { self: agentTool("agent") }, limits: { depth: 2, subAgents: 1 } },
      model: ({ text, step }) => (step === 0 ? delegate("self", `${text}a`, `${text}b`) : "Done."),
    });
    await chat.ask("x");

    expect(mock.requests.filter(({ step }) => step === 0).map(({ text }) => text.length)).toEqual([1, 2, 3]);
    const told = JSON.stringify(mock.requests.map(({ results }) => results));
    expect([told.match(/nested no deeper/g)?.length, told.match(/used its 1 sub-agents/g)?.length]).toEqual([2, 2]);
  });

  test("that is misdeclared is a config error", async ({ world }) => {
    const { model, addWorker } = await world();
    const priced = model(CLAUDE, { price: { input: 1, output: 1 } });
    const configOf = (agent: any) => () =>
      defineConfig({
        agents: { top: { model: priced, limits: { turn: { cost: 1 } }, tools: { sub: agentTool(agent) } } },
      });

    expect(configOf({ model: model() })).toThrow("a cost limit needs a price");
    expect(configOf({ model: priced, limits: { step: 1 } })).toThrow('tools.sub.agent.limits: unknown option "step"');
    await expect(addWorker({ agent: { tools: { sub: agentTool("nobody") } } })).rejects.toThrow(
      "its agent is not in config.agents",
    );
  });
});
