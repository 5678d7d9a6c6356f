import { type ChildProcess, type ChildProcessWithoutNullStreams, fork, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";

export type Child = ChildProcessWithoutNullStreams;

export const inRepo = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const JITI = inRepo("node_modules/jiti/lib/jiti-cli.mjs");
export const CLI = inRepo("dist/cli/main.js");
/** The real command, as a user runs it. */
export const OUTLAST_WORKER = [CLI, "worker", "--config", inRepo("bench/outlast.config.ts")];

const children = new Set<ChildProcess>();

process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
});

export function startModel(): ChildProcess {
  return owned(fork(JITI, [inRepo("bench/model.ts")], { execArgv: [] }));
}

/** One that fails by itself ends the whole run, with what it wrote to stderr. */
export function startNode(args: string[], env: Record<string, string>, node = process.execPath): Child {
  const child = spawn(node, args, { env: { ...process.env, NODE_NO_WARNINGS: "1", ...env } });
  let log = "";
  child.stdout.resume();
  child.stderr.on("data", (text) => {
    log += text;
  });
  child.on("close", (code) => {
    if (code !== 0 && !child.killed) throw new Error(`${args.join(" ")} failed:\n${log}`);
  });
  return owned(child);
}

export function printed(stream: Readable, pattern: RegExp): Promise<RegExpExecArray> {
  return new Promise((resolve) => {
    const look = (output: Buffer): void => {
      const match = pattern.exec(output.toString());
      if (!match) return;
      stream.off("data", look);
      resolve(match);
    };
    stream.on("data", look);
  });
}

export function whenReady(worker: Child): Promise<unknown> {
  return printed(worker.stderr, /is ready/);
}

export async function stop(child: ChildProcess, signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
  if (!children.has(child)) return;
  child.kill(signal);
  await once(child, "exit");
}

function owned<Process extends ChildProcess>(child: Process): Process {
  children.add(child);
  return child.once("exit", () => children.delete(child));
}
