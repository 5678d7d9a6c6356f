import { resolve } from "node:path";
import { ConfigError } from "../../core/base/errors.ts";
import type { AuditRecord } from "../../core/wire/audit.ts";
import { schemeOf } from "../files.ts";
import { folderBackend } from "./folder.ts";
import { postgresBackend } from "./postgres.ts";

/** Where chains are kept. It knows no key, and nothing that it returns is trusted. */
export interface AuditBackend {
  /** Throws a ConfigError for what only an operator can fix, and an UnavailableError for what may pass. */
  check(use: "write" | "read"): Promise<void>;
  /** Durable once it resolves. A store that refuses duplicates returns the ids that it has, and writes nothing. */
  append(batch: Batch): Promise<string[]>;
  /** The names of the chains that began last. This is the only read that a writer's role allows. */
  newest(count: number): Promise<string[]>;
  /** Every chain of which anything is left, oldest first. */
  chains(): Promise<string[]>;
  head(chain: string): Promise<string | undefined>;
  lines(chain: string): AsyncIterable<StoredLine>;
  /** The matching lines and maybe others, roughly newest first. The caller may raise `since` to end it sooner. */
  search(narrowing: Narrowing): AsyncIterable<string>;
  remove(chain: string): Promise<void>;
  /** Returns the versions that it applied. */
  migrate(): Promise<number[]>;
  close(): Promise<void>;
}

export interface Batch {
  chain: string;
  rows: { seq: number; record: AuditRecord; line: string }[];
  /** Signed: where the chain ends after these rows. */
  head: string;
  /** For a chain's first batch: its head while it is empty. */
  emptyHead: string | undefined;
}

export interface StoredLine {
  text: string;
  /** `torn` was cut short as it was written. `misfiled` is indexed under values that it does not hold. */
  flaw?: "torn" | "misfiled" | undefined;
}

export interface Narrowing {
  conversation?: string | undefined;
  actor?: string | undefined;
  tool?: string | undefined;
  since?: Date | undefined;
  until?: Date | undefined;
}

/** `timeoutMs` bounds each query. No error quotes the setting, which may hold a password. */
export async function openBackend(setting: string, timeoutMs?: number): Promise<AuditBackend> {
  const scheme = schemeOf(setting);
  if (scheme === "postgres" || scheme === "postgresql") return postgresBackend(setting.trim(), timeoutMs);
  const fix = "Give a folder's path or postgres://user:password@host/database.";
  if (scheme || /(^|\s)(host|password|dbname)=/.test(setting)) {
    throw new ConfigError(`OUTLAST_AUDIT is a kind of address that Outlast cannot use. ${fix}`);
  }
  if (setting.startsWith("~"))
    throw new ConfigError(`OUTLAST_AUDIT starts with "~", which only a shell expands. ${fix}`);
  return folderBackend(resolve(setting));
}
