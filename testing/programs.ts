import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { accessSync, constants, statSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readdir, rename, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { ConfigError, UnavailableError } from "../core/base/errors.ts";
import { causeOf } from "../core/base/text.ts";

/** One with no `conda` package is never installed from here, since Debian's installer needs root. */
type Source = { home: string } & ({ conda: string } | { conda?: never; debian: string });

const PROGRAMS = {
  temporal: { conda: "temporalio-cli", home: "https://docs.temporal.io/cli" },
  "valkey-server": { conda: "valkey-server", home: "https://valkey.io" },
  weed: { conda: "seaweedfs", home: "https://github.com/seaweedfs/seaweedfs" },
  bwrap: { conda: "bubblewrap", home: "https://github.com/containers/bubblewrap" },
  "docker-compose": { conda: "docker-compose", home: "https://docs.docker.com/compose" },
  postgres: { conda: "postgresql", home: "https://www.postgresql.org/download" },
  chromium: { debian: "chromium", home: "https://www.chromium.org" },
  prometheus: { debian: "prometheus", home: "https://prometheus.io/download" },
  promtool: { debian: "prometheus", home: "https://prometheus.io/download" },
} satisfies Record<string, Source>;
const EXTENSION = process.platform === "win32" ? ".exe" : "";
const INSTALL_TIMEOUT_MS = 15 * 60_000;

export type Program = keyof typeof PROGRAMS;
export const PROGRAM_NAMES = Object.keys(PROGRAMS) as Program[];

/**
 * The path of a program: from its setting (`OUTLAST_TEMPORAL_BIN` and so on), else on PATH, else in Outlast's cache.
 * One that is in none of these is installed into the cache, unless `install` is false.
 */
export async function findProgram(name: Program, { install = true }: { install?: boolean } = {}): Promise<string> {
  const found = fromSetting(name) ?? onPath(name) ?? inCache(name);
  if (found) return found;

  const source: Source = PROGRAMS[name];
  const { conda } = source;
  const micromamba = onPath("micromamba");
  const installers = [
    ...(micromamba && conda ? [(folder: string) => installFromConda(conda, micromamba, folder)] : []),
    ...(name === "temporal" ? [downloadTemporal] : []),
  ];
  let failures = "";
  for (const installer of install ? installers : []) {
    try {
      return await installInCache(name, installer);
    } catch (error) {
      failures += ` Installing it failed: ${causeOf(error, 300)}`;
    }
  }
  const packaged = "debian" in source ? `Debian's "${source.debian}"` : `conda-forge's "${conda}"`;
  throw new UnavailableError(
    `The program "${name}" was not found.${failures}\nInstall it (${source.home}, or ${packaged}), ` +
      `then put it on PATH or set ${settingOf(name)} to its path.`,
  );
}

function settingOf(name: Program): string {
  return `OUTLAST_${name.toUpperCase().replaceAll("-", "_")}_BIN`;
}

function fromSetting(name: Program): string | undefined {
  const path = process.env[settingOf(name)];
  if (!path) return undefined;
  if (isExecutable(path)) return resolve(path);
  throw new ConfigError(`${settingOf(name)} is "${path}", which is not an executable file. Correct it or unset it.`);
}

export function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name + EXTENSION)).find(isExecutable);
}

function inCache(name: Program): string | undefined {
  return inPrefix(join(cacheFolder(name), name), name);
}

function inPrefix(prefix: string, name: Program): string | undefined {
  return ["bin", "Library/bin"].map((bin) => join(prefix, bin, name + EXTENSION)).find(isExecutable);
}

export function cacheFolder(name?: Program): string {
  const { OUTLAST_CACHE, XDG_CACHE_HOME } = process.env;
  // Postgres refuses to run as root, and no other user can reach root's home.
  const shared = name === "postgres" && process.getuid?.() === 0 && "/var/cache";
  return resolve(OUTLAST_CACHE || join(shared || XDG_CACHE_HOME || join(homedir(), ".cache"), "outlast"));
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Each process installs into a folder of its own and publishes it by a link, so nobody sees half an install. */
async function installInCache(name: Program, installer: (folder: string) => Promise<void>): Promise<string> {
  const cache = cacheFolder(name);
  await mkdir(cache, { recursive: true });
  const folder = await mkdtemp(join(cache, `${name}-`));
  const prefix = join(folder, "prefix");
  let published = false;
  try {
    await installer(prefix);
    if (!inPrefix(prefix, name)) throw new Error(`the package holds no "${name}".`);
    if (!inCache(name)) {
      // A temporary folder is closed to other users, and the program may be run as one.
      await chmod(folder, 0o755);
      const link = join(folder, randomUUID());
      await symlink(prefix, link, "junction");
      await rename(link, join(cache, name));
      published = true;
    }
    return inCache(name) as string;
  } finally {
    if (!published) await rm(folder, { recursive: true, force: true });
  }
}

export async function installFromConda(name: string, micromamba: string, prefix: string): Promise<void> {
  console.error(`Installing ${name} from conda-forge into ${prefix}. This happens once.`);
  const args = ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", name];
  await promisify(execFile)(micromamba, args, { timeout: INSTALL_TIMEOUT_MS }).catch((error) => {
    throw new Error(`micromamba: ${error.stderr || error.message}`);
  });
}

/** Temporal's SDK offers its downloader only as a step of starting a server, so this starts one and stops it. */
async function downloadTemporal(prefix: string): Promise<void> {
  console.error(`Downloading temporal into ${prefix}. This happens once.`);
  const { TestWorkflowEnvironment } = await import("@temporalio/testing");
  const bin = join(prefix, "bin");
  await mkdir(bin, { recursive: true });
  const environment = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: "cached-download", downloadDir: bin }, startupTimeout: "60s" },
  });
  await environment.teardown();
  const [downloaded] = await readdir(bin);
  if (downloaded) await rename(join(bin, downloaded), join(bin, `temporal${EXTENSION}`));
}
