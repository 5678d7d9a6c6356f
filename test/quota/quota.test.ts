import { randomUUID } from "node:crypto";
import { agentTool, bedrock } from "outlast";
import type { MockRequest } from "outlast/testing";
import { describe } from "vitest";
import { gate, next, ofType, turnError } from "../support/events.ts";
import { CLAUDE, test, type World } from "../support/harness.ts";

/** The harness gives each model a quick `retry`, which counts every throttle. */
const DEFAULT = { retry: undefined };

async function pendingOf({ temporal }: World, workflowId: string) {
  const { raw } = await temporal.workflow.getHandle(workflowId).describe();
  return (raw.pendingActivities ?? []).map(({ activityType }) => activityType?.name);
}

/** Sends batch turns, each in a conversation of its own. */
function sendBatch({ newChat }: World, tenant: string, count: number) {
  const send = (index: number) =>
    newChat({ actor: { id: `user-${index}`, tenant } }).send(tenant, { priority: "batch" });
  return Promise.all(Array.from({ length: count }, (_, index) => send(index)));
}

describe.concurrent("under a quota", () => {
  test("two workers keep to it, live turns go first, and tenants share the rest", async ({ world, expect }) => {
    const opened = await world({ mock: { quota: { requestsPerMinute: 180, burstSeconds: 4 } } });
    const { mock, chat, addWorker } = opened;
    const setup = { modelOptions: { ...DEFAULT, quota: { requestsPerMinute: 180 } } };
    await Promise.all([addWorker(setup), addWorker(setup)]);
    const large = await sendBatch(opened, "large", 20);
    const small = await sendBatch(opened, "small", 2);
    const live = await chat.send("live");
    const sentAt = mock.requests.length;
    await Promise.all([...large, ...small, live].map((turn) => turn.answer()));

    const order = mock.requests.map(({ text }) => text);
    const aheadOf = (text: string) => order.slice(sentAt, order.indexOf(text)).filter((each) => each === "large");
    const waiting = order.slice(sentAt).filter((each) => each === "large");
    // A busy machine may have granted some permits whose requests are still on their way.
    expect(aheadOf("live").length).toBeLessThanOrEqual(Math.max(12, waiting.length / 2));
    expect(aheadOf("small").length).toBeLessThanOrEqual(Math.max(12, waiting.length - 2));
    expect(mock.quotaUsed.throttled).toBeLessThan(6);
  });

  test("a wait holds no slot, ends on a cancel, and outlasts the worker and the quota", async ({ world, expect }) => {
    const opened = await world();
    const { mock, newChat, addWorker, model } = opened;
    const config = { agents: { other: { model: model("us.amazon.nova-pro-v1:0") } } };
    const modelOptions = { ...DEFAULT, quota: { tokensPerMinute: 1 } };
    const first = await addWorker({ modelOptions, config }, { concurrency: { activities: 1 } });
    await newChat().ask("Uses it up");
    // The poll that was open takes one request, and tells it when to go.
    await next(await newChat().send("Has a place"), "model_queued");
    const [cancelled, kept] = [newChat(), newChat()];
    const turns = [await cancelled.send("Cancelled"), await kept.send("Kept")] as const;
    for (const { workflowId } of [cancelled, kept])
      await expect.poll(() => pendingOf(opened, workflowId)).toEqual(["outlast.quota"]);

    expect((await opened.client.run("other", "Has a slot")).text).toBe("Done.");
    await turns[0].cancel();
    expect(await turnError(turns[0].answer())).toMatchObject({ partial: { usage: { inputTokens: 0 } } });
    await first.shutdown();
    await addWorker();
    expect((await turns[1].answer()).text).toBe("Done.");
    expect(mock.requests.map(({ text }) => text)).not.toContain("Cancelled");
  });

  test("that nobody stated, workers learn the rate and a later one is told it", async ({ world, expect }) => {
    const opened = await world({ mock: { quota: { requestsPerMinute: 60, burstSeconds: 1 } } });
    const { mock, addWorker } = opened;
    const serveAtOnce = async (count: number) => {
      const turns = await sendBatch(opened, "tenant", count);
      const worker = await addWorker({ modelOptions: DEFAULT });
      await Promise.any(turns.map((turn) => next(turn, "model_queued")));
      mock.quota.requestsPerMinute = undefined;
      await Promise.all(turns.map((turn) => turn.answer()));
      await worker.shutdown();
      return mock.quotaUsed.throttled;
    };
    const throttled = await serveAtOnce(8);
    expect(throttled).toBeGreaterThanOrEqual(3);
    expect(await serveAtOnce(8)).toBe(throttled);
  });

  test("of a model that a function chose, batch work goes on while live chats fill it", async ({ world, expect }) => {
    const { client, newChat, addWorker, model } = await world();
    await addWorker({ agent: { model: () => model(CLAUDE, { ...DEFAULT, quota: { requestsPerMinute: 120 } }) } });
    let isDone = false;
    const chats = Array.from({ length: 4 }, () => newChat());
    await Promise.all(chats.map((chat) => chat.ask("live")));
    const chatting = chats.map(async (chat) => {
      while (!isDone) await chat.ask("live");
    });
    const { text } = await client.run("agent", "batch").finally(() => {
      isDone = true;
    });
    await Promise.all(chatting);
    expect(text).toBe("Done.");
    const transcripts = await Promise.all(chats.map((chat) => chat.transcript()));
    expect(ofType(transcripts.flat(), "model_queued")).not.toEqual([]);
  });

  test("a summary waits for its place too, and no context is dropped", async ({ start, expect }) => {
    const { chat, mock } = await start({
      modelOptions: { contextWindow: 4000, quota: { requestsPerMinute: 30 } },
      model: ({ system }) => (system.startsWith("Summarize") ? "They like words." : "Done."),
      mock: { quota: { requestsPerMinute: 30, burstSeconds: 4 } },
    });
    await chat.ask("word ".repeat(2400));
    await chat.ask("Two");
    expect(ofType(await chat.transcript(), "compacted")).toMatchObject([{ summary: "They like words." }]);
    expect(mock.quotaUsed).toMatchObject({ taken: 3, throttled: 0 });
  });
});

