import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { UnavailableError } from "../core/base/errors.ts";
import { clip } from "../core/base/text.ts";

const START_TIMEOUT_MS = 90_000;
/** The reason for a panic comes before its stack, which is long. */
const KEPT_OUTPUT = 64_000;

/**
 * Stands between us and the server. Its stdin closes when we die, however we die, and it then kills the server and
 * removes the scratch folder. A byte on stdin kills the server and keeps the folder.
 */
const GUARD = `
const [scratch, program, ...args] = process.argv.slice(1);
const server = require("node:child_process").spawn(program, args, { stdio: ["ignore", 1, 2] });
let orphaned = false;
process.stdin.on("data", () => server.kill("SIGKILL"));
process.stdin.on("close", () => { orphaned = true; server.kill("SIGKILL"); });
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => server.kill("SIGKILL"));
server.on("error", (error) => console.error(error.message));
server.on("close", () => {
  if (orphaned && scratch) require("node:fs").rmSync(scratch, { recursive: true, force: true });
  process.exit();
});`;

export interface ServerProcess {
  /** Resolves, with the last of the server's output, once it is gone. */
  readonly exited: Promise<string>;
  kill(): Promise<void>;
  /** Lets this process end while the server runs, which ends the server. */
  unref(): void;
}

/** Runs `temporal` so that it cannot outlive this process, and resolves once it says that it is serving. */
export async function runServer(program: string, args: string[], scratch = ""): Promise<ServerProcess> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^(TEMPORAL_|NODE_OPTIONS)/.test(key)));
  // Detached, so that Ctrl-C in a terminal leaves the server up while workers drain.
  const guard = spawn(process.execPath, ["-e", GUARD, "--", scratch, program, ...args], {
    detached: true,
    windowsHide: true,
    // Collecting garbage less often spares a laptop's cores, for some more memory.
    env: { GOGC: "300", ...env, TEMPORAL_VERSION_CHECK_DISABLED: "1" },
  });
  guard.stdin.on("error", () => {});

  let output = "";
  const serving = new Promise<true>((resolve) => {
    for (const stream of [guard.stdout, guard.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        output = (output + text).slice(-KEPT_OUTPUT);
        if (/Server:\s+\S+:\d+/.test(output)) resolve(true);
      });
    }
  });
  const exited = new Promise<string>((resolve) => {
    guard.on("error", (error) => resolve(error.message)).on("close", () => resolve(exitMessage(output)));
  });
  const kill = async (): Promise<void> => {
    guard.stdin.write("k");
    await exited;
  };

  const timer = setTimeout(() => {
    output += `\nError: it was not ready after ${START_TIMEOUT_MS / 1000} s.`;
    void kill();
  }, START_TIMEOUT_MS);
  const outcome = await Promise.race([serving, exited]);
  clearTimeout(timer);
  if (outcome !== true) throw new UnavailableError(`The Temporal server (${program}) did not start: ${outcome}`);
  const handles = [guard, guard.stdin as Socket, guard.stdout as Socket, guard.stderr as Socket];
  const unref = (): void => {
    for (const handle of handles) handle.unref();
  };
  return { exited, kill, unref };
}

function exitMessage(output: string): string {
  const lines = output.split("\n").filter((line) => line.trim());
  const last = lines.findLastIndex((line) => /^(Error|panic|fatal)/.test(line));
  const words = clip(lines.at(last) ?? "it printed nothing.", 500);
  // Temporal logs an error that it cannot go on from, goes on, and panics over something else.
  const logged = words.startsWith("panic") && / level=ERROR (.*)/.exec(lines[last - 1] ?? "")?.[1];
  return logged ? `${words}, after ${clip(logged, 500)}` : words;
}
