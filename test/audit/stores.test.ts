import { appendFile, cp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import pg from "pg";
import { afterEach, beforeAll, describe, expect, vi } from "vitest";
import { newKey } from "../../encryption/keys.ts";
import { openBackend } from "../../stores/audit/backend.ts";
import { test } from "../support/harness.ts";
import { type Postgres, startPostgres } from "../support/postgres.ts";
import { programOrSkip } from "../support/programs.ts";
import { fact, facts, keys, SCOPE, trailOn, writerOn } from "./support.ts";

const ids = (records: { id: string }[]) => records.map(({ id }) => id).sort();
const chainsIn = async (folder: string) =>
  (await readdir(folder)).flatMap((name) => /.*(?=\.jsonl$)/.exec(name) ?? []).sort();
const on = (day: number, time = "12:00") => vi.setSystemTime(`2026-03-0${day}T${time}Z`);

afterEach(() => vi.useRealTimers());

describe("a folder", () => {
  test("fails verify for each way of editing, removing or reordering records", async ({ folder, defer }) => {
    const [kept, copy] = [join(folder, "kept"), join(folder, "copy")];
    for (const day of [1, 2]) {
      on(day);
      await (await writerOn(kept, defer)).write(facts(4));
    }
    const [first, second] = (await chainsIn(kept)) as [string, string];
    const file = (ending: string, chain = first) => join(copy, `${chain}.${ending}`);
    const lines = (change: (all: string[]) => string[]) => async () => {
      const changed = change((await readFile(file("jsonl"), "utf8")).trimEnd().split("\n"));
      await writeFile(file("jsonl"), changed.map((line) => `${line}\n`).join(""));
    };
    const foreign = (await readFile(join(kept, `${second}.jsonl`), "utf8")).split("\n");
    const changes: [RegExp, () => Promise<unknown>][] = [
      [/^line 2 was changed/, lines((all) => all.with(1, all[1]!.replace('"ok"', '"denied"')))],
      [/^line 2 was changed/, lines((all) => all.with(1, all[1]!.replace("{", '{"seq":9,')))],
      [/^line 5 is not signed/, lines((all) => [...all, JSON.stringify({ record: fact() })])],
      [/^line 1 holds record 2 where 1/, lines((all) => all.slice(1))],
      [/^line 2 holds record 3 where 2/, lines((all) => all.toSpliced(1, 1))],
      [/^line 2 holds record 3 where 2/, lines(([a, b, c, d]) => [a!, c!, b!, d!])],
      [/^line 5 holds record 4 where 5/, lines((all) => [...all, all[3]!])],
      [/^line 2 belongs to another chain/, lines((all) => all.with(1, foreign[1]!))],
      [/^it ends at record 3, and its head says 4/, lines((all) => all.slice(0, -1))],
      [/^it ends at record 3/, async () => writeFile(file("jsonl"), (await readFile(file("jsonl"))).subarray(0, -9))],
      [/^it ends at record 0/, () => rm(file("jsonl", second))],
      [/^its head is missing/, () => rm(file("head"))],
      [/^its head belongs to another chain/, () => cp(file("head", second), file("head"))],
      [/^it is missing, and 2026-03-02/, () => Promise.all([rm(file("jsonl")), rm(file("head"))])],
    ];
    const trail = await trailOn(copy, defer);
    for (const [problem, change] of changes) {
      await cp(kept, copy, { recursive: true });
      expect(await trail.verify()).toMatchObject({ ok: true, chains: 2, records: 8 });
      await change();
      expect((await trail.problems())[0]).toMatch(problem);
    }
  });

  test("needs a checkpoint to notice an older copy of itself, or its newest chain gone", async ({ folder, defer }) => {
    const [audit, older] = [join(folder, "audit"), join(folder, "older")];
    const [writer, trail] = [await writerOn(audit, defer), await trailOn(audit, defer)];
    await writer.write(facts(2));
    await cp(audit, older, { recursive: true });
    await writer.write(facts(2));
    await (await writerOn(audit, defer)).write(facts(1));
    const { checkpoint: against } = await trail.verify();
    await writer.write(facts(1));
    const restored = await trailOn(older, defer);

    expect(await trail.verify({ against })).toMatchObject({ ok: true, records: 6 });
    expect(await restored.problems()).toEqual([]);
    expect((await restored.verify({ against })).problems.map(({ problem }) => problem)).toEqual([
      "it ends at record 2, and the checkpoint says 4: its end was removed",
      "it is missing, and the checkpoint names it",
    ]);
  });

  test("shows once what a killed writer left in two chains, and passes its torn line", async ({ folder, defer }) => {
    const [killed, trail, written] = [await writerOn(folder, defer), await trailOn(folder, defer), facts(3)];
    await killed.write(written.slice(0, 1));
    const [chain] = await chainsIn(folder);
    const head = await readFile(join(folder, `${chain}.head`));
    await killed.write(written.slice(1, 2));
    await writeFile(join(folder, `${chain}.head`), head);
    await appendFile(join(folder, `${chain}.jsonl`), '{"version":1,"chain":"20');
    await (await writerOn(folder, defer)).write(written);

    expect(ids(await trail.list())).toEqual(ids(written));
    expect(await trail.verify()).toMatchObject({ ok: true, records: 5, torn: [chain] });
  });

  test("is pruned by whole days, on record, and never past a problem unless forced", async ({ folder, defer }) => {
    const [writer, trail] = [await writerOn(folder, defer), await trailOn(folder, defer)];
    for (const day of [1, 2, 3, 4]) {
      on(day, "23:59");
      await writer.write(facts(2));
    }
    const { checkpoint: against } = await trail.verify();
    const chains = await chainsIn(folder);
    on(5);
    const options = { olderThan: "2d", by: "ops" } as const;
    const pruned = { before: "2026-03-03", chains: 2, records: 4, problems: 0 };

    expect(await trail.prune({ ...options, dryRun: true })).toEqual(pruned);
    const all = await trail.list();
    expect(all).toHaveLength(8);
    for (const limit of [1, 3]) expect(await trail.list({ limit })).toEqual(all.slice(-limit));
    expect(await trail.prune(options)).toEqual(pruned);
    expect(await trail.verify({ against })).toMatchObject({ ok: true, records: 5, prunedBefore: "2026-03-03" });
    expect(await trail.list({ kind: "prune" })).toMatchObject([{ actor: "ops", pruned }]);

    on(6);
    for (const ending of ["jsonl", "head"]) await rm(join(folder, `${chains[2]}.${ending}`));
    await expect(trail.prune(options)).rejects.toThrow(/Nothing was removed.*it is missing/);
    expect(await trail.prune({ ...options, force: true })).toMatchObject({ chains: 0, problems: 1 });
    on(9);
    expect(await trail.prune(options)).toMatchObject({ chains: 3 });
    expect(await trail.verify({ against })).toMatchObject({ ok: true, records: 1 });
    await expect(trail.prune({ ...options, olderThan: "30m" })).rejects.toThrow(/at least "1d"/);
  });

  test("matches arguments and verifies across a key rotation, and names a missing key", async ({ folder, defer }) => {
    const rotated = `${newKey("k2")},${keys}`;
    await (await writerOn(folder, defer)).write([fact({ input: { a: 1, b: 2 } }), fact()]);
    await (await writerOn(folder, defer, { keys: rotated })).write([fact({ input: { a: 1, b: 2 } })]);
    const trail = await trailOn(folder, defer, { keys: rotated });
    const found = await trail.list({ arguments: { b: 2, a: 1 } });

    expect(found.map(({ argumentsHash }) => argumentsHash!.slice(0, 3)).sort()).toEqual(["k1:", "k2:"]);
    expect(await trail.list({ arguments: { a: 1, b: 3 } })).toEqual([]);
    expect(await trail.problems()).toEqual([]);
    expect((await (await trailOn(folder, defer)).problems())[0]).toMatch(/key "k2", which OUTLAST_KEYS does not/);
    const impostor = await trailOn(folder, defer, { keys: newKey("k1") });
    expect((await impostor.verify()).ok).toBe(false);
    expect(await impostor.list({ arguments: { a: 1, b: 2 } })).toEqual([]);
  });

  test("keeps raw arguments only by choice, and a masked field nowhere", async ({ folder, defer }) => {
    const input = { id: 7, CardNumber: "SECRET", to: [{ "card-number": "SECRET" }], as: '{"card_number":"SECRET"}' };
    await (await writerOn(folder, defer)).write([fact({ input })]);
    const { write } = await writerOn(folder, defer, { arguments: ["refund"], mask: ["card_number"] });
    await write([
      fact({ input }),
      fact({ input, tool: "other" }),
      fact({ input: { crd: "SECRET" }, status: "invalid" }),
    ]);
    const records = await (await trailOn(folder, defer)).list();

    expect(records.flatMap((record) => record.arguments ?? [])).toEqual([
      { id: 7, CardNumber: "[masked]", to: [{ "card-number": "[masked]" }], as: "[masked]" },
    ]);
    expect(JSON.stringify(records)).not.toContain("SECRET");
  });

  test("refuses a bad setting at once, and never quotes a password", async ({ folder, defer }) => {
    await writeFile(join(folder, "file"), "");
    await expect(writerOn(folder, defer, { keys: undefined })).rejects.toThrow(/needs OUTLAST_KEYS.*openssl rand/);
    await expect(writerOn(join(folder, "file"), defer)).rejects.toThrow(/not a folder that this user can write/);
    await expect((await trailOn(join(folder, "typo"), defer)).verify()).rejects.toThrow(/can read: ENOENT/);
    for (const location of [
      "mysql://u:SECRET@127.0.0.1/d",
      "host=127.0.0.1 password=SECRET",
      "postgres://u:SECRET/#@[/d",
    ]) {
      await expect(writerOn(location, defer)).rejects.toThrow(/^OUTLAST_AUDIT is (?!.*SECRET)/);
    }
  });
});

describe.skipIf(!(await programOrSkip("postgres")))("Postgres", () => {
  let postgres: Postgres;
  const as = (user: string) => postgres.urlOf({ user });
  beforeAll(async () => {
    postgres = await startPostgres();
    await postgres.addUser("keeper", "createrole");
    await postgres.query("alter database postgres owner to keeper");
    return postgres.stop;
  });
  const inPostgres = test.extend<{ migrated: true }>({
    migrated: [
      async ({ defer }, use) => {
        await (await trailOn(as("keeper"), defer)).migrate();
        await postgres.query("truncate outlast_audit.records, outlast_audit.chains");
        for (const role of ["writer", "reader", "pruner"]) {
          const isNew = (await postgres.query(`select 1 from pg_roles where rolname = '${role}'`)).length === 0;
          if (isNew) await postgres.addUser(role, `in role outlast_audit_${role}`);
        }
        await use(true);
      },
      { auto: true },
    ],
  });

  inPostgres("is migrated once, and gives each role only its own rights", async ({ defer }) => {
    await postgres.query("drop schema outlast_audit cascade");
    await expect(writerOn(as("writer"), defer)).rejects.toThrow(/Run "outlast audit migrate"/);
    const keepers = await Promise.all([1, 2].map(() => trailOn(as("keeper"), defer)));
    expect((await Promise.all(keepers.map(({ migrate }) => migrate()))).flat()).toEqual([1]);
    await (await writerOn(as("writer"), defer)).write(facts(1));

    const changes = ["update T set seq = 9", "truncate T", "insert into T (chain) values ('x')", "drop table T"];
    const refused = { writer: ["select * from T", "delete from T"], reader: ["delete from T"], pruner: [] };
    for (const [user, own] of Object.entries(refused)) {
      for (const sql of [...changes, ...own]) {
        const both = ["records", "chains"].map((table) => sql.replace("T", `outlast_audit.${table}`));
        for (const each of both) await expect(postgres.query(each, as(user))).rejects.toMatchObject({ code: "42501" });
      }
    }
    await expect(writerOn(as("reader"), defer)).rejects.toThrow(/may not write.*outlast_audit_writer/);
    await expect((await trailOn(as("writer"), defer)).list()).rejects.toThrow(/outlast_audit_reader/);
    const wrong = as("writer").replace("test-only", "SECRET");
    await expect(writerOn(wrong, defer)).rejects.toThrow(/^(?!.*SECRET).*Check the user, password/);
  });

  inPostgres("holds each record once when twelve writers race with the same ones", async ({ defer }) => {
    const writers = await Promise.all(Array.from({ length: 12 }, () => writerOn(as("writer"), defer)));
    const [shared, own] = [[facts(5), facts(5), facts(5)], writers.map(() => facts(50))];
    const writeAll = async ({ write }: (typeof writers)[0], index: number) => {
      for (const batch of shared) await write([...batch, own[index]!.pop()!]);
      await Promise.all(own[index]!.map((each) => write([each])));
    };
    const expected = ids([shared, own].flat(2));
    await Promise.all(writers.map(writeAll));
    await writers[0]!.write(facts(500).map((each) => ({ ...each, tool: "bulk" })));
    const trail = await trailOn(as("reader"), defer);

    expect(ids(await trail.list({ tool: "refund" }))).toEqual(expected);
    expect(await trail.list({ limit: 200 })).toEqual((await trail.list()).slice(-200));
    expect(await trail.verify()).toMatchObject({ ok: true, chains: 12, records: expected.length + 500 });
  });

  inPostgres("takes any text, filters, and notices what its owner changes", async ({ defer }) => {
    const odd = `\0\ud800'); --${"長".repeat(3000)}`;
    on(1);
    const { write } = await writerOn(as("writer"), defer, { arguments: true });
    await write([fact({ tool: odd, input: { [odd]: odd } })], { ...SCOPE, actor: odd });
    on(2);
    await write(facts(3), { ...SCOPE, conversation: "agent/sub-1", root: "agent/c1" } as typeof SCOPE);
    on(3);
    await write(facts(1), { ...SCOPE, conversation: "agent/c2" });
    const trail = await trailOn(as("reader"), defer);
    const noon = new Date("2026-03-02T12:00Z");

    expect(await trail.list({ tool: odd, actor: odd })).toMatchObject([{ arguments: { [odd]: odd } }]);
    const filters = [{ conversation: "agent/c1" }, { conversation: "agent/sub-1" }, { since: noon }, { until: noon }];
    expect(await Promise.all(filters.map(async (each) => (await trail.list(each)).length))).toEqual([4, 3, 4, 1]);
    expect(await trail.list({ limit: 1 })).toMatchObject([{ conversation: "agent/c2" }]);

    await postgres.query("create table r as table outlast_audit.records; create table c as table outlast_audit.chains");
    const restore = "truncate records, chains; insert into records table r; insert into chains table c";
    const sql = (text: string) => postgres.query(`set search_path = outlast_audit, public; ${text}`);
    const second = "chain like '2026-03-02%'";
    for (const [problem, change] of [
      [/^line 2 was changed/, `update records set line = replace(line, '"ok"', '"error"') where seq = 2`],
      [/^line 2 has a column that differs/, "update records set actor = 'u2' where seq = 2"],
      [/^line 2 holds record 3/, "delete from records where seq = 2"],
      [/^line 2 holds record 3/, "update records set seq = 4 where seq = 2"],
      [/its end was removed/, "delete from records where seq = 3; update chains set seq = 2 where seq = 3"],
      [/^it is missing/, `delete from records where ${second}; delete from chains where ${second}`],
    ] as const) {
      await sql(change);
      expect((await trail.problems())[0]).toMatch(problem);
      await sql(restore);
    }

    on(4);
    const options = { olderThan: "1d", by: "ops" } as const;
    await expect(trail.prune(options)).rejects.toThrow(/outlast_audit_pruner/);
    expect(await (await trailOn(as("pruner"), defer)).prune(options)).toMatchObject({ chains: 2, records: 4 });
    expect(await trail.verify()).toMatchObject({ ok: true, records: 2 });
  });

  inPostgres("keeps no connection of a writer that gave up waiting for a lock", async ({ defer }) => {
    const [holder, backend] = [new pg.Client(postgres.url), await openBackend(as("writer"), 300)];
    defer(backend.close);
    await holder.connect();
    defer(() => holder.end());
    await holder.query("begin; lock table outlast_audit.chains");

    await expect(backend.newest(1)).rejects.toThrow(/is unavailable/);
    await expect.poll(() => postgres.query("select pid from pg_locks where not granted")).toEqual([]);
  });

  inPostgres("is only a warning while it is down, and is written again once it is back", async ({ defer }) => {
    const [early, written] = [await writerOn(as("writer"), defer), facts(3)];
    await early.write(written.slice(0, 1));
    await postgres.crash();
    const late = await writerOn(as("writer"), defer);
    for (const { write } of [early, late]) await expect(write(written)).rejects.toThrow(/could not be written/);
    await postgres.start();
    for (const { write } of [early, late]) await write(written);

    for (const { warnings } of [early, late]) expect(warnings).toEqual([expect.stringMatching(/no once call runs/)]);
    expect(await (await trailOn(as("reader"), defer)).verify()).toMatchObject({ ok: true, records: 3 });
  });
});
