import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { UnavailableError } from "outlast";
import { cacheFolder, onPath } from "../../testing/programs.ts";

const VERSION = "v1.31.0";
const PACKAGES = ["cmd/server", "cmd/tools/sql"].map((path) => `go.temporal.io/server/${path}@${VERSION}`);
const REMEDY =
  "Put temporal-server and temporal-sql-tool on PATH (https://github.com/temporalio/temporal/releases), " +
  "or install Go so that they can be built, or pass --sqlite to use the development server.";

/** Temporal's CLI runs only on SQLite, so Postgres takes the server itself, and the tool that sets up its schemas. */
export async function findTemporalPrograms(): Promise<{ server: string; sql: string }> {
  const [server, sql] = [onPath("temporal-server"), onPath("temporal-sql-tool")];
  if (server && sql) return { server, sql };
  const folder = join(cacheFolder(), `temporal-server-${VERSION}`);
  if (!existsSync(folder)) await build(folder);
  return { server: join(folder, "server"), sql: join(folder, "sql") };
}

async function build(folder: string): Promise<void> {
  const go = onPath("go");
  if (!go) throw new UnavailableError(`Temporal's server for Postgres was not found. ${REMEDY}`);
  console.error(`Building Temporal ${VERSION} into ${folder}. This happens once, and can take ten minutes.`);
  await mkdir(cacheFolder(), { recursive: true });
  const unfinished = await mkdtemp(`${folder}-`);
  try {
    const env = { ...process.env, CGO_ENABLED: "0", GOBIN: unfinished };
    await promisify(execFile)(go, ["install", "-tags", "disable_grpc_modules", ...PACKAGES], { cwd: unfinished, env });
    await rename(unfinished, folder);
  } catch (error) {
    if (existsSync(folder)) return;
    throw new UnavailableError(`Go could not build Temporal: ${String(error).trim().slice(-500)}\n${REMEDY}`);
  } finally {
    await rm(unfinished, { recursive: true, force: true });
  }
}
