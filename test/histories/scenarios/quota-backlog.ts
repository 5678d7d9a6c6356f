import { expect } from "vitest";
import { next } from "../../support/events.ts";
import { activityTypes } from "../../support/history.ts";
import { record } from "../recorder.ts";

record(
  "quota-backlog",
  { modelOptions: { quota: { requestsPerMinute: 10 } } },
  async ({ chat, newChat, histories }) => {
    const others = [newChat(), newChat(), newChat()];
    const turns = await Promise.all(others.map((other) => other.send("Hi", { priority: "batch" })));
    await Promise.any(turns.map((turn) => next(turn, "model_queued").then(() => turn.answer())));
    await chat.ask("Hi", { priority: "batch" });
    expect(activityTypes(await histories())).toEqual(["outlast.quota", "outlast.model"]);
    await Promise.all([chat, ...others].map((each) => each.end()));
  },
);
