import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { openBackend } from "../../stores/audit/backend.ts";
import { makeCertificates } from "../deploy/tls-front.ts";
import { type Postgres, startPostgres } from "../support/postgres.ts";
import { programOrSkip } from "../support/programs.ts";

const RULES = `
hostssl all tls_only 127.0.0.1/32 scram-sha-256
hostnossl all plain_only 127.0.0.1/32 scram-sha-256
hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
host all postgres 127.0.0.1/32 scram-sha-256`;

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(!(await programOrSkip("postgres")))("the audit's sslmode", () => {
  let postgres: Postgres;
  let folder: string;

  async function serveTls(setting: "on" | "off") {
    await postgres.query(`alter system set ssl = ${setting}`);
    await postgres.query("select pg_reload_conf()");
    await vi.waitFor(async () => expect(await postgres.query("show ssl")).toEqual([{ ssl: setting }]), 30_000);
  }

  /** "ok", or the error. */
  async function connect(user: string, query: string): Promise<string> {
    try {
      const backend = await openBackend(`${postgres.urlOf({ user })}?${query.replaceAll("~", folder)}`, 5000);
      await backend.check("read").finally(backend.close);
      return "ok";
    } catch (error) {
      return String(error);
    }
  }

  beforeAll(async () => {
    const { ca, stranger, server, client } = await makeCertificates("localhost");
    postgres = await startPostgres({ "server.crt": server.cert, "server.key": server.key, ca, "pg_hba.conf": RULES });
    folder = await mkdtemp(join(tmpdir(), "outlast-tls-"));
    for (const [name, text] of Object.entries({ ca, stranger, ...client })) await writeFile(join(folder, name), text);
    const owner = await openBackend(postgres.url, undefined);
    await owner.migrate().finally(owner.close);
    for (const user of ["tls_only", "plain_only", "certified"])
      await postgres.addUser(user, "in role outlast_audit_reader");
    await postgres.query("alter system set ssl_ca_file = 'ca'");
    await serveTls("on");
    return () => Promise.all([postgres.stop(), rm(folder, { recursive: true })]);
  });

  test.each([
    ["tls_only", "", /^ok/],
    ["tls_only", "sslmode=disable", /^ConfigError.*without TLS.*sslmode=require/],
    ["tls_only", "sslmode=allow", /^ok/],
    ["tls_only", "sslmode=prefer", /^ok/],
    ["tls_only", "sslmode=require", /^ok/],
    ["tls_only", "sslmode=require&password=wrong", /Check the user, password/],
    ["tls_only", "sslmode=allow&password=wrong", /Check the user, password/],
    ["tls_only", "sslmode=require&sslrootcert=~/ca", /^ok/],
    ["tls_only", "sslmode=require&sslrootcert=~/stranger", /^ConfigError.*TLS certificate is not trusted/],
    ["tls_only", "sslmode=verify-ca&sslrootcert=~/ca", /^ok/],
    ["tls_only", "sslmode=verify-ca", /^ConfigError.*sslrootcert/],
    ["tls_only", "sslmode=verify-full", /^ConfigError.*TLS certificate is not trusted/],
    ["tls_only", "sslmode=verify-full&sslrootcert=~/ca", /^ConfigError.*TLS certificate is for another host/],
    ["tls_only", "sslmode=verify-full&sslrootcert=~/ca&host=localhost", /^ok/],
    ["postgres", "sslrootcert=~/stranger", /TLS certificate is not trusted/],
    ["postgres", "sslrootcert=~/missing", /^ConfigError.*sslrootcert.*cannot be read/],
    ["postgres", "sslmode=requird", /^ConfigError.*one of: disable, allow/],
    ["plain_only", "", /^ok/],
    ["plain_only", "sslmode=require", /^ConfigError.*no connection with TLS/],
    ["certified", "", /^ConfigError.*TLS client certificate/],
    ["certified", "sslmode=allow", /^ConfigError.*TLS client certificate/],
    ["certified", "sslcert=~/cert&sslkey=~/key", /^ok/],
  ])("for %s with %j gives %s", async (user, query, expected) => {
    vi.stubEnv("HOME", folder);
    expect(await connect(user, query)).toMatch(expected);
  });

  test("comes from PGSSLMODE, and `require` never goes on without TLS", async () => {
    await serveTls("off");
    expect(await connect("postgres", "")).toBe("ok");
    vi.stubEnv("PGSSLMODE", "require");
    expect(await connect("postgres", "")).toMatch(/^ConfigError.*offers no TLS/);
    expect(await connect("postgres", "sslmode=prefer")).toBe("ok");
  });
});
