import { AUDIT_VERSION, type AuditRecord } from "../../core/wire/audit.ts";
import type { AuditBackend } from "./backend.ts";
import { dayOf } from "./chain.ts";
import type { Signer } from "./signer.ts";
import { type ChainReport, verifyChain } from "./verify-chain.ts";

/** Where each chain ended. Kept out of the store's reach, it proves later that none of that has gone. */
export interface AuditCheckpoint {
  version: number;
  chains: Record<string, { seq: number; last: string }>;
}

export interface AuditVerdict {
  ok: boolean;
  chains: number;
  /** A record that two chains hold counts twice. */
  records: number;
  /** At most ten for each chain. */
  problems: { chain: string; problem: string }[];
  /** Chains that end in a line cut short. Unless `problems` has them, that line was never acknowledged. */
  torn: string[];
  /** `once` calls with an intent and no outcome: they are still running, or their conversation was terminated. */
  unfinished: UnfinishedCall[];
  /** The day before which chains were pruned. */
  prunedBefore?: string | undefined;
  checkpoint: AuditCheckpoint;
}

export async function verifyChains(
  backend: AuditBackend,
  signer: Signer,
  against?: AuditCheckpoint,
): Promise<AuditVerdict> {
  const expected = new Map(Object.entries(against?.chains ?? {}));
  const reports = new Map<string, ChainReport>();
  const unfinished = new UnfinishedCalls();
  const onRecord = (record: AuditRecord): void => unfinished.add(record);
  const read = async (chains: string[]): Promise<void> => {
    for (const chain of chains) {
      reports.set(chain, await verifyChain(chain, { backend, signer, checkpoint: expected.get(chain), onRecord }));
    }
  };
  await read(await backend.chains());
  const namedBy = new Map([...reports].flatMap(([chain, { follows }]) => follows.map((name) => [name, chain])));
  for (const chain of expected.keys()) namedBy.set(chain, "the checkpoint");
  // A chain that began during the reading may be named already, or record a prune.
  await read((await backend.chains()).filter((chain) => !reports.has(chain)));

  const pruneDays = [...reports.values()].map((report) => report.prunedBefore);
  const prunedBefore = pruneDays.sort().at(-1) ?? "";
  const isPruned = (chain: string): boolean => dayOf(chain) < prunedBefore && !reports.get(chain)?.lines;
  const kept = [...reports].filter(([chain]) => !isPruned(chain));
  const problems = [
    ...kept.flatMap(([chain, report]) => report.problems.map((problem) => ({ chain, problem }))),
    ...[...namedBy]
      .filter(([chain]) => !reports.has(chain) && !isPruned(chain))
      .map(([chain, source]) => ({ chain, problem: `it is missing, and ${source} names it` })),
  ];
  return {
    ok: problems.length === 0,
    chains: kept.length,
    records: kept.reduce((sum, [, { lines }]) => sum + lines, 0),
    problems,
    torn: kept.filter(([, { isTorn }]) => isTorn).map(([chain]) => chain),
    unfinished: unfinished.list(),
    prunedBefore: prunedBefore || undefined,
    checkpoint: { version: AUDIT_VERSION, chains: Object.fromEntries(kept.map(([chain, { end }]) => [chain, end])) },
  };
}

type UnfinishedCall = Pick<AuditRecord, "conversation" | "callId" | "tool" | "at">;

/** Finds the `once` calls that began, and whose end no record gives. Records may come in any order. */
class UnfinishedCalls {
  readonly #intents = new Map<string, UnfinishedCall>();
  readonly #ended = new Set<string>();

  add({ kind, status, namespace, conversation, callId, tool, at }: AuditRecord): void {
    const call = JSON.stringify([namespace, conversation, callId, tool]);
    if (kind === "call" || kind === "late" || status === "settled") {
      this.#ended.add(call);
      this.#intents.delete(call);
    } else if (kind === "intent" && !this.#ended.has(call)) this.#intents.set(call, { conversation, callId, tool, at });
  }

  list(): UnfinishedCall[] {
    return [...this.#intents.values()].sort((a, b) => a.at.localeCompare(b.at));
  }
}
