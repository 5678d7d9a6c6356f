import type { Pool } from "pg";
import { ConfigError } from "../../core/base/errors.ts";

/** The first is version 1. Never change a released migration, and leave older workers able to write after a new one. */
export const MIGRATIONS = [
  `
create table outlast_audit.chains (chain text collate "C" primary key, seq bigint not null, head text not null);

create table outlast_audit.records (
  chain text collate "C" not null,
  seq bigint not null,
  id text collate "C" not null unique,
  at timestamptz(3) not null,
  conversation text,
  root text,
  actor text,
  tool text,
  line text not null,
  primary key (chain, seq)
);
create index on outlast_audit.records (at, id);
create index on outlast_audit.records (conversation);
create index on outlast_audit.records (root) where root is not null;
create index on outlast_audit.records (actor, at);

-- A writer's only way in: it adds rows at a chain's end, and moves that chain's head forward with them.
create function outlast_audit.append(name text, new_head text, batch jsonb) returns setof text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  ended bigint;
begin
  return query select id from outlast_audit.records
    where id = any (array(select item ->> 'id' from jsonb_array_elements(batch) item));
  if found or jsonb_array_length(batch) = 0 then return; end if;
  if current_setting('synchronous_commit') = 'off' then perform set_config('synchronous_commit', 'on', true); end if;
  insert into outlast_audit.chains as old values (name, jsonb_array_length(batch), new_head)
    on conflict (chain) do update set seq = old.seq + excluded.seq, head = excluded.head
    returning seq - jsonb_array_length(batch) into ended;
  insert into outlast_audit.records
    select name, ended + place, item ->> 'id', (item ->> 'at')::timestamptz, item ->> 'conversation', item ->> 'root',
      item ->> 'actor', item ->> 'tool', item ->> 'line'
    from jsonb_array_elements(batch) with ordinality items (item, place);
end $$;

do $$
declare
  name text;
begin
  foreach name in array array['outlast_audit_writer', 'outlast_audit_reader', 'outlast_audit_pruner'] loop
    if to_regrole(name) is null then execute format('create role %I nologin', name); end if;
  end loop;
end $$;

revoke all on function outlast_audit.append from public;
grant usage on schema outlast_audit to outlast_audit_writer, outlast_audit_reader, outlast_audit_pruner;
grant select on outlast_audit.migrations to outlast_audit_writer;
grant select (chain) on outlast_audit.chains to outlast_audit_writer;
grant execute on function outlast_audit.append to outlast_audit_writer, outlast_audit_pruner;
grant select on all tables in schema outlast_audit to outlast_audit_reader, outlast_audit_pruner;
grant delete on outlast_audit.records, outlast_audit.chains to outlast_audit_pruner;
`,
];

const PREPARE = `
begin;
select pg_advisory_xact_lock(hashtext('outlast_audit'));
create schema if not exists outlast_audit;
create table if not exists outlast_audit.migrations (version int primary key, at timestamptz not null default now());`;

export const VERSION_QUERY = "select coalesce(max(version), 0) as version from outlast_audit.migrations";

/** Applies what is missing, all or nothing. Several may run at once. */
export async function migrate(pool: Pool): Promise<number[]> {
  const client = await pool.connect();
  // The query that is under way fails too, and reports it.
  client.on("error", () => {});
  try {
    const encoding = (await client.query("show server_encoding")).rows[0].server_encoding;
    if (encoding !== "UTF8") throw new ConfigError(`The audit database's encoding is ${encoding}. Use one with UTF8.`);
    await client.query(PREPARE);
    const { version } = (await client.query(VERSION_QUERY)).rows[0];
    const applied: number[] = [];
    for (const [index, sql] of MIGRATIONS.entries()) {
      if (index < version) continue;
      await client.query(sql);
      await client.query("insert into outlast_audit.migrations values ($1)", [index + 1]);
      applied.push(index + 1);
    }
    await client.query("commit");
    return applied;
  } finally {
    // Closing the connection rolls back whatever is unfinished.
    client.release(true);
  }
}
