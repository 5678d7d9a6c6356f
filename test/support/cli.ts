import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { inject } from "vitest";
import { freePorts } from "./service.ts";
import { fitsWarm, runWarm } from "./warm-cli.ts";

export const REPO = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(REPO, "dist/cli/main.js");

export type Env = Record<string, string | undefined>;
type Files = Record<string, string | Uint8Array>;

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  finished: Promise<Finished>;
  /** Waits for output on either stream that comes after the previous match. Rejects if the process ends first. */
  sees(pattern: RegExp): Promise<RegExpExecArray>;
}

export interface Project {
  folder: string;
  env: Env;
  write(files: Files): void;
  start(args: string[], env?: Env): Running;
  run(args: string[], options?: { env?: Env; stdin?: string }): Promise<Finished>;
}

const USER_SETTINGS = /^(TEMPORAL_|OUTLAST_(?!CACHE|.*_BIN)|AWS_(PROFILE|BEARER)|BEDROCK_MODEL|NO_COLOR)/;

const cleanups: (() => unknown)[] = [];

export async function cleanUpProcessesAndFolders(): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

/** A user's folder with Outlast installed, whose commands use the shared server and a task queue of their own. */
export function project(files: Files = {}, settings: Env = {}): Project {
  const folder = temporaryFolder();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(REPO, join(folder, "node_modules/outlast"));
  symlinkSync(join(REPO, "node_modules/zod"), join(folder, "node_modules/zod"));
  const env = { TEMPORAL_ADDRESS: inject("temporalAddress"), OUTLAST_TASK_QUEUE: randomUUID(), ...settings };
  const self: Project = {
    folder,
    env,
    write(more) {
      for (const [name, content] of Object.entries(more)) {
        mkdirSync(dirname(join(folder, name)), { recursive: true });
        writeFileSync(join(folder, name), content);
      }
    },
    start: (args, more) => start(process.execPath, [CLI, ...args], folder, { ...env, ...more }),
    run(args, options = {}) {
      const own = withoutUserSettings({ ...env, ...options.env });
      if (fitsWarm(args, own)) return runWarm(args, folder, own);
      const { child, finished } = self.start(args, options.env);
      child.stdin.end(options.stdin);
      return finished;
    },
  };
  self.write(files);
  return self;
}

/** A folder with no config, whose commands reach the worker of a `world`. */
export function projectOf({ settings }: { settings: { taskQueue: string; storage?: string } }): Project {
  return project({}, { OUTLAST_TASK_QUEUE: settings.taskQueue, OUTLAST_STORAGE: settings.storage });
}

/** Removed once the test file is done. */
export function temporaryFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "outlast-test-")));
  cleanups.push(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Killed once the test file is done. */
export function start(program: string, args: string[], cwd: string, env: Env = {}): Running {
  const child = spawn(program, args, { cwd, env: withoutUserSettings(env) });
  const output = { stdout: "", stderr: "" };
  let unseen = "";
  let onOutput = (): void => {};
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      output[name] += text;
      unseen += text;
      onOutput();
    });
  }
  child.stdin.on("error", () => {});
  const finished = new Promise<Finished>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ code, ...output }));
  });
  cleanups.push(() => child.kill("SIGKILL") && finished);

  const sees = (pattern: RegExp): Promise<RegExpExecArray> =>
    new Promise((resolve, reject) => {
      onOutput = () => {
        const match = pattern.exec(unseen);
        if (!match) return;
        unseen = unseen.slice(match.index + match[0].length);
        onOutput = () => {};
        resolve(match);
      };
      onOutput();
      finished.then(
        ({ stdout, stderr }) => reject(new Error(`It ended before ${pattern}:\n${stdout}\n${stderr}`)),
        reject,
      );
    });
  return { child, finished, sees };
}

function withoutUserSettings(env: Env): Env {
  const inherited = Object.entries(process.env).filter(([name]) => !USER_SETTINGS.test(name));
  return { ...Object.fromEntries(inherited), ...env };
}

export async function freePort(): Promise<number> {
  return (await freePorts(1))[0]!;
}

/** Holds whatever calls `wait` until the test calls `open`. */
export function gate() {
  let arrive!: () => void;
  let open!: () => void;
  const reached = new Promise<void>((resolve) => {
    arrive = resolve;
  });
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { reached, open, wait: () => Promise.resolve(arrive()).then(() => opened) };
}
