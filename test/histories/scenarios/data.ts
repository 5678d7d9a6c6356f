// These leave files beside their histories, and end in a fresh run, which stored-data.test.ts starts again.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { attachment, defineTool } from "outlast";
import { openAudit } from "outlast/client";
import { expect } from "vitest";
import { next } from "../../support/events.ts";
import { textOf } from "../../support/history.ts";
import { record, type Stage } from "../recorder.ts";
import { KEYS } from "../stored.ts";
import { obedient, tool, tools } from "../tools.ts";

const stocked = {
  ...tools,
  cut: { ...tools.look, maxResultBytes: 1024 },
  large: defineTool({ ...tool, effect: "read", maxResultBytes: 390_000, run: ({ n }) => `${n}`.repeat(380_000) }),
};
const options = {
  model: obedient,
  modelOptions: { contextWindow: 2_000_000 },
  agent: { tools: stocked, idleTimeout: "3650d" },
  config: { rolloverEvents: 80 },
} as const;

record(
  "storage",
  (folder) => ({
    ...options,
    settings: { storage: join(folder, "storage") },
    worker: { audit: join(folder, "audit"), keys: KEYS },
  }),
  async (stage) => {
    await compact(stage);
    // Together these pass the size at which a payload moves to storage.
    for (let n = 0; n < 3; n++) await stage.chat.ask("Call large");
    await converse(stage);
    expect(textOf(await stage.histories())).toContain("OUTLAST_STORAGE");
    await stage.worker.shutdown();
    const trail = await openAudit({ audit: join(stage.folder, "audit"), keys: KEYS });
    stage.defer(() => trail.close());
    save(stage, "audit.json", { records: await trail.list(), checkpoint: (await trail.verify()).checkpoint });
  },
);

record(
  "encrypted",
  (folder) => ({ ...options, settings: { storage: join(folder, "storage"), keys: KEYS, encrypt: true } }),
  async (stage) => {
    await compact(stage);
    await converse(stage);
    expect(textOf(await stage.histories())).not.toContain("refund cut");
  },
);

/** What leaves the context is carried no further, so only an archive has it. */
async function compact({ chat, mock }: Stage): Promise<void> {
  await chat.ask("Call look look");
  mock.play([{ fault: "overflow" }, "The gist.", "Done."]);
  await chat.ask("Go on");
  mock.play(obedient);
}

async function converse(stage: Stage): Promise<void> {
  const { chat, histories } = stage;
  const data = Buffer.from("Sales rose, in Zürich and 東京. ".repeat(4000));
  const turn = await chat.send("Call refund cut down", {
    attachments: [attachment({ mediaType: "text/plain", name: "report.txt", data })],
  });
  await chat.approve((await next(turn, "request_opened")).request.id, { by: "operator", reason: "It is due." });
  await turn.answer();
  await chat.ask("Call pay look");
  const activitiesOfLastRun = async () =>
    (await histories()).at(-1)!.events!.filter((event) => event.activityTaskScheduledEventAttributes).length;
  await expect.poll(activitiesOfLastRun).toBe(0);
  save(stage, "export.json", await chat.export());
  save(stage, "transcript.json", await chat.transcript());
}

function save({ folder }: Stage, name: string, value: unknown): void {
  writeFileSync(join(folder, name), JSON.stringify(value));
}
