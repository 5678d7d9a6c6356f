import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { defineTool } from "outlast";
import type { MockReply, MockRequest } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { findProgram } from "../../testing/programs.ts";
import { collect, gate, next, ofType, turnError } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { scheduledIn, taskFailures } from "../support/history.ts";

const lookupWith = (run: (input: any) => unknown, input: z.ZodType = z.object({ n: z.number() })) =>
  defineTool({ description: "Look up.", input, effect: "read", run });
const lookups =
  (steps: number) =>
  ({ step }: MockRequest) =>
    step < steps ? { calls: [{ tool: "lookup", input: { n: step } }] } : "Done.";

/** Runs `temporal workflow reset`, back to the task that scheduled that activity. */
async function resetToBefore({ chat, settings, histories }: World, activity: string) {
  const scheduled = scheduledIn(await histories()).find(({ activityType }) => activityType?.name === activity)!;
  const target = ["--address", settings.address, "-w", chat.workflowId];
  const point = ["--event-id", String(scheduled.workflowTaskCompletedEventId), "--reason", "test"];
  await promisify(execFile)(await findProgram("temporal"), ["workflow", "reset", ...target, ...point]);
}

describe("an open conversation", () => {
  test("is served whole by a cold worker, which pages the transcript out of the workflow", async ({ start }) => {
    const agent = {
      tools: { lookup: { ...lookupWith(({ n }) => String(n).repeat(280_000)), maxResultBytes: 300_000 } },
    };
    const modelOptions = { contextWindow: 1_000_000, retry: { delay: "2s" } } as const;
    const failing = gate();
    let attempts = 0;
    const { chat, mock, worker, addWorker } = await start({
      agent,
      modelOptions,
      model(request) {
        if (request.step < 3 || ++attempts > 1) return lookups(3)(request);
        failing.open();
        return { fault: "hang" };
      },
    });
    const turn = await chat.send("Go");
    await failing.opened;
    // The retry is an activity task alone: no workflow task warms the new worker first.
    await addWorker({ agent, modelOptions });
    await worker.shutdown();

    expect((await turn.answer()).text).toBe("Done.");
    const [warm, cold] = mock.requests.slice(-2);
    expect(cold!.bytes).toBeGreaterThan(800_000);
    expect(cold!.body).toEqual(warm!.body);
  });

  test("takes a changed config at its next turn, a removed tool included", async ({ start }) => {
    const { chat, mock, worker, addWorker, model } = await start({
      agent: { instructions: "Old.", tools: { lookup: lookupWith(() => 1) } },
      model: lookups(1),
    });
    await chat.ask("One");
    await worker.shutdown();
    await addWorker({ agent: { instructions: "New.", model: model("us.amazon.nova-pro-v1:0") } });
    mock.play([{ text: "Once more.", calls: [{ tool: "lookup", input: { n: 0 } }] }, "It is gone."]);

    expect(await chat.ask("Two")).toMatchObject({ text: "It is gone.", calls: [{ status: "invalid" }] });
    expect(mock.requests.at(-1)).toMatchObject({
      system: expect.stringMatching(/^New\./),
      modelId: "us.amazon.nova-pro-v1:0",
    });
  });

  test("tells the model that a tool changed under a running turn, and shows it the new one", async ({ start }) => {
    const ran: unknown[] = [];
    const [asked, deployed] = [gate(), gate()];
    const config = { deployGrace: "300ms" } as const;
    const { chat, mock, worker, addWorker } = await start({
      config,
      agent: { tools: { lookup: lookupWith((input) => ran.push(input)) } },
      async model({ step }) {
        asked.open();
        await deployed.opened;
        return step < 2 ? { calls: [{ tool: "lookup", input: step === 0 ? { n: 1 } : { id: "a" } }] } : "Done.";
      },
    });
    const turn = await chat.send("Go");
    await asked.opened;
    await worker.shutdown();
    await addWorker({
      config,
      agent: { tools: { lookup: lookupWith((input) => ran.push(input), z.object({ id: z.string() })) } },
    });
    deployed.open();

    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["error", "ok"]);
    expect(ran).toEqual([{ id: "a" }]);
    expect(mock.requests.at(-2)!.results[0]!.content).toMatchObject({ error: "unavailable" });
    expect(JSON.stringify((mock.requests.at(-2)!.body as any).toolConfig)).toContain('"id"');
  });

  test("finishes its turns with old and new workers side by side", async ({ start }) => {
    const old = lookupWith(() => "old");
    const fresh = lookupWith(() => "new", z.object({ n: z.number(), limit: z.number().optional() }));
    const { newChat, addWorker, histories } = await start({
      agent: { tools: { lookup: { ...old, retry: { attempts: 1 } } } },
      model: lookups(3),
    });
    await addWorker({ agent: { tools: { lookup: { ...fresh, retry: { attempts: 1 } } } } });

    await Promise.all(
      Array.from({ length: 6 }, async () => {
        const chat = newChat();
        expect((await chat.ask("Go")).calls.map(({ status }) => status)).toEqual(["ok", "ok", "ok"]);
        expect(new Set(ofType(await chat.transcript(), "call_finished").map(({ result }) => result)).size).toBe(1);
        expect(taskFailures(await histories(chat))).toEqual([]);
      }),
    );
  });

  test("outlives the removal of its agent", async ({ start }) => {
    const { chat, worker, addWorker, model } = await start({ config: { deployGrace: "200ms" } });
    await chat.ask("One");
    await worker.shutdown();
    const without = await addWorker({}, { config: { agents: { other: { model: model() } } } });
    expect((await turnError(chat.ask("Two"))).reason).toBe("unknown_agent");

    await without.shutdown();
    await addWorker();
    expect((await chat.ask("Three")).text).toBe("Done.");
  });

  test("goes on after `temporal workflow reset` from the new past, never a cached one", async ({ start }) => {
    let version = "first";
    const world = await start({
      agent: { tools: { lookup: lookupWith(() => `${version} result`) } },
      model: (request) =>
        request.step === 1 && version === "first" ? { text: "Hm", fault: "stall" } : lookups(1)(request),
    });
    const { chat, mock } = world;
    const turn = await chat.send("Go");
    const answer = turn.answer();
    await next(turn, "text_delta");
    version = "other";
    await resetToBefore(world, "lookup");

    expect((await answer).text).toBe("Done.");
    expect(mock.requests.at(-1)!.results).toMatchObject([{ content: "other result" }]);
    expect((await chat.ask("Again")).text).toBe("Done.");
  });

  test("tells a follower that a reset has taken back what it saw", async ({ start }) => {
    const world = await start({
      agent: { tools: { lookup: lookupWith(() => 1) } },
      model: [0, 1, 2]
        .map<MockReply>((n) => ({ calls: [{ tool: "lookup", input: { n } }] }))
        .concat({ text: "Hm", fault: "stall" }, "Done.", "Done."),
    });
    const turn = await world.chat.send("Go");
    const seen: string[] = [];
    const followed = collect(turn.events(), ({ type, cursor }) => {
      if (cursor) seen.push(cursor);
      return type === "text_delta" && resetToBefore(world, "lookup");
    });

    await expect(followed).rejects.toMatchObject({ code: "reset" });
    expect(ofType(await collect(turn.events()), "model_replied").map(({ text }) => text)).toEqual(["", "Done."]);

    // The conversation grows past the cursor that the follower saved.
    const { chat } = world;
    await chat.ask("Again");
    const [kept, lost] = [seen[0]!, seen.at(-1)!];
    for (const read of [
      () => chat.transcript({ after: lost }),
      () => chat.transcript({ before: lost, last: 1 }),
      () => chat.attachment(lost, 0),
      () => collect(chat.events({ after: lost })),
      () => collect(turn.events({ after: lost })),
    ])
      await expect(read()).rejects.toMatchObject({ code: "reset" });
    const rest = (await chat.transcript()).slice(1);
    const asFirstReleased = kept.split(".", 3).join(".");
    for (const after of [kept, asFirstReleased]) expect(await chat.transcript({ after })).toEqual(rest);
  });

  test("is not taken for ended by a client that last watched it before its end and a reset", async ({ start }) => {
    const held = gate();
    const world = await start({ model: ({ text }) => (text === "Two" ? held.opened.then(() => "Back.") : "Done.") });
    const { chat, addClient, temporal } = world;
    await chat.ask("One");
    await (await addClient()).conversationOf(chat.workflowId).end();
    const { workflowTaskCompletedEventId: workflowTaskFinishEventId } = scheduledIn(await world.histories())[0]!;
    await temporal.workflowService.resetWorkflowExecution({
      namespace: "default",
      workflowExecution: { workflowId: chat.workflowId },
      workflowTaskFinishEventId,
      requestId: "reset",
      // Signals, so that the end does not come again.
      resetReapplyExcludeTypes: [1],
    });

    const turn = await chat.send("Two");
    const answer = turn.answer();
    await next(turn, "turn_started");
    held.open();
    expect((await answer).text).toBe("Back.");
  });
});
