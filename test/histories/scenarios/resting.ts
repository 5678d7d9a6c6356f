// A conversation that rests between its turns.
import { expect } from "vitest";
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
