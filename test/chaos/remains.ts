import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { AuditRecord } from "outlast/client";
import { bytesOf } from "../support/history.ts";
import type { Histories } from "./histories.ts";
import type { Ledger } from "./ledger.ts";
import type { Witness } from "./witness.ts";

interface Remains {
  breaches: string[];
  histories: Histories;
  witnesses: Witness[];
  ledger: Ledger;
  records: AuditRecord[] | undefined;
}

/** Adds what the run held in memory to the timeline and the logs, which are in `folder` already. */
export async function saveRemains(folder: string, remains: Remains): Promise<void> {
  const { breaches, histories, witnesses, ledger, records = [] } = remains;
  const nameOf = (workflowId: string) => workflowId.replace(/\W/g, "-");
  const writeLines = (name: string, lines: string[]) => writeFile(join(folder, name), `${lines.join("\n")}\n`);
  const json = (value: unknown) =>
    JSON.stringify(value, (_, each) => (each instanceof Error ? String(each.stack) : each));

  await writeLines("breaches.log", breaches);
  await writeLines("ledger.jsonl", ledger.reports.map(json));
  await writeLines("audit.jsonl", records.map(json));
  for (const name of ["witnesses", "histories"]) await mkdir(join(folder, name));
  for (const witness of witnesses) await writeLines(`witnesses/${nameOf(witness.workflowId)}.json`, [json(witness)]);
  for (const [workflowId, runs] of histories.all) {
    for (const [index, history] of runs.entries()) {
      await writeFile(join(folder, `histories/${nameOf(workflowId)}.${index + 1}.binpb`), bytesOf(history));
    }
  }
}
