import { ConfigError, OutlastError, UnavailableError } from "../../core/errors.ts";
import { causeOf } from "../../core/text.ts";

export const MIGRATE = 'Run "outlast audit migrate" as the owner of the database.';
export const ROLES =
  "A worker needs the role outlast_audit_writer, list and verify need outlast_audit_reader, prune needs " +
  "outlast_audit_pruner, and migrate needs the owner of the database, with CREATEROLE.";

const CHECK_URL = "Check the user, password and database in OUTLAST_AUDIT.";

/** By SQLSTATE: the errors that waiting will not mend. */
const FIXES: Record<string, string> = {
  "28000": CHECK_URL,
  "28P01": CHECK_URL,
  "3D000": CHECK_URL,
  "3F000": MIGRATE,
  "42P01": MIGRATE,
  "42883": MIGRATE,
  "42501": ROLES,
};

export function codeOf(error: unknown): string {
  return (error as { code?: string } | undefined)?.code ?? "";
}

/** Throws what Postgres said as an error of ours, which names the fix. */
export function explain(cause: unknown): never {
  if (cause instanceof OutlastError) throw cause;
  if (codeOf(cause) === "ERR_INVALID_URL" || cause instanceof URIError) {
    throw new ConfigError(
      "OUTLAST_AUDIT is not a valid postgres:// URL. Percent-encode any / # ? or % in its password.",
    );
  }
  const fix = FIXES[codeOf(cause)];
  if (fix) throw new ConfigError(`The audit database refused: ${causeOf(cause)}. ${fix}`, { cause });
  throw new UnavailableError(`The audit database is unavailable: ${causeOf(cause)}`, { cause });
}
