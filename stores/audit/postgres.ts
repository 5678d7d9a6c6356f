import { setTimeout as delay } from "node:timers/promises";
import type { Pool, PoolConfig } from "pg";
import { ConfigError } from "../../core/base/errors.ts";
import { loadPeer } from "../../core/base/peer.ts";
import { clip } from "../../core/base/text.ts";
import type { AuditRecord } from "../../core/wire/audit.ts";
import type { AuditBackend, Batch, Narrowing, StoredLine } from "./backend.ts";
import { recordIn } from "./chain.ts";
import { MIGRATIONS, migrate, VERSION_QUERY } from "./migrations.ts";
import { codeOf, explain, MIGRATE, ROLES } from "./postgres-errors.ts";
import { connectionAttempts, firstAccepted } from "./postgres-tls.ts";

const PAGE = 500;
const CONNECT_MS = 5000;
const CLOSE_MS = 1000;
/** A unique violation and a deadlock: another writer had the same record at the same time. */
const RACES = ["23505", "40P01"];
const COLUMNS = ["id", "conversation", "root", "actor", "tool"] as const;

type Row = Record<(typeof COLUMNS)[number], string | null> & { seq: string; at: Date; line: string };
type Query = <T>(sql: string, ...values: unknown[]) => Promise<T[]>;

/** Each writer has a chain of its own here too, so writers wait for no common lock. */
export async function postgresBackend(url: string, timeoutMs: number | undefined): Promise<AuditBackend> {
  const { default: pg } = await loadPeer(import("pg"), "pg", "OUTLAST_AUDIT with postgres://");
  const pools = (await connectionAttempts(url)).map(
    (attempt) =>
      new pg.Pool({
        ...attempt,
        max: 1,
        allowExitOnIdle: true,
        application_name: "outlast",
        connectionTimeoutMillis: CONNECT_MS,
        ...(timeoutMs && boundedBy(timeoutMs)),
      }),
  );
  // An idle connection that breaks is replaced at the next query.
  for (const pool of pools) pool.on("error", () => {});
  let accepted: Promise<Pool> | undefined;
  async function withPool<T>(work: (pool: Pool) => Promise<T>): Promise<T> {
    try {
      accepted ??= firstAccepted(pools);
      return await work(await accepted);
    } catch (error) {
      // The server may come back with other TLS settings.
      accepted = undefined;
      return explain(error);
    }
  }
  const query: Query = (sql, ...values) => withPool(async (pool) => (await pool.query(sql, values)).rows);
  const column = async (sql: string, ...values: unknown[]): Promise<string[]> =>
    (await query<object>(sql, ...values)).map((row) => Object.values(row)[0]);

  async function append({ chain, head, rows }: Batch): Promise<string[]> {
    const items = JSON.stringify(rows.map(({ record, line }) => ({ ...columnsOf(record), at: record.at, line })));
    const once = (): Promise<string[]> => column("select outlast_audit.append($1, $2, $3)", chain, head, items);
    return once().catch((error: Error) => (RACES.includes(codeOf(error.cause)) ? once() : Promise.reject(error)));
  }

  return {
    async check(use) {
      const [version] = await column(VERSION_QUERY);
      if (Number(version) < MIGRATIONS.length) throw new ConfigError(`The audit database is out of date. ${MIGRATE}`);
      if (use === "read") return;
      const [may] = await column("select has_function_privilege('outlast_audit.append(text,text,jsonb)', 'execute')");
      if (!may) throw new ConfigError(`The user in OUTLAST_AUDIT may not write records. ${ROLES}`);
    },
    append,
    newest: (count) => column("select chain from outlast_audit.chains order by chain desc limit $1", count),
    chains: () =>
      column("select chain from outlast_audit.chains union select chain from outlast_audit.records order by 1"),
    head: async (chain) => (await column("select head from outlast_audit.chains where chain = $1", chain))[0],
    lines: (chain) => linesOf(query, chain),
    search: (narrowing) => search(query, narrowing),
    async remove(chain) {
      const records = "delete from outlast_audit.records where chain = $1";
      await query(`with gone as (${records}) delete from outlast_audit.chains where chain = $1`, chain);
    },
    migrate: () => withPool(migrate),
    async close() {
      await Promise.race([Promise.all(pools.map((pool) => pool.end())), delay(CLOSE_MS, undefined, { ref: false })]);
    },
  };
}

/**
 * The server must give up too: a query that waits for a lock outlives its socket, so each retry would use up another
 * of the server's connections. The timeout is set by a statement, since a pooler may refuse it as a parameter.
 */
function boundedBy(ms: number): PoolConfig {
  return {
    query_timeout: ms,
    verify(client, done) {
      // The pool has no error listener on the client yet. The query fails too, and reports the error.
      client.on("error", () => {});
      client.query(`set statement_timeout = ${ms}`).then(() => done(), done);
    },
  };
}

async function* linesOf(query: Query, chain: string): AsyncIterable<StoredLine> {
  const sql = `select * from outlast_audit.records where chain = $1 and ($2::bigint is null or seq > $2)
    order by seq limit ${PAGE}`;
  for (let rows: Row[] | undefined; !rows || rows.length === PAGE; ) {
    rows = await query<Row>(sql, chain, rows?.at(-1)?.seq);
    for (const row of rows) yield { text: row.line, flaw: isMisfiled(row) ? "misfiled" : undefined };
  }
}

async function* search(query: Query, narrowing: Narrowing): AsyncIterable<string> {
  const { conversation, actor, tool, until = "infinity" } = narrowing;
  const sql = `select id, at, line from outlast_audit.records
    where ($1::text is null or conversation = $1 or root = $1) and ($2::text is null or actor = $2)
      and ($3::text is null or tool = $3) and at >= $4 and (at, id) < ($5, $6)
    order by at desc, id desc limit ${PAGE}`;
  const fixed = [conversation, actor, tool].map(cellOf);
  for (let rows: Row[] | undefined; !rows || rows.length === PAGE; ) {
    const last: Row | undefined = rows?.at(-1);
    rows = await query<Row>(sql, ...fixed, narrowing.since ?? "-infinity", last?.at ?? until, last?.id ?? "");
    for (const { line } of rows) yield line;
  }
}

/** A changed column would hide its record from a search. */
function isMisfiled(row: Row): boolean {
  const record = recordIn(row.line);
  if (!record) return false;
  const expected = columnsOf(record);
  return Number(row.at) !== Date.parse(record.at) || COLUMNS.some((name) => row[name] !== expected[name]);
}

function columnsOf(record: AuditRecord): Record<string, string | null> {
  return Object.fromEntries(COLUMNS.map((name) => [name, cellOf(record[name])]));
}

/** Postgres refuses a NUL in text and a long value in an index, and one such record must not block the rest. */
function cellOf(text: unknown): string | null {
  return typeof text === "string" ? clip(text, 256).replaceAll("\0", "\ufffd") : null;
}
