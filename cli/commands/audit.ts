import { readFile, writeFile } from "node:fs/promises";
import { type AuditTrail, openAudit } from "../../client/audit.ts";
import { ConfigError } from "../../core/base/errors.ts";
import type { Json } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import type { AuditRecord } from "../../core/wire/audit.ts";
import type { AuditFilter } from "../../stores/audit/list.ts";
import type { AuditPruneOptions } from "../../stores/audit/prune.ts";
import type { AuditCheckpoint, AuditVerdict } from "../../stores/audit/verify.ts";
import { count, exactJson, note, print, printJson } from "../output/terminal.ts";

type ListOptions = Omit<AuditFilter, "arguments"> & { arguments?: { value: Json }; json?: boolean };

export async function list({ json, ...filter }: ListOptions): Promise<void> {
  const records = await withTrail((trail) => trail.list({ ...filter, arguments: filter.arguments?.value }));
  if (json) print("[");
  for (const [index, record] of records.entries()) {
    print(json ? `${exactJson(record)}${index < records.length - 1 ? "," : ""}` : lineOf(record));
  }
  if (json) print("]");
  else if (records.length === 0) note("No record matches.");
}

export async function verify(options: { against?: string; save?: string; json?: boolean }): Promise<void> {
  const against = options.against === undefined ? undefined : await readCheckpoint(options.against);
  const { checkpoint, ...verdict } = await withTrail((trail) => trail.verify({ against }));
  if (verdict.ok && options.save) await writeFile(options.save, `${JSON.stringify(checkpoint)}\n`);
  if (!verdict.ok) process.exitCode = 1;
  if (options.json) printJson(verdict);
  else printVerdict(verdict);
  if (verdict.ok && verdict.chains === 0) note("The trail is empty. Is OUTLAST_AUDIT the workers' own?", "yellow");
}

export async function prune({
  json,
  ...options
}: Omit<AuditPruneOptions, "by"> & { by?: string; json?: boolean }): Promise<void> {
  // That module loads Temporal's client, which the other audit commands do without.
  const by = (await import("../client.ts")).decider(options.by);
  const result = await withTrail((trail) => trail.prune({ ...options, by }));
  if (json) return printJson(result);
  const amount = `${count(result.records, "record")} in ${count(result.chains, "chain")}`;
  print(`${options.dryRun ? "Would remove" : "Removed"} ${amount}, written before ${result.before}.`);
}

export async function migrate(): Promise<void> {
  const applied = await withTrail((trail) => trail.migrate());
  print(applied.length > 0 ? `Migrated the audit database to version ${applied.at(-1)}.` : "It is up to date.");
}

async function withTrail<T>(use: (trail: AuditTrail) => Promise<T>): Promise<T> {
  const trail = await openAudit({ onWarning: (message) => note(message, "yellow") });
  return use(trail).finally(() => trail.close());
}

function lineOf(record: AuditRecord): string {
  const { at, kind, conversation, tool, status, actor, attempt, error, approver, hook, cached, reason } = record;
  const { tenant, happened, edited, entries, pruned } = record;
  const details = {
    actor,
    tenant,
    attempt,
    error,
    approver,
    edited,
    happened,
    hook,
    cached,
    entries,
    ...pruned,
    reason,
  };
  const named = Object.entries({ ...details, arguments: record.arguments }).filter(([, value]) => value !== undefined);
  const place = [conversation, tool, status].filter((value) => value !== undefined).map(word);
  return [word(at), word(kind).padEnd(8), ...place, ...named.map(([key, value]) => `${word(key)}=${word(value)}`)].join(
    " ",
  );
}

/** Quoted unless it is plain, so that no name can pass for another field or another line. */
function word(value: unknown): string {
  return typeof value === "string" && /^[\w@+:./-]+$/.test(value) ? value : exactJson(value);
}

function printVerdict(verdict: Omit<AuditVerdict, "checkpoint">): void {
  const { ok, problems, torn, unfinished, records, chains, prunedBefore } = verdict;
  for (const { chain, problem } of problems) print(`${word(chain)}: ${problem}.`, "red");
  if (ok) for (const chain of torn) print(`${chain}: its last line was cut short as it was written, and is ignored.`);
  for (const { conversation, callId, tool, at } of unfinished) {
    const call = [conversation, callId, tool].map(word).join(" ");
    print(`${call} began at ${at}, and has no outcome. It still runs, or its conversation was terminated.`, "yellow");
  }
  const amount = `${count(records, "record")} in ${count(chains, "chain")}`;
  const pruned = prunedBefore ? ` What was written before ${prunedBefore} is pruned.` : "";
  print(ok ? `Verified ${amount}.${pruned}` : `FAILED: ${count(problems.length, "problem")}, among ${amount}.`);
}

async function readCheckpoint(path: string): Promise<AuditCheckpoint> {
  try {
    return JSON.parse(await readFile(path, "utf8"));
  } catch (error) {
    const problem = error instanceof SyntaxError ? "is not a checkpoint" : `cannot be read (${causeOf(error)})`;
    throw new ConfigError(`${path} ${problem}. Make one with "outlast audit verify --save".`);
  }
}
