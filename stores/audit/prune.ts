import { randomBytes } from "node:crypto";
import { OutlastError } from "../../core/base/errors.ts";
import { type Duration, toMs } from "../../core/base/time.ts";
import type { AuditRecord } from "../../core/wire/audit.ts";
import { Appender } from "./appender.ts";
import type { AuditBackend } from "./backend.ts";
import { dayOf } from "./chain.ts";
import type { Signer } from "./signer.ts";
import { verifyChains } from "./verify.ts";

export interface AuditPruneOptions {
  /** At least `"1d"`. Records go by whole UTC days, so each is kept at least this long. */
  olderThan: Duration;
  /** Who prunes, for the record. */
  by: string;
  reason?: string | undefined;
  dryRun?: boolean | undefined;
  /** Also removes chains that fail `verify`. The record says how many problems went with them. */
  force?: boolean | undefined;
}

export type AuditPruneResult = Required<AuditRecord>["pruned"];

/** Removes old chains. The record of the prune is written first, so `verify` passes wherever this is interrupted. */
export async function pruneChains(
  backend: AuditBackend,
  signer: Signer,
  options: AuditPruneOptions,
): Promise<AuditPruneResult> {
  const before = dayOf(new Date(Math.max(0, Date.now() - toMs(options.olderThan))));
  const isOld = (chain: string): boolean => dayOf(chain) < before;
  const verdict = await verifyChains(backend, signer);
  const problems = verdict.problems.filter(({ chain }) => isOld(chain));
  if (problems[0] && !options.force) {
    const found = `${problems[0].chain}: ${problems[0].problem}`;
    throw new OutlastError(
      `Nothing was removed, since that would hide what verify finds (${found}). Look into it, then use --force.`,
    );
  }
  const chains = (await backend.chains()).filter(isOld);
  const records = chains.reduce((sum, chain) => sum + (verdict.checkpoint.chains[chain]?.seq ?? 0), 0);
  const pruned = { before, chains: chains.length, records, problems: problems.length };
  if (options.dryRun || chains.length + problems.length === 0) return pruned;

  const [id, at] = [randomBytes(16).toString("hex"), new Date().toISOString()];
  await new Appender(backend, signer).append([
    { id, kind: "prune", at, actor: options.by, reason: options.reason, pruned },
  ]);
  for (const chain of chains) await backend.remove(chain);
  return pruned;
}
