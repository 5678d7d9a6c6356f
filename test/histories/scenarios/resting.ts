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
