import { defineConfig, type Model, ModelError } from "outlast";
import { type MockReply, type MockRequest, runEval } from "outlast/testing";
import { describe, expect, inject } from "vitest";
import { Outage, passesWithTime } from "../../../core/journal/outage.ts";
import { fileIn } from "../../evals/support.ts";
import { collect, next, ofType, turnError } from "../../support/events.ts";
import { CLAUDE, test } from "../../support/harness.ts";
import { NOVA } from "../support.ts";
import { callNote, noteTool } from "./tools.ts";

/** The harness gives each model a quick `retry`, and a model with a `retry` is not waited for. */
const DEFAULT = { retry: undefined };
const DOWN: MockReply = { fault: "unavailable" };
/** A long Retry-After sends a turn to its backup at once, and keeps it from asking that model again. */
const LONG_GONE: MockReply = { fault: { status: 503, message: "Down for now", retryAfter: 200 } };
const isSummary = ({ system }: MockRequest) => system.startsWith("Summarize");

describe.concurrent("by default a turn", () => {
  test("says what it waits for, holds no activity, and stops on a cancel", async ({ start }) => {
    const { chat, addClient, temporal } = await start({ modelOptions: DEFAULT, model: [LONG_GONE, "Back."] });
    const turn = await chat.send("Hi");
    await next(turn, "model_retrying");
    const event = await next((await addClient()).conversationOf(chat.workflowId), "model_retrying");

    expect(event).toMatchObject({ step: 1, attempt: 1, nextModel: `bedrock:${CLAUDE}` });
    expect(event.error).toContain("Down for now");
    expect(Date.parse(event.retryAt) - Date.parse(event.at)).toBeGreaterThanOrEqual(200_000);
    const handle = temporal.workflow.getHandle(chat.workflowId);
    const { currentDetails } = await handle.query<{ currentDetails: string }>("__temporal_workflow_metadata");
    expect(currentDetails).toMatch(/^\*\*Waiting for the model.*next attempt is at/);
    expect(currentDetails).not.toContain("Down for now");
    expect(String(await handle.query("transcript"))).toContain("Down for now");
    expect((await handle.describe()).raw.pendingActivities).toEqual([]);

    await turn.cancel();
    expect(await turnError(turn.answer())).toMatchObject({
      reason: "cancelled",
      partial: { usage: { inputTokens: 0 } },
    });
    expect((await chat.ask("Again")).text).toBe("Back.");
  });

  test("goes on with whichever model comes back first, and makes no call twice", async ({ world }) => {
    const { chat, mock, model, addWorker } = await world({
      model: [callNote("paid"), DOWN, DOWN, DOWN, LONG_GONE, "Done."],
    });
    const { tools, notes } = noteTool();
    await addWorker({ agent: { tools, model: [model(CLAUDE, DEFAULT), model(NOVA, DEFAULT)] } });

    expect((await chat.ask("Pay")).text).toBe("Done.");
    expect(mock.requests.map(({ modelId }) => modelId)).toEqual([CLAUDE, CLAUDE, CLAUDE, CLAUDE, NOVA, CLAUDE]);
    expect(notes).toEqual(["paid"]);
  });

  test("that began under 0.1.0, which gave up after six attempts, outlasts an outage too", async ({ world }) => {
    const { chat, addWorker } = await world({
      model: () => ({ fault: { status: 503, message: "Down", retryAfter: 1 } }),
    });
    const asReleased = () => ({
      inbound: {
        async execute(input, next) {
          const result = await next(input);
          if (!result?.spec) return result;
          return {
            ...result,
            spec: { ...result.spec, models: result.spec.models.map(({ outageMs, ...rest }) => rest) },
          };
        },
      },
    });
    await addWorker({ modelOptions: DEFAULT }, { interceptors: { activity: [asReleased] } });
    const turn = await chat.send("Hi");

    const retries = [];
    for await (const event of turn.events()) if (event.type === "model_retrying" && retries.push(event) === 6) break;
    await turn.cancel();
    expect(retries.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4, 5, 6]);
  });

  test("fails at once on what waiting cannot cure, and keeps to its time budget", async ({ start }) => {
    const { chat, mock } = await start({
      agent: { limits: { turn: { time: "4s" } } },
      modelOptions: DEFAULT,
      model: [{ fault: "denied" }, LONG_GONE],
    });
    expect((await turnError(chat.ask("One"))).reason).toBe("model_failed");
    expect((await turnError(chat.ask("Two"))).reason).toBe("budget");
    expect(mock.requests).toHaveLength(2);
  });

  test("does not take a provider's bug or an endless reply for an outage", async ({ start }) => {
    const generate: NonNullable<Model["generate"]> = ({ messages }, { onAlive }) => {
      if (JSON.stringify(messages.at(-1)).includes("Bug")) throw new TypeError("x is not a function");
      onAlive();
      onAlive();
      return new Promise(() => {});
    };
    const { newChat, histories } = await start({
      agent: { model: { provider: "own", id: "m", options: { timeout: "100ms" }, generate } },
    });
    for (const text of ["Bug", "Endless"]) {
      const chat = newChat();
      const turn = await chat.send(text);
      await next(turn, "model_retrying");
      await turn.cancel();
      const failed = (await histories(chat))[0]!.events!.find((event) => event.activityTaskFailedEventAttributes)!;
      expect(passesWithTime(failed.activityTaskFailedEventAttributes!.failure!.applicationFailureInfo!.type!)).toBe(
        false,
      );
    }
  });

  test("drops nothing for a backup that is down, if another entry comes during the wait", async ({ world }) => {
    const backupGone: MockReply = { fault: { status: 503, message: "Down for now", retryAfter: 3 } };
    const { chat, model, addWorker } = await world({ model: ["Done.", LONG_GONE, backupGone, LONG_GONE] });
    const models = [model(CLAUDE, DEFAULT), model(NOVA, { ...DEFAULT, contextWindow: 2000 })];
    await addWorker({ agent: { compaction: "window", model: models } });
    await chat.ask("word ".repeat(4000));
    const turn = await chat.send("Two");
    await next(turn, "model_retrying", ({ model }) => model.includes(NOVA));
    await (await chat.send("Never mind")).cancel();

    await next(turn, "model_retrying", ({ attempt }) => attempt === 2);
    expect(ofType(await chat.transcript(), "compacted")).toEqual([]);
  });

  test("waits for a summary, and drops nothing", async ({ start }) => {
    let failures = 2;
    const { chat } = await start({
      modelOptions: { ...DEFAULT, contextWindow: 4000 },
      model: (request) => (!isSummary(request) ? "Done." : failures-- > 0 ? DOWN : "They like words."),
    });
    await chat.ask("word ".repeat(2400));
    const events = await collect((await chat.send("Two")).events());

    expect(ofType(events, "model_retrying")).toHaveLength(2);
    expect(ofType(events, "compacted")).toMatchObject([{ method: "summarize", summary: "They like words." }]);
  });

  test.for(["summarize", "window"] as const)(
    "does not %s its context for a smaller backup that is down too",
    async (compaction, { world }) => {
      const { chat, mock, model, addWorker } = await world({ model: ["Done.", DOWN, DOWN, DOWN, LONG_GONE, "Back."] });
      const models = [model(CLAUDE, DEFAULT), model(NOVA, { ...DEFAULT, contextWindow: 2000 })];
      await addWorker({ agent: { compaction, model: models } });
      await chat.ask("word ".repeat(4000));

      expect((await chat.ask("Two")).text).toBe("Back.");
      expect(ofType(await chat.transcript(), "compacted")).toEqual([]);
      expect(mock.requests.at(-1)!.bytes).toBeGreaterThan(20_000);
    },
  );
});

