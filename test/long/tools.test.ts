import { defineConfig, defineTool } from "outlast";
import { type MockRequest, type Script, testAgent } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { collect, gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { onClaude, QUICK_RETRY, test } from "../support/harness.ts";
import { scheduledIn, taskFailures } from "../support/history.ts";

const base = { description: "A tool.", input: z.object({ id: z.number().optional() }) };
const call = (tool: string, ...ids: number[]) => ({
  calls: (ids.length ? ids : [0]).map((id) => ({ tool, input: { id } })),
});
const lastTexts = ({ messages }: MockRequest) => messages.at(-1)!.texts.join(" ");
const background = { after: "100ms" } as const;

describe("a checkpoint", () => {
  test("reaches the next attempt, and one that is too large fails the attempt by name", async () => {
    const resumed: unknown[] = [];
    const sync = defineTool({
      ...base,
      effect: "idempotent",
      retry: { ...QUICK_RETRY, attempts: 4 },
      async run(_, { checkpoint, lastCheckpoint, attempt }) {
        resumed.push(lastCheckpoint);
        if (attempt === 4) return "synced";
        await checkpoint(attempt === 2 ? "x".repeat(20_000) : { page: attempt });
        throw new Error("Lost the connection");
      },
    });
    const script: Script = [call("sync"), "Done."];
    await testAgent(onClaude({ tools: { sync } }), { script }, async (chat) => {
      await chat.ask("Sync");

      expect(resumed).toEqual([undefined, { page: 1 }, { page: 1 }, { page: 3 }]);
      expect(ofType(await chat.transcript(), "call_finished")[0]!.failures![1]!.error).toContain("the limit is 16 KB");
    });
  });
});

describe("a call in the background", () => {
  test("lets the conversation go on and roll over, shows its progress, and starts a turn with its result", async ({
    start,
  }) => {
    const done = gate();
    const render = defineTool({
      ...base,
      effect: "once",
      background,
      toModel: () => "the film",
      async run(_, { progress }) {
        progress("Frame 1");
        await done.opened;
        return { url: "film.mp4" };
      },
    });
    const { chat, mock, histories } = await start({
      config: { rolloverEvents: 40 },
      agent: { tools: { render }, idleTimeout: "20s" },
      model: (request) => (lastTexts(request).includes("Render") ? call("render") : "Noted."),
    });
    const first = await chat.ask("Render");
    const callId = first.calls[0]!.id;
    expect(first.calls).toMatchObject([{ status: "running" }]);
    expect(mock.requests[1]!.results).toMatchObject([{ isError: false, content: { result: { status: "running" } } }]);
    await chat.ask("Meanwhile");
    expect(await next(chat, "call_progress")).toMatchObject({ callId, text: "Frame 1" });
    expect(await chat.children()).toMatchObject([{ kind: "background", callId, tool: "render" }]);
    done.open();

    const finished = await next(chat, "call_finished");
    expect(finished).toMatchObject({ callId, status: "ok", result: "the film" });
    expect((await chat.turn(finished.turn).answer()).text).toBe("Noted.");
    expect(lastTexts(mock.requests.at(-1)!)).toMatch(new RegExp(`${callId}.*ended as ok.*the film`));
    expect(await chat.result(callId)).toEqual({ url: "film.mp4" });
    expect(ofType(await chat.transcript(), "turn_started")).toHaveLength(3);
    expect((await histories()).length).toBeGreaterThan(2);
    expect(taskFailures(await histories())).toEqual([]);
  });

  test("joins the turn that is running, and is an ordinary call if it is quick or in a run of one turn", async ({
    start,
  }) => {
    let done = gate();
    const tools = {
      slow: defineTool({ ...base, effect: "read", background, run: () => done.opened.then(() => "slow result") }),
      quick: defineTool({ ...base, effect: "read", background: { after: "60s" }, run: () => "quick result" }),
      wait: defineTool({
        ...base,
        effect: "read",
        async run() {
          done.open();
          await expect.poll(() => chat.children()).toEqual([]);
        },
      }),
    };
    const { chat, mock, client } = await start({
      agent: { tools },
      model: [call("quick"), call("slow"), call("wait"), "Done.", call("slow"), "Ran."],
    });
    expect((await chat.ask("Go")).calls.map(({ status }) => status)).toEqual(["ok", "ok", "ok"]);
    expect(mock.requests[1]!.results[0]!.content).toBe("quick result");
    expect(lastTexts(mock.requests[3]!)).toContain("slow result");

    done = gate();
    const once = client.conversation("agent", `${chat.workflowId}-run`);
    const answer = client.run("agent", "Go", { id: `${chat.workflowId}-run` });
    const { at } = await next(once, "call_started");
    await expect
      .poll(async () => (await once.children()).length === 1 && Date.now() > Date.parse(at) + 1500)
      .toBe(true);
    done.open();
    expect((await answer).calls).toMatchObject([{ status: "ok" }]);
  });

  test("is approved first, is limited in number, is not started twice, and can be cancelled", async ({ start }) => {
    const [started, aborted] = [[] as unknown[], [] as unknown[]];
    const deploy = defineTool({
      ...base,
      effect: "once",
      background,
      needsApproval: ({ id }) => id === 1,
      run: ({ id }, { signal }) => started.push(id) && untilAbort(signal).finally(() => aborted.push(id)),
    });
    const { chat, mock } = await start({
      agent: { tools: { deploy }, limits: { backgroundCalls: 2 } },
      model: [call("deploy", 1), call("deploy", 2, 3), "Started.", call("deploy", 2), "No.", "Noted."],
    });
    const turn = await chat.send("Deploy");
    const { request } = await next(turn, "request_opened");
    expect(started).toEqual([]);
    await chat.approve(request.id, { by: "ann" });
    const { calls } = await turn.answer();
    expect(calls.map(({ status }) => status).sort()).toEqual(["denied", "running", "running"]);
    await expect.poll(() => started).toHaveLength(2);

    mock.play([call("deploy", started[1] as number), "No.", "Noted."]);
    const again = await chat.send("Again");
    await chat.deny((await next(again, "request_opened")).request.id, { by: "ann" });
    await again.answer();

    await chat.cancelCall(calls[0]!.id);
    expect(await next(chat, "call_finished", ({ callId }) => callId === calls[0]!.id)).toMatchObject({
      status: "unknown",
    });
    await chat.ask("What happened?");
    expect(lastTexts(mock.requests.at(-1)!)).toContain("ended as unknown");
    await chat.end();
    expect(aborted).toEqual(started);
    const transcript = await chat.transcript();
    expect(ofType(transcript, "call_finished")).toHaveLength(4);
    expect(ofType(transcript, "turn_started")).toHaveLength(3);
  });

  test("is not taken for the call that has its place after a reset", async ({ start }) => {
    const gates = [gate(), gate()];
    const pay = defineTool({
      ...base,
      effect: "once",
      background,
      run: ({ id = 0 }) => gates[id]!.opened.then(() => `paid ${id}`),
    });
    const { chat, temporal, histories, addClient } = await start({
      agent: { tools: { pay } },
      model: [call("pay", 0), "Started.", call("pay", 1), "Started.", "Noted."],
    });
    await chat.ask("Pay");
    const [old] = await chat.children();
    await temporal.workflowService.resetWorkflowExecution({
      namespace: "default",
      workflowExecution: { workflowId: chat.workflowId },
      workflowTaskFinishEventId: scheduledIn(await histories())[0]!.workflowTaskCompletedEventId,
      requestId: "reset",
    });
    const anew = (await addClient()).conversationOf(chat.workflowId);
    await next(anew, "turn_ended");
    gates[0]!.open();
    await temporal.workflow.getHandle(old!.workflowId).result();
    gates[1]!.open();

    expect(await next(anew, "call_finished")).toMatchObject({ result: "paid 1" });
  });

  test("cannot keep a conversation going for ever with nobody there", async () => {
    const gates = [gate(), gate(), gate()];
    const poll = defineTool({ ...base, effect: "read", background, run: ({ id = 0 }) => gates[id]!.opened });
    const script: Script = [...gates.flatMap((_, id) => [call("poll", id), "Started."]), "Here."];
    await testAgent(onClaude({ tools: { poll }, limits: { steps: 2 } }), { script }, async (chat) => {
      let turn = await chat.send("Poll");
      for (const { open } of gates) {
        const { id } = (await turn.answer()).calls.at(-1)!;
        open();
        turn = chat.turn((await next(chat, "call_finished", ({ callId }) => callId === id)).turn);
      }

      expect(await turnError(turn.answer())).toMatchObject({ reason: "step_limit", partial: { steps: 0 } });
      expect((await chat.ask("Hello?")).text).toBe("Here.");
    });
  });

  test("is unknown if an operator terminates its workflow", async ({ start }) => {
    const pay = defineTool({ ...base, effect: "once", background, run: (_, { signal }) => untilAbort(signal) });
    const { chat, temporal } = await start({ agent: { tools: { pay } }, model: [call("pay"), "Started.", "Unsure."] });
    await chat.ask("Pay");
    await temporal.workflow.getHandle((await chat.children())[0]!.workflowId).terminate();

    const finished = await next(chat, "call_finished");
    expect(finished.status).toBe("unknown");
    expect((await chat.turn(finished.turn).answer()).text).toBe("Unsure.");
  });
});

describe("a tool with no run", () => {
  const sign = defineTool({
    ...base,
    effect: "once",
    output: z.object({ signed: z.boolean() }),
    check: ({ id }) => id !== 4 || "Not yours.",
  });

  test("waits for its result from outside, through a rollover and a change of worker", async ({ start }) => {
    const asked: unknown[] = [];
    const setup = {
      config: { rolloverEvents: 40 },
      agent: { tools: { sign }, onRequest: ({ input }: any) => asked.push(input.id) },
    };
    const { chat, mock, worker, addWorker, histories } = await start({
      ...setup,
      model: [call("sign", 1, 2, 3, 4), "Done."],
    });
    const turn = await chat.send("Get them signed");
    await expect.poll(async () => (await histories()).length).toBeGreaterThan(1);
    expect(asked.sort()).toEqual([1, 2, 3]);
    await worker.shutdown();
    await addWorker(setup);

    const requests = await chat.requests();
    const [one, two, three] = [1, 2, 3].map((id) => requests.find(({ input }: any) => input.id === id)!);
    expect(one).toMatchObject({ kind: "result", tool: "sign" });
    await expect(chat.approve(one!.id, { by: "ann" })).rejects.toThrow("resolve or deny");
    await expect(chat.resolve(one!.id, "x".repeat(120_000))).rejects.toThrow("96 KB");
    await chat.resolve(one!.id, { signed: true });
    await expect(chat.resolve(one!.id, { signed: false })).rejects.toMatchObject({ code: "already_answered" });
    await chat.resolve(two!.id, "nonsense", { by: "webhook" });
    await chat.deny(three!.id, { by: "bob", reason: "No pen" });

    await turn.answer();
    expect(mock.requests[1]!.results.map(({ content }) => content)).toMatchObject([
      { signed: true },
      { error: "bad_result" },
      { error: "failed", message: "bob did not do it: No pen" },
      { error: "refused" },
    ]);
  });

  test("expires, or is cancelled, into what its effect allows us to say", async () => {
    const look = defineTool({ ...base, effect: "read", requestTimeout: "50ms" });
    const script: Script = [{ calls: [...call("look").calls, ...call("late").calls] }, call("sign")];
    await testAgent(
      onClaude({ tools: { look, late: { ...sign, requestTimeout: "50ms" }, sign } }),
      { script },
      async (chat) => {
        const turn = await chat.send("Go");
        await collect(
          turn.events(),
          (event) => event.type === "request_opened" && event.request.tool === "sign" && turn.cancel(),
        );
        expect((await turnError(turn.answer())).partial.calls.map(({ status }) => status)).toEqual([
          "error",
          "unknown",
          "unknown",
        ]);
      },
    );
  });

  test("takes no option that only a run function could obey", async ({ world }) => {
    const { model } = await world();
    const agent = { model: model(), tools: { sign: { ...sign, timeout: "5s" as const } } };
    expect(() => defineConfig({ agents: { agent } })).toThrow(
      "sign.timeout: only a tool with a run function takes this",
    );
  });
});
