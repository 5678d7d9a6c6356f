import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";

const LEDGER = process.env.REFUNDS_LEDGER || ".outlast/refunds-ledger.jsonl";

export interface Refund {
  customer: string;
  order: string;
  cents: number;
  reference: string;
}

/** Stands in for a payment provider that does nothing about repeats: each call adds a line. */
export async function pay(refund: Refund): Promise<Refund> {
  await mkdir(dirname(LEDGER), { recursive: true });
  await appendFile(LEDGER, `${JSON.stringify(refund)}\n`, { flush: true });
  return refund;
}

export async function readLedger(file = LEDGER): Promise<Refund[]> {
  const lines = existsSync(file) ? (await readFile(file, "utf8")).split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}