test("an eval gives up on a model that is down after six attempts", async ({ folder }) => {
  let attempts = 0;
  const generate = async (): Promise<never> => {
    attempts += 1;
    throw new ModelError("unavailable", "Down.", { retryAfterMs: 1 });
  };
  const config = defineConfig({ agents: { shop: { model: { provider: "own", id: "m", options: {}, generate } } } });
  const cases = fileIn(folder, "down.jsonl", JSON.stringify({ message: "Hi", expect: { calls: [] } }));
  await runEval({ config, cases, address: inject("temporalAddress") });
  expect(attempts).toBe(6);
});

describe("the default schedule", () => {
  const retry = { attempts: 6, delayMs: 1000, factor: 2, maxDelayMs: 30_000 };
  const spec = { label: "m", contextWindow: 1, maxTokens: 1, priced: false, timeoutMs: 1, retry, outageMs: 3_600_000 };

  /** Each wait until the turn gives up, on a clock of the test's own. */
  function waitsAfter(kind: string): number[] {
    const [outage, waits] = [new Outage([spec]), [] as number[]];
    for (let now = 0; ; ) {
      const next = outage.next({ model: 0, kind }, now);
      if (!next) return waits;
      waits.push(next.waitMs);
      now += next.waitMs;
    }
  }

  test("lasts an hour, in few attempts whose pauses are capped and differ between turns", () => {
    const waits = waitsAfter("throttled");
    expect(waits.reduce((sum, each) => sum + each) / 60_000).toSatisfy((minutes) => minutes >= 60 && minutes < 62);
    expect(waits.length).toBeLessThan(70);
    expect(Math.max(...waits)).toBeLessThanOrEqual(120_000);
    expect(waitsAfter("throttled")).not.toEqual(waits);
  });

  test("gives an unreadable reply six attempts", () => {
    expect(waitsAfter("malformed")).toHaveLength(5);
  });
});
