import { ConfigError, OutlastError, UnavailableError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";

export const MIGRATE = 'Run "outlast audit migrate" as the owner of the database.';
export const ROLES =
  "A worker needs the role outlast_audit_writer, list and verify need outlast_audit_reader, prune needs " +
  "outlast_audit_pruner, and migrate needs the owner of the database, with CREATEROLE.";

const CHECK_URL = "Check the user, password and database in OUTLAST_AUDIT.";

/** By SQLSTATE: the errors that waiting will not fix. */
const FIXES: Record<string, string> = {
  "28000": CHECK_URL,
  "28P01": CHECK_URL,
  "3D000": CHECK_URL,
  "3F000": MIGRATE,
  "42P01": MIGRATE,
  "42883": MIGRATE,
  "42501": ROLES,
};

/** Matched on the error's code and text, since Postgres gives a TLS refusal the same SQLSTATE as a wrong user. */
const TLS_FIXES: [RegExp, string][] = [
  [/does not support SSL/, "The server offers no TLS. Turn it on there, or set sslmode=prefer in OUTLAST_AUDIT."],
  [
    /client certificate|certificate (authentication|required)|alert (unknown ca|bad certificate)/i,
    "The server wants a TLS client certificate that it trusts. Give sslcert and sslkey in OUTLAST_AUDIT.",
  ],
  [
    /^ERR_TLS_CERT_ALTNAME/,
    "Its TLS certificate is for another host. Use that host's name in OUTLAST_AUDIT, or set sslmode=verify-ca.",
  ],
  [
    /^\w*(CERT|UNABLE_TO_VERIFY)/,
    "Its TLS certificate is not trusted. Check its dates, and name its authority's file as sslrootcert in OUTLAST_AUDIT.",
  ],
  [
    /no encryption|SSL off|(SSL|TLS)( connection)?( is)? required|connection is insecure/i,
    "The server takes no connection without TLS from this user and host. Set sslmode=require in OUTLAST_AUDIT, or check pg_hba.conf.",
  ],
  [
    /SSL (encryption|on)\b/,
    "The server takes no connection with TLS from this user and host. Check pg_hba.conf, and sslmode in OUTLAST_AUDIT.",
  ],
  [/^ERR_O?SSL_|SSL routines/, "TLS could not be set up. Check sslmode, sslcert and sslkey in OUTLAST_AUDIT."],
];

/** Undefined unless TLS, or the lack of it, is why the connection failed. */
export function tlsFixFor(error: unknown): string | undefined {
  const signs = `${codeOf(error)} ${causeOf(error)}`;
  return TLS_FIXES.find(([pattern]) => pattern.test(signs))?.[1];
}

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
  const tlsFix = tlsFixFor(cause);
  if (tlsFix)
    throw new ConfigError(`The connection to the audit database failed: ${causeOf(cause)}. ${tlsFix}`, { cause });
  const fix = FIXES[codeOf(cause)];
  if (fix) throw new ConfigError(`The audit database refused: ${causeOf(cause)}. ${fix}`, { cause });
  throw new UnavailableError(`The audit database is unavailable: ${causeOf(cause)}`, { cause });
}
