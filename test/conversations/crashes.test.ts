import { type MockRequest, startDevServer } from "outlast/testing";
import { describe } from "vitest";
import { collect, gate, next, ofType, shownTexts, untilAbort } from "../support/events.ts";
import { type Defer, test, type World } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";

const config = new URL("crashes.config.mjs", import.meta.url);

/** The message is "<id> <tool>". Step 0 makes a call that must never run again, and step 1 calls that tool. */
function twoSteps({ text, step }: MockRequest) {
  const [id, tool] = text.split(" ");
  return step < 2 ? { calls: [{ tool: step === 0 ? "first" : tool!, input: { id } }] } : "Finished.";
}

async function workersOn(world: World, defer: Defer) {
  const points = await startPoints();
  defer(points.close);
  const spawn = (env = {}) => spawnWorker(world, { config, env: { ...points.env, ...env }, defer });
  const survive = (env = {}) => spawnSurvivor(world, { config, env: { ...points.env, ...env } });
  const asked = (text: string) =>
    world.mock.requests.filter((request) => request.text === text).map(({ step }) => step);
  return { points, spawn, survive, asked };
}

describe.concurrent("a turn finishes", () => {
  test("when its worker is killed in a call of each effect, before and after the mark", async ({
    world,
    defer,
    expect,
  }) => {
    const w = await world({ model: twoSteps });
    const { points, spawn, survive, asked } = await workersOn(w, defer);
    const worker = await spawn();
    const cases = [
      { tool: "read", at: "before", status: "ok", effects: 1 },
      { tool: "read", at: "effect", status: "ok", effects: 2 },
      { tool: "idempotent", at: "before", status: "ok", effects: 1 },
      { tool: "idempotent", at: "effect", status: "ok", effects: 2 },
      { tool: "once", at: "before", status: "ok", effects: 1 },
      { tool: "once", at: "effect", status: "unknown", effects: 1 },
    ].map((each, id) => ({ ...each, id, chat: w.newChat(), held: points.hold(`${id}:${each.tool}:${each.at}`) }));
    const turns = await Promise.all(cases.map(({ chat, id, tool }) => chat.send(`${id} ${tool}`)));
    await Promise.all(cases.map(({ held }) => held));
    await worker.kill();
    await survive();

    for (const { id, tool, status, effects, chat } of cases) {
      expect(await turns[id]!.answer()).toMatchObject({
        text: "Finished.",
        calls: [{ status: "ok" }, { tool, status }],
      });
      expect([points.count(`${id}:first:effect`), points.count(`${id}:${tool}:effect`)]).toEqual([1, effects]);
      expect(asked(`${id} ${tool}`)).toEqual([0, 1, 2]);
      expect(taskFailures(await w.histories(chat))).toEqual([]);
    }
  });

  test("when its worker is killed in a model call, and the text is shown once", async ({ world, defer, expect }) => {
    let attempts = 0;
    async function* halfASentence(signal: AbortSignal) {
      yield "Good mor";
      await untilAbort(signal);
    }
    const w = await world({
      model: (request) =>
        request.step === 2 && ++attempts === 1 ? { stream: halfASentence(request.signal) } : twoSteps(request),
    });
    const { points, spawn, survive, asked } = await workersOn(w, defer);
    const worker = await spawn();
    const turn = await w.chat.send("a once");
    const events = await collect(turn.events(), async (event) => {
      if (event.type === "text_delta" && event.text === "Good mor") await worker.kill().then(() => survive());
    });

    expect(shownTexts(events)).toEqual(["", "", "Finished."]);
    expect(ofType(events, "text_reset")).toHaveLength(1);
    expect(asked("a once")).toEqual([0, 1, 2, 2]);
    expect([points.count("a:first:effect"), points.count("a:once:effect")]).toEqual([1, 1]);
  });

  test("when its worker is killed between steps, and between turns", async ({ world, defer, expect }) => {
    const w = await world({ model: twoSteps });
    const { points, spawn, survive } = await workersOn(w, defer);
    let worker = await spawn();
    const held = points.hold("a:first:effect");
    const turn = await w.chat.send("a once");
    const release = await held;
    // A draining worker reports the call's result but starts no next step, which holds the turn between the two.
    const hasResult = async () =>
      (await w.histories())[0]!.events!.filter((event) => event.activityTaskCompletedEventAttributes).length >= 2;
    worker.signal("SIGTERM");
    await expect.poll(() => worker.log()).toContain("Draining");
    release();
    await expect.poll(hasResult, { interval: 5 }).toBe(true);
    await worker.kill();
    worker = await spawn();
    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok"]);

    await worker.kill();
    await survive();
    expect((await w.chat.ask("b once")).text).toBe("Finished.");
    expect(["a:first", "a:once", "b:first", "b:once"].map((call) => points.count(`${call}:effect`))).toEqual([
      1, 1, 1, 1,
    ]);
    expect(w.mock.requests.at(-1)!.messages).toHaveLength(11);
  });

  test("when the server is killed and restarted", async ({ world, defer, expect }) => {
    const server = await startDevServer();
    defer(server.stop);
    const w = await world({ model: twoSteps, settings: { address: server.address } });
    const { points, survive, asked } = await workersOn(w, defer);
    await survive({ HEARTBEAT: "60s" });
    const held = points.hold("a:once:effect");
    const turn = await w.chat.send("a once");
    const [answer, events] = [turn.answer(), collect(turn.events())];
    const release = await held;
    await server.restart();
    release();

    expect((await answer).calls.map(({ status }) => status)).toEqual(["ok", "ok"]);
    expect((await events).filter(({ cursor }) => cursor)).toEqual(await w.chat.transcript());
    expect([points.count("a:first:effect"), points.count("a:once:effect")]).toEqual([1, 1]);
    expect(asked("a once").slice(0, 3)).toEqual([0, 1, 2]);
  });

  test("when SIGTERM drains its worker, and what outlasts the grace is not taken for a cancel", async ({
    world,
    defer,
    expect,
  }) => {
    const streaming = gate();
    let attempts = 0;
    const w = await world({
      model(request) {
        if (request.text !== "c read" || ++attempts > 1) return twoSteps(request);
        streaming.open();
        return { text: "Hm", fault: "stall" };
      },
    });
    const { points, spawn, survive } = await workersOn(w, defer);
    const worker = await spawn({ SHUTDOWN_GRACE: "4s" });
    const holds = [points.hold("a:once:effect"), points.hold("b:read:effect")];
    const chats = [w.chat, w.newChat(), w.newChat()];
    const turns = await Promise.all(["a once", "b read", "c read"].map((text, index) => chats[index]!.send(text)));
    const [release] = await Promise.all([...holds, streaming.opened]);
    worker.signal("SIGTERM");
    await expect.poll(() => worker.log()).toContain("Draining");
    release!();
    expect(await worker.exited).toBe(0);
    await survive();

    for (const turn of turns) expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok"]);
    expect([points.count("a:once:effect"), points.count("b:read:effect")]).toEqual([1, 2]);
    expect((await next(turns[1]!, "call_retrying")).error).toBe("The worker shut down.");
  });
});
