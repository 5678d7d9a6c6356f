// A travel agent that asks, hands over, follows up and undoes. From this folder, run `outlast dev`, and then
// `outlast chat travel`. Ask for a trip, and press Ctrl-C while it books: whatever it had booked is cancelled.
import { randomUUID } from "node:crypto";
import { askUserTool, bedrock, defineAgent, defineConfig, defineTool, handoffTool, wakeTool } from "outlast";
import { z } from "zod";

const model = bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0");

/** Stands in for an airline's and a hotel's API. */
export const bookings = new Map<string, { owner: string; what: string; euros: number }>();

function book(owner: string, what: string, euros: number): { ref: string; euros: number } {
  const ref = randomUUID().slice(0, 8);
  bookings.set(ref, { owner, what, euros });
  return { ref, euros };
}

const bookFlight = defineTool({
  description: "Book a flight.",
  input: z.object({ to: z.string(), date: z.iso.date(), cabin: z.enum(["economy", "business"]) }),
  effect: "once",
  run({ to, date, cabin }, { actor, wake }) {
    // An undo of this call cancels the wake-up too.
    wake({ at: `${date}T06:00`, message: `Remind the traveller to check in for the flight to ${to}.` });
    return book(actor.id, `${cabin} flight to ${to} on ${date}`, cabin === "business" ? 900 : 200);
  },
  undo: (_input, { ref }) => bookings.delete(ref),
});

const bookHotel = defineTool({
  description: "Book a hotel.",
  input: z.object({ city: z.string(), nights: z.int().min(1) }),
  effect: "once",
  run: ({ city, nights }, { actor }) => book(actor.id, `${nights} nights in ${city}`, nights * 120),
  undo: (_input, { ref }) => bookings.delete(ref),
});

const listCharges = defineTool({
  description: "List what the traveller has been charged for.",
  input: z.object({}),
  effect: "read",
  run: (_input, { actor }) => [...bookings.values()].filter(({ owner }) => owner === actor.id),
});

const travel = defineAgent({
  model,
  instructions:
    "You book trips. Ask for whatever you need to know, and never guess. Set a reminder if the traveller " +
    "wants time to think. Questions about charges go to billing.",
  timeZone: "Europe/Rome",
  tools: {
    book_flight: bookFlight,
    book_hotel: bookHotel,
    ask_user: askUserTool(),
    remind: wakeTool(),
    to_billing: handoffTool("billing", { description: "For questions about charges and receipts." }),
  },
});

const billing = defineAgent({
  model,
  instructions: "You explain a traveller's charges. Anything else goes back to travel.",
  tools: {
    list_charges: listCharges,
    to_travel: handoffTool("travel", { description: "For booking, changing or cancelling a trip." }),
  },
});

export default defineConfig({ agents: { travel, billing } });
