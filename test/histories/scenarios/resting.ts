// A conversation that rests between its turns.
import { expect } from "vitest";
import { type History, textOf } from "../../support/history.ts";
import { record } from "../recorder.ts";

record(
  "idle-large-context",
  { config: { rolloverEvents: 44 }, model: ["word ".repeat(5000), "Done."] },
  async ({ chat, histories }) => {
    await chat.ask("Write");
    await chat.ask("Thanks");
    expect(await histories()).toHaveLength(1);
    return [chat];
  },
);

record("archives-share-check", {}, async ({ temporal, settings: { taskQueue } }) => {
  const archive = (last: number, checkAfterMs: number) =>
    temporal.workflow.start("outlastArchive", {
      workflowId: `outlast:archive/shared/${last}`,
      taskQueue,
      args: [{ version: 1, workflowId: "agent/gone", checkAfterMs }],
    });
  const [older, newer] = [await archive(200, 86_400_000), await archive(300, 1)];
  await newer.result();
  await expect(older.result()).rejects.toThrow("cancelled");
  return [older, newer];
});

// The second run has a task with no command of its own, and is due to roll over again when its `idleTimeout` comes.
record(
  "idle-end-after-rollover",
  { agent: { idleTimeout: "10s" }, config: { rolloverEvents: 40, idleRollover: "0s" } },
  async ({ chat, temporal, histories }) => {
    await chat.ask("Hello");
    const hasBegun = ({ events }: History) => events!.some((event) => event.workflowTaskCompletedEventAttributes);
    await expect.poll(async () => (await histories()).map(hasBegun)).toEqual([true, true]);
    const handle = temporal.workflow.getHandle(chat.workflowId);
    await handle.signal("ping");
    await handle.result();
    expect(textOf((await histories()).slice(1))).toContain("end-before-rollover");
    return [chat];
  },
);
