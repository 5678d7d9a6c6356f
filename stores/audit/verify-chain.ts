import type { AuditRecord } from "../../core/wire/audit.ts";
import type { AuditBackend } from "./backend.ts";
import type { Head } from "./chain.ts";
import type { Signer } from "./signer.ts";

const LISTED_PROBLEMS = 10;

type End = Pick<Head, "seq" | "last">;

export interface ChainReport {
  problems: string[];
  lines: number;
  isTorn: boolean;
  /** Its last genuine line. */
  end: End;
  follows: string[];
  /** The latest day that a prune in it names. */
  prunedBefore: string;
}

interface ChainSource {
  backend: AuditBackend;
  signer: Signer;
  checkpoint: End | undefined;
  /** Called for each record whose signature is good. */
  onRecord?(record: AuditRecord): void;
}

/** Checks each line's signature and place, and that the chain reaches its head and any checkpoint. */
export async function verifyChain(
  chain: string,
  { backend, signer, checkpoint, onRecord }: ChainSource,
): Promise<ChainReport> {
  const end = { seq: 0, last: "" };
  const report: ChainReport = { problems: [], lines: 0, isTorn: false, end, follows: [], prunedBefore: "" };
  const addProblem = (problem: string): void => {
    if (report.problems.length < LISTED_PROBLEMS) report.problems.push(problem);
  };
  // The head is read first, so a writer at work can only make the chain longer than it says.
  const head = await headOf(chain, { backend, signer, addProblem });
  const expectedEnds = Object.entries({ "its head": head, "the checkpoint": checkpoint });
  /** The previous line. Unset after a bad one, so that the next line is not reported for the same fault. */
  let before: End | undefined = end;

  for await (const { text, flaw } of backend.lines(chain)) {
    report.isTorn ||= flaw === "torn";
    if (flaw === "torn") continue;
    const line = `line ${++report.lines}`;
    const opened = signer.open("link", text);
    if ("problem" in opened || opened.value.chain !== chain) {
      addProblem(`${line} ${"problem" in opened ? opened.problem : "belongs to another chain"}`);
      before = undefined;
      continue;
    }
    const { seq, prev, follows = [], record } = opened.value;
    if (flaw === "misfiled") addProblem(`${line} has a column that differs from its record`);
    if (before && (seq !== before.seq + 1 || prev !== before.last)) {
      addProblem(`${line} holds record ${seq} where ${before.seq + 1} belongs: one was removed, repeated or moved`);
    }
    for (const [source, expected] of expectedEnds) {
      if (expected?.seq === seq && expected.last !== opened.mac)
        addProblem(`${line} is not the one that ${source} names`);
    }
    before = { seq, last: opened.mac };
    if (seq > report.end.seq) report.end = before;
    onRecord?.(record);
    report.follows.push(...follows);
    if (record.pruned && record.pruned.before > report.prunedBefore) report.prunedBefore = record.pruned.before;
  }

  const reached = Math.max(report.end.seq, report.lines);
  for (const [source, { seq } = end] of expectedEnds) {
    if (seq > reached) addProblem(`it ends at record ${reached}, and ${source} says ${seq}: its end was removed`);
  }
  return report;
}

async function headOf(
  chain: string,
  { backend, signer, addProblem }: { backend: AuditBackend; signer: Signer; addProblem(problem: string): void },
): Promise<Head | undefined> {
  const text = await backend.head(chain);
  const opened = text === undefined ? { problem: "is missing" } : signer.open("head", text);
  if ("value" in opened && opened.value.chain === chain) return opened.value;
  addProblem(`its head ${"problem" in opened ? opened.problem : "belongs to another chain"}`);
  return undefined;
}
