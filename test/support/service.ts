import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import { claimPort } from "../../testing/ports.ts";

const START_TIMEOUT_MS = 55_000;

/** The server's parent. It passes on the signals that it is sent, and kills the server if the test process dies. */
const GUARD = `
const [user, program, ...args] = process.argv.slice(1);
const server = require("node:child_process").spawn(program, args, { stdio: ["ignore", 1, 2], ...JSON.parse(user) });
process.on("message", (signal) => { server.kill(signal); process.send("sent", () => {}); });
for (const event of ["disconnect", "SIGINT", "SIGTERM"]) process.on(event, () => server.kill("SIGKILL"));
server.on("error", (error) => console.error(error.message)).on("close", () => process.exit());`;

export interface Service {
  signal(signal: "SIGSTOP" | "SIGCONT"): Promise<void>;
  kill(signal?: "SIGKILL" | "SIGQUIT"): Promise<void>;
}

/** Runs a server that cannot outlive the test process, and resolves once `ready` is true. */
export async function runService(
  command: string[],
  options: {
    cwd: string;
    env?: Record<string, string>;
    user?: { uid: number; gid: number };
    ready(output: string): boolean | Promise<boolean>;
  },
): Promise<Service> {
  const guard = spawn(process.execPath, ["-e", GUARD, "--", JSON.stringify(options.user ?? {}), ...command], {
    cwd: options.cwd,
    env: options.env ?? {},
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  let output = "";
  for (const stream of [guard.stdout, guard.stderr]) {
    stream!.on("data", (text) => {
      output = (output + text).slice(-8000);
    });
  }
  const exited = once(guard, "close");
  const service: Service = {
    async signal(signal) {
      guard.send(signal);
      await once(guard, "message");
    },
    async kill(signal = "SIGKILL") {
      if (guard.connected) guard.send(signal, () => {});
      await exited;
    },
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await options.ready(output))) {
    if (!guard.connected || Date.now() > deadline) {
      await service.kill();
      throw new Error(`${command[0]} did not start:\n${output}`);
    }
    await pause(25);
  }
  return service;
}

export function freePorts(count: number): Promise<number[]> {
  return Promise.all(Array.from({ length: count }, () => claimPort(undefined, "a test")));
}
