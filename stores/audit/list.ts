import { matchesActor } from "../../core/base/actor.ts";
import type { Json } from "../../core/base/json.ts";
import type { AuditRecord } from "../../core/wire/audit.ts";
import type { AuditBackend, Narrowing } from "./backend.ts";
import { recordIn } from "./chain.ts";

/** A record must match all that is given. `conversation` takes its sub-agents in, and `until` is not included. */
export interface AuditFilter extends Narrowing {
  /** `actor` without it means the actor who has no tenant. */
  tenant?: string | undefined;
  issuer?: string | undefined;
  agent?: string | undefined;
  kind?: AuditRecord["kind"] | undefined;
  status?: AuditRecord["status"] | undefined;
  approver?: string | undefined;
  /** Only the records whose hash is that of these arguments. */
  arguments?: Json | undefined;
  /** Only the newest so many. */
  limit?: number | undefined;
}

const EQUAL = ["tool", "agent", "kind", "status", "approver"] as const;
/** Records of one millisecond, in the order in which they must have happened. */
const KINDS: readonly string[] = ["gap", "decision", "intent", "background", "call", "late", "prune"];

/** Oldest first, and each record once, however many chains hold it. */
export async function listRecords(
  backend: AuditBackend,
  filter: AuditFilter,
  { hashes, onWarning }: { hashes: string[] | undefined; onWarning(message: string): void },
): Promise<AuditRecord[]> {
  const { limit = Infinity } = filter;
  const found = new Map<string, AuditRecord>();
  const inOrder = (): AuditRecord[] => [...found.values()].sort(byTime);
  const narrowing = { ...filter };
  let unreadable = 0;
  for await (const line of backend.search(narrowing)) {
    const record = recordIn(line);
    if (!record) unreadable += 1;
    if (!record || found.has(record.id) || !matches(record, filter)) continue;
    if (!hashes || hashes.includes(record.argumentsHash ?? "")) found.set(record.id, record);
    if (found.size <= 2 * limit) continue;
    // Nothing older than these can be among the newest, so the rest of a long trail is not read.
    for (const { id, at } of inOrder().slice(0, -limit)) {
      found.delete(id);
      if (Date.parse(at) > (narrowing.since?.getTime() ?? 0)) narrowing.since = new Date(at);
    }
  }
  if (unreadable > 0)
    onWarning(`Lines that hold no readable record were left out: ${unreadable}. Run "outlast audit verify".`);
  return inOrder().slice(-limit);
}

function matches(record: AuditRecord, filter: AuditFilter): boolean {
  const { conversation, since, until } = filter;
  const at = Date.parse(record.at);
  return (
    matchesActor(record, filter) &&
    EQUAL.every((name) => filter[name] === undefined || filter[name] === record[name]) &&
    (conversation === undefined || conversation === record.conversation || conversation === record.root) &&
    !(since && at < since.getTime()) &&
    !(until && at >= until.getTime())
  );
}

function byTime(a: AuditRecord, b: AuditRecord): number {
  if (a.at !== b.at) return a.at < b.at ? -1 : 1;
  return KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || (a.id < b.id ? -1 : 1);
}
