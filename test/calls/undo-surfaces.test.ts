import { defineTool, wakeTool } from "outlast";
import { vi } from "vitest";
import { z } from "zod";
import { brief, keys, trailOn } from "../audit/support.ts";
import { hasTerminal, inTerminal } from "../cli/terminal.ts";
import { at, newId, serveGateway } from "../gateway/support.ts";
import { projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";

const book = defineTool({ description: "Books.", input: z.object({}), effect: "once", run: () => "ok", undo() {} });
const agent = { tools: { book, remind: wakeTool() } };
const calls = (after: string) => ({ calls: [{ tool: "book" }, { tool: "remind", input: { after, message: "Ask." } }] });

test("the gateway undoes a turn and cancels a wake-up, and the audit has the undo", async ({
  world,
  defer,
  folder,
  expect,
}) => {
  const { addWorker, client } = await world({ model: [calls("3d"), "Booked."] });
  await addWorker({ agent }, { audit: folder, keys });
  const [web, id] = [await serveGateway(defer, { client }), newId()];
  await web.post(at(id, "/messages"), { text: "Book.", messageId: "m1" });
  await web.get(at(id, "/messages/m1"));
  const undone = await web.post(at(id, "/undo"), { messageId: "m1" });
  expect(undone.body).toMatchObject({ done: true, undone: [{ tool: "book" }], notUndone: [] });
  const [wakeup] = (await web.get(at(id, "/wakeups"))).body.wakeups;
  await web.delete(at(id, `/wakeups/${wakeup.id}`));
  expect((await web.get(at(id, "/wakeups"))).body).toEqual({ wakeups: [] });
  expect((await web.get(at(id))).body.events.slice(-2)).toMatchObject([
    { type: "call_undone", tool: "book" },
    { type: "wakeup_cancelled", wakeup },
  ]);
  const trail = await trailOn(folder, defer);
  const records = async () => (await trail.list({ tool: "undo:book" })).map(brief);
  await vi.waitFor(async () => expect(await records()).toEqual(["intent undo:book", "call undo:book ok"]), 30_000);
});

test.skipIf(!hasTerminal)(
  "outlast chat undoes a turn, and shows a wake-up at its prompt",
  async ({ start, expect }) => {
    const world = await start({ agent, model: [calls("3d"), "Booked.", calls("1s"), "Again.", "Awake."] });
    const chat = inTerminal(projectOf(world), ["chat", "agent"]);
    await chat.shows(/>$/);
    chat.type("Book.\r");
    await chat.shows(/Booked[^>]*>$/);
    chat.type("/undo\r");
    await chat.shows(/book \{\} was undone\n\n>$/);
    chat.type("/wakeups\r");
    await chat.shows(/wake_\w+ · .* · Ask\.\n\n>$/);
    chat.type("Book again.\r");
    await chat.shows(/Awake[^>]*>$/);
    chat.type("\x04");
    await chat.shows(/Resume with/);
    expect(chat.screen()).toContain("A wake-up is due.");
  },
);
