import { type ChildProcess, execFileSync, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { findProgram } from "../testing/programs.ts";

const inRepo = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));
const children = new Set<ChildProcess>();

process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
});

export function startModel(): ChildProcess {
  return owned(fork(inRepo("node_modules/jiti/lib/jiti-cli.mjs"), [inRepo("bench/model.ts")], { execArgv: [] }));
}

/** The real command, as a user runs it. */
export function startWorker(env: Record<string, string>): ChildProcess {
  const command = [inRepo("dist/cli/main.js"), "worker", "--config", inRepo("bench/outlast.config.ts")];
  const worker = spawn(process.execPath, command, { env: { ...process.env, ...env } });
  let log = "";
  worker.stderr.on("data", (text) => {
    log += text;
  });
  return owned(worker.on("exit", (code) => code && console.error(log)));
}

export async function startValkey(): Promise<{ url: string; child: ChildProcess }> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  const child = owned(
    spawn(await findProgram("valkey-server"), ["--bind", "127.0.0.1", "--port", `${port}`, "--save", ""]),
  );
  await printed(child, "Ready to accept");
  return { url: `redis://127.0.0.1:${port}`, child };
}

export function printed(child: ChildProcess, text: string): Promise<void> {
  return new Promise((resolve) => {
    const look = (output: Buffer): void => {
      if (!output.includes(text)) return;
      child.stdout?.off("data", look);
      resolve();
    };
    child.stdout?.on("data", look);
  });
}

export async function stop(child: ChildProcess, signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
  if (!children.has(child)) return;
  child.kill(signal);
  await once(child, "exit");
}

export function residentMegabytes({ pid }: ChildProcess): number {
  const kilobytes = existsSync(`/proc/${pid}/status`)
    ? /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]
    : execFileSync("ps", ["-o", "rss=", "-p", `${pid}`], { encoding: "utf8" });
  return Number(kilobytes) / 1024;
}

function owned(child: ChildProcess): ChildProcess {
  children.add(child);
  return child.once("exit", () => children.delete(child));
}
