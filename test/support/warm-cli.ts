import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { Env, Finished } from "./cli.ts";

/**
 * These start nothing and read no stdin, so one leaves nothing behind for the next. The process imports each config
 * file once, so a test that edits one between commands needs `start`.
 */
const ONLY_A_CLIENT = [
  ...["ask", "retry", "fork", "list", "inspect", "export", "variants", "schedules"],
  ...["requests", "approve", "deny", "settle", "resolve", "key", "encryption", "audit", "delete", "erase", "prune"],
];

let host: ChildProcess | undefined;
let queue: Promise<unknown> = Promise.resolve();

export function fitsWarm(args: string[], env: Env): boolean {
  // Without an address, a command looks for `outlast dev` in the folder that its process started in.
  if (!env.TEMPORAL_ADDRESS) return false;
  return ONLY_A_CLIENT.includes(args[0]!) && !args.some((arg) => ["-", "--follow"].includes(arg));
}

/** Runs the real command in a process that has run others, which ends with this one. */
export function runWarm(args: string[], cwd: string, env: Env): Promise<Finished> {
  const running = queue.then(async () => {
    if (!host?.connected) host = fork(new URL("cli-host.mjs", import.meta.url), { execArgv: [], env });
    const waiting = new AbortController();
    const died = once(host, "exit", waiting).then(() => Promise.reject(new Error(`outlast ${args[0]} crashed.`)));
    host.send({ args, cwd, env });
    const [finished] = await Promise.race([once(host, "message"), died]).finally(() => waiting.abort());
    return finished as Finished;
  });
  queue = running.catch(() => {});
  return running;
}
