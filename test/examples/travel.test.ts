import config, { bookings } from "../../examples/travel/outlast.config.ts";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";

const call = (tool: string, input = {}) => ({ calls: [{ tool, input }] });

test("the travel example asks, books, sets a wake-up, hands over, and is undone", async ({ world, expect }) => {
  const date = new Date(Date.now() + 30 * 86_400_000).toISOString().slice(0, 10);
  const { addWorker, client, model, settings } = await world({
    model: [
      call("ask_user", { question: "Which cabin?", choices: ["economy", "business"] }),
      call("book_flight", { to: "Rome", date, cabin: "economy" }),
      call("book_hotel", { city: "Rome", nights: 2 }),
      "Booked.",
      call("to_billing"),
      call("list_charges"),
      "440 euros.",
    ],
  });
  const agents = Object.entries(config.agents).map(([name, agent]) => [name, { ...agent, model: model() }]);
  await addWorker({ config: { agents: Object.fromEntries(agents) } });
  const chat = client.conversation("travel", settings.taskQueue);
  const trip = await chat.send("Two nights in Rome.");
  await next(trip, "request_opened");
  expect((await chat.ask("economy")).text).toBe("Booked.");
  expect([bookings.size, (await chat.wakeups()).length]).toEqual([2, 1]);
  expect((await chat.ask("What did it cost?")).calls).toMatchObject([{ status: "ok" }, { status: "ok" }]);

  expect(await trip.undo()).toMatchObject({ undone: [{ tool: "book_hotel" }, { tool: "book_flight" }], notUndone: [] });
  expect([bookings.size, await chat.wakeups()]).toEqual([0, []]);
});
