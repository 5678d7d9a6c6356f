// Calls that are undone in each way, an undo that fails, and wake-ups.
import { agentTool, defineTool, ToolError, wakeTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { z } from "zod";
import { next, turnError } from "../../support/events.ts";
import { record } from "../recorder.ts";
import { fail } from "../tools.ts";

const book = defineTool({
  description: "Books.",
  input: z.object({}),
  effect: "once",
  run: (_, { wake }) => wake({ after: "3d", message: "Check in." }),
  undo: () => {},
});
const tools = {
  book,
  stuck: { ...book, undo: () => fail(new ToolError("Not refundable.")) },
  helper: agentTool("agent"),
  remind: wakeTool(),
};
const inputs: Record<string, object> = { helper: { task: "book fail" }, remind: { after: "100ms", message: "Now." } };

/** A message has a word for each step. */
function model({ text, step }: MockRequest) {
  const tool = text.split("\n").at(-1)!.split(" ")[step] ?? "";
  if (tool === "fail") return { text: "Cut", stop: "max_tokens" };
  return tool in tools || tool === "outlast_undo" ? { calls: [{ tool, input: inputs[tool] ?? {} }] } : "Done.";
}

record("undo", { agent: { tools }, model }, async ({ chat }) => {
  await turnError(chat.ask("book stuck fail"));
  await chat.ask("book helper outlast_undo");
  await chat.ask("book remind", { messageId: "m3" });
  await next(chat, "turn_ended", ({ turn }) => turn.startsWith("wake_"));
  await chat.turn("m3").undo();
  await chat.end();
  return [chat];
});

let reservations = 0;
const reserve = defineTool({
  ...book,
  effect: "idempotent",
  retry: { attempts: 1 },
  run: () => (++reservations === 1 ? fail(new Error("The line broke.")) : "Reserved."),
});
const hold = defineTool({ ...book, effect: "idempotent" });
const replies = ["reserve", "hold"].map((tool) => ({ calls: [{ tool }] }));

record(
  "doubts",
  {
    agent: { tools: { reserve, hold }, compaction: "window" },
    model: [...replies, { fault: "overflow" }, "Done.", replies[0]!, "Done.", "Done."],
  },
  async ({ chat }) => {
    await chat.ask("Reserve.", { messageId: "m1" });
    await chat.ask("Reserve again.", { messageId: "m2" });
    await chat.ask("Never mind.", { replaces: "m1" });
    await chat.end();
    return [chat];
  },
);
