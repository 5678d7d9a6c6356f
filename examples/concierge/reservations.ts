import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { defineTool, ToolError } from "outlast";
import { z } from "zod";

/** Every guest has the same two. */
const RESERVATIONS = [
  { id: "R-17", what: "Picnic in Shinjuku Gyoen", city: "Tokyo", outdoor: true, yen: 12_000 },
  { id: "R-18", what: "Sushi dinner in Ginza", city: "Tokyo", outdoor: false, yen: 30_000 },
];
const LEDGER = process.env.CONCIERGE_LEDGER || ".outlast/concierge-ledger.jsonl";

export const list_reservations = defineTool({
  description: "The guest's reservations, with their ids and prices.",
  input: z.object({}),
  effect: "read",
  async run(_, { actor }) {
    const cancelled = (await readLedger(LEDGER)).filter(({ guest }) => guest === actor.id).map(({ id }) => id);
    return RESERVATIONS.map((each) => ({ ...each, status: cancelled.includes(each.id) ? "cancelled" : "booked" }));
  },
});

/** It does nothing to guard against repeats, so the ledger has a line for every time that it ran. */
export const cancel_reservation = defineTool({
  description: "Cancel one of the guest's reservations. This cannot be undone.",
  input: z.object({ id: z.string().describe("From list_reservations.") }),
  effect: "once",
  async run({ id }, { actor }) {
    if (!RESERVATIONS.some((each) => each.id === id)) throw new ToolError(`The guest has no reservation ${id}.`);
    await mkdir(dirname(LEDGER), { recursive: true });
    await appendFile(LEDGER, `${JSON.stringify({ guest: actor.id, id })}\n`, { flush: true });
    return { cancelled: id };
  },
});

export async function readLedger(file: string): Promise<{ guest: string; id: string }[]> {
  const lines = existsSync(file) ? (await readFile(file, "utf8")).split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}
