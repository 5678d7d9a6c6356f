import { randomBytes } from "node:crypto";
import { AUDIT_VERSION, type AuditRecord } from "../../core/wire/audit.ts";

/** One line of a chain, before it is signed. */
export interface Link {
  version: number;
  chain: string;
  seq: number;
  /** The `mac` of the line before. Empty in the first. */
  prev: string;
  /** In the first line: chains that had begun before, so that none of them can vanish unnoticed. */
  follows?: string[] | undefined;
  record: AuditRecord;
}

/** Where a chain ends. Only the newest is kept, so that it cannot be wound back to suit a shortened chain. */
export interface Head {
  version: number;
  chain: string;
  seq: number;
  /** The `mac` of line `seq`. */
  last: string;
}

export const CHAIN_NAME = /^\d{4}-\d\d-\d\dT\d{9}Z-[0-9a-f]{12}$/;

export function newChainName(): string {
  return `${new Date().toISOString().replace(/[:.]/g, "")}-${randomBytes(6).toString("hex")}`;
}

/** A chain is written on one UTC day only, so that retention removes whole chains and rewrites none. */
export function dayOf(chainOrTime: string | Date): string {
  return (typeof chainOrTime === "string" ? chainOrTime : chainOrTime.toISOString()).slice(0, 10);
}

/** A line's record, with no check of its signature. Undefined if it has none in a format that this release knows. */
export function recordIn(line: string): AuditRecord | undefined {
  try {
    const { version, record } = JSON.parse(line) as Link;
    if (version !== AUDIT_VERSION) return undefined;
    return [record.id, record.kind, record.at].every((field) => typeof field === "string") ? record : undefined;
  } catch {
    return undefined;
  }
}
