import { execFile } from "node:child_process";
import { chown, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { findProgram } from "../../testing/programs.ts";
import { freePorts, runService, type Service } from "./service.ts";

const NOBODY = 65_534;
const PASSWORD = "test-only";

export interface Postgres {
  /** The superuser's, on the database `postgres`. */
  url: string;
  /** Another user's or another database's. Every user that `addUser` makes has the same password. */
  urlOf(as: { user?: string; database?: string }): string;
  addUser(user: string, options?: string): Promise<void>;
  /** Runs SQL on a connection of its own. */
  query(sql: string, url?: string): Promise<any[]>;
  /** An immediate shutdown, which ends every connection. The data stays. */
  crash(): Promise<void>;
  /** After `crash`: the same data on the same port. */
  start(): Promise<void>;
  /** Also removes the data. */
  stop(): Promise<void>;
}

/** A real Postgres on loopback, with passwords and these `files` in its data folder. Guard the tests with `programOrSkip("postgres")`. */
export async function startPostgres(files: Record<string, string> = {}): Promise<Postgres> {
  const program = await realpath(await findProgram("postgres"));
  const folder = await mkdtemp(join(tmpdir(), "outlast-postgres-"));
  const [data, passwordFile] = [join(folder, "data"), join(folder, "password")];
  // Postgres refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  await writeFile(passwordFile, PASSWORD);
  if (user) for (const path of [folder, passwordFile]) await chown(path, user.uid, user.gid);
  const options = [
    "-U",
    "postgres",
    "--pwfile",
    passwordFile,
    "-A",
    "scram-sha-256",
    "-E",
    "UTF8",
    "--no-locale",
    "-N",
  ];
  await promisify(execFile)(join(dirname(program), "initdb"), ["-D", data, ...options], {
    cwd: folder,
    env: {},
    ...user,
  });
  for (const [name, text] of Object.entries(files)) {
    await writeFile(join(data, name), text, { mode: 0o600 });
    if (user) await chown(join(data, name), user.uid, user.gid);
  }

  const [port] = await freePorts(1);
  const command = [
    program,
    "-D",
    data,
    "-h",
    "127.0.0.1",
    "-p",
    String(port),
    "-k",
    "",
    "-F",
    "-c",
    "shared_buffers=8MB",
  ];
  const ready = (output: string) => output.includes("ready to accept connections");
  let service: Service | undefined;
  const urlOf: Postgres["urlOf"] = ({ user = "postgres", database = "postgres" }) =>
    `postgres://${user}:${PASSWORD}@127.0.0.1:${port}/${database}`;

  const postgres: Postgres = {
    url: urlOf({}),
    urlOf,
    async addUser(name, more = "") {
      await postgres.query(`create role ${name} login password '${PASSWORD}' ${more}`);
    },
    async query(sql, url = postgres.url) {
      const client = new pg.Client(url);
      await client.connect();
      const result = await client.query(sql).finally(() => client.end());
      return [result].flat().at(-1)!.rows;
    },
    async crash() {
      // SIGKILL would leave its children and its shared memory behind.
      await service?.kill("SIGQUIT");
      service = undefined;
    },
    async start() {
      service = await runService(command, { cwd: folder, ready, user });
    },
    async stop() {
      await postgres.crash();
      await rm(folder, { recursive: true, force: true });
    },
  };
  await postgres.start();
  return postgres;
}
