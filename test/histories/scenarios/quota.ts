import { expect } from "vitest";
import { gate, next } from "../../support/events.ts";
import { activityTypes } from "../../support/history.ts";
import { record } from "../recorder.ts";
import { obedient, tools } from "../tools.ts";

record(
  "quota",
  { agent: { tools }, modelOptions: { quota: { requestsPerMinute: 20 } }, model: obedient },
  async ({ chat }) => {
    const turn = await chat.send("Call look", { priority: "batch" });
    await next(turn, "model_queued");
    await turn.answer();
    await chat.end();
  },
);

const held = gate();
record(
  "aged-batch",
  { model: ({ text }) => (text === "Hold" ? held.opened.then(() => "Done.") : "Done.") },
  async ({ chat, newChat, mock, worker, addWorker, histories }) => {
    await worker.shutdown();
    await addWorker({ modelOptions: { idleTimeout: "5m" } }, { concurrency: { activities: 1 } });
    const holder = newChat();
    await holder.send("Hold");
    await expect.poll(() => mock.requests.length).toBe(1);
    const turn = await chat.send("Wait", { priority: "batch" });
    await expect.poll(async () => activityTypes(await histories()).length, { timeout: 90_000, interval: 2000 }).toBe(2);
    held.open();
    await turn.answer();
    await Promise.all([chat.end(), holder.end()]);
  },
);