describe.concurrent("priority", () => {
  test("gives a free slot to a live turn before older batch ones", async ({ world, expect }) => {
    const held = gate();
    const opened = await world({ model: ({ text }) => (text === "held" ? held.opened.then(() => "Done.") : "Done.") });
    const { mock, newChat, addWorker } = opened;
    await addWorker({}, { concurrency: { activities: 1 } });
    const turns = [await newChat().send("held")];
    await expect.poll(() => mock.requests.length).toBe(1);
    for (const priority of ["batch", "batch", "batch", "live"] as const) {
      const chat = newChat();
      turns.push(await chat.send(priority, { priority }));
      await expect.poll(() => pendingOf(opened, chat.workflowId)).toEqual(["outlast.model"]);
    }
    held.open();
    await Promise.all(turns.map((turn) => turn.answer()));
    expect(mock.requests.map(({ text }) => text)).toEqual(["held", "live", "batch", "batch", "batch"]);
  });

  test("and the tenant's share reach a sub-agent, under a key that names nobody", async ({ world, expect }) => {
    const delegate = ({ text, step }: MockRequest) =>
      text === "Hi" && step === 0 ? { calls: [{ tool: "helper", input: { task: "Help" } }] } : "Done.";
    const { client, addWorker, model, histories } = await world({ model: delegate });
    const helper = { model: model() };
    await addWorker({
      agent: { tools: { helper: agentTool(helper, { description: "Helps." }) } },
      config: { agents: { helper } },
    });

    const prioritiesOf = async (user: string, priority?: "live") => {
      const id = randomUUID();
      await client.run("agent", "Hi", { id, priority, actor: { id: user, tenant: "acme" } });
      const own = (await histories({ workflowId: `agent/${id}` }))[0]!.events!;
      const child = own.find((event) => event.startChildWorkflowExecutionInitiatedEventAttributes)!;
      const workflowId = child.startChildWorkflowExecutionInitiatedEventAttributes!.workflowId!;
      const all = [...own, ...(await histories({ workflowId }))[0]!.events!].flatMap((event) => {
        const task = event.workflowExecutionStartedEventAttributes ?? event.activityTaskScheduledEventAttributes;
        return task ? `${task.priority?.priorityKey} ${task.priority?.fairnessKey}` : [];
      });
      return [...new Set(all)];
    };
    const [batch, live] = await Promise.all([prioritiesOf("ann"), prioritiesOf("bob", "live")]);
    expect(batch).toEqual([expect.stringMatching(/^4 [0-9a-f]{12}$/)]);
    expect(live).toEqual([batch[0]!.replace("4", "3")]);
  });

  test("and a quota are checked", async ({ world, expect }) => {
    const { chat } = await world();
    await expect(chat.send("Hi", { priority: "high" as never })).rejects.toThrow(/priority.*live.*batch/);
    for (const quota of [{}, { requestsPerMinute: 0 }, { tokensPerMinute: Number.NaN }, { rpm: 5 }])
      expect(() => bedrock(CLAUDE, { quota })).toThrow(/quota/);
  });
});
