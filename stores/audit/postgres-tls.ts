import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import type { Pool, PoolConfig } from "pg";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { codeOf, tlsFixFor } from "./postgres-errors.ts";

/** For each of libpq's modes, whether each attempt uses TLS. */
const ATTEMPTS = new Map([
  ["disable", [false]],
  ["allow", [false, true]],
  ["prefer", [true, false]],
  ["require", [true]],
  ["verify-ca", [true]],
  ["verify-full", [true]],
]);
/** What `pg` takes for `ssl` and `sslmode` beyond those. */
const PG_MODES = new Map([
  ["true", "verify-full"],
  ["1", "verify-full"],
  ["false", "disable"],
  ["0", "disable"],
  ["no-verify", "require"],
]);
const TLS_PARAMETER = /^ssl(mode|rootcert|cert|key|password|negotiation)?=/;

/**
 * The connections that libpq would try for this URL, in its order. `pg` verifies the certificate in every mode and
 * never tries a second way, so it is given the URL without its TLS parameters.
 */
export async function connectionAttempts(url: string): Promise<PoolConfig[]> {
  const [, address = url, query = ""] = /^([^?]*)\?(.*)$/s.exec(url) ?? [];
  const others = query.split("&").filter((pair) => pair && !TLS_PARAMETER.test(pair));
  const connectionString = others.length > 0 ? `${address}?${others.join("&")}` : address;
  const given = new URLSearchParams(query);
  const setting: Setting = (name) => given.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;

  // Whoever names an authority expects a check, which `prefer` would give up without a word.
  const fallback = setting("sslrootcert") || setting("sslnegotiation") === "direct" ? "verify-full" : "prefer";
  const named = given.get("sslmode") || given.get("ssl") || setting("sslmode") || fallback;
  const mode = PG_MODES.get(named) ?? named;
  const attempts = ATTEMPTS.get(mode);
  if (!attempts)
    throw new ConfigError(`The sslmode of OUTLAST_AUDIT must be one of: ${[...ATTEMPTS.keys()].join(", ")}.`);
  const isSocket = given.get("host")?.startsWith("/") || /(@|\/\/)%2f[^@]*$/i.test(address);
  if (isSocket || mode === "disable") return [{ connectionString, ssl: false }];
  const tls = await tlsOptions(mode, setting);
  const sslnegotiation = setting("sslnegotiation") as PoolConfig["sslnegotiation"];
  return attempts.map((isEncrypted) => ({ connectionString, sslnegotiation, ssl: isEncrypted && tls }));
}

/** The first pool whose way of connecting the server accepts. Only a failure over TLS moves on to the second. */
export async function firstAccepted(pools: Pool[]): Promise<Pool> {
  const failures: unknown[] = [];
  for (const pool of pools) {
    try {
      if (pools.length > 1) (await pool.connect()).release();
      return pool;
    } catch (error) {
      if (!tlsFixFor(error)) throw error;
      // The attempt with TLS tells more, unless it only found that the server offers none, which has no code.
      if (pool.options.ssl && codeOf(error)) failures.unshift(error);
      else if (!pool.options.ssl) failures.push(error);
    }
  }
  throw failures[0];
}

type Setting = (name: string) => string | undefined;

async function tlsOptions(mode: string, setting: Setting): Promise<ConnectionOptions> {
  const isSystem = setting("sslrootcert") === "system";
  const [ca, cert, key] = await Promise.all([
    isSystem ? undefined : fileFor("sslrootcert", "root.crt", setting),
    fileFor("sslcert", "postgresql.crt", setting),
    fileFor("sslkey", "postgresql.key", setting),
  ]);
  const own = { ca, cert, key, passphrase: setting("sslpassword") };
  if (mode === "verify-full") return own;
  // Anyone can get a certificate from a public authority, so without the host's name it proves nothing.
  if (isSystem || (mode === "verify-ca" && !ca)) {
    throw new ConfigError(
      `sslmode=${mode} checks no host name, so TLS cannot rest on the public authorities. In OUTLAST_AUDIT, name your own authority's file as sslrootcert, or set sslmode=verify-full.`,
    );
  }
  // As in libpq, a root certificate is used in every mode once there is one.
  return ca ? { ...own, checkServerIdentity: () => undefined } : { ...own, rejectUnauthorized: false };
}

async function fileFor(parameter: string, usualName: string, setting: Setting): Promise<string | undefined> {
  const usual = join(homedir(), ".postgresql", usualName);
  const path = setting(parameter) ?? (existsSync(usual) ? usual : undefined);
  try {
    return path && (await readFile(path, "utf8"));
  } catch (error) {
    throw new ConfigError(`The TLS file that is the ${parameter} of OUTLAST_AUDIT cannot be read: ${causeOf(error)}`);
  }
}
