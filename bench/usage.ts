// What a process uses, from /proc where there is one and from `ps` elsewhere.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

export interface Running {
  pid?: number | undefined;
}

const HAS_PROC = existsSync("/proc/self/stat");
const TICK_MS = 10;

export function residentMegabytes({ pid }: Running): number {
  const kilobytes = HAS_PROC
    ? /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]
    : ps("-o", "rss=", "-p", `${pid}`);
  return (Number(kilobytes) * 1024) / 1e6;
}

/** User and system time so far, of all its threads. */
export function cpuMs({ pid }: Running): number {
  if (!HAS_PROC) {
    const parts = ps("-o", "time=", "-p", `${pid}`).split(":");
    return parts.reduce((sum, part) => sum * 60 + Number(part), 0) * 1000;
  }
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/^.*\) /, "")
    .split(" ")
    .slice(11);
  return (Number(user) + Number(system)) * TICK_MS;
}

/** A dev server is a grandchild of this process, under its guard. */
export function devServerProcess(address: string): Running {
  const rows = ps("-A", "-ww", "-o", "pid=,ppid=,args=")
    .split("\n")
    .filter((row) => row.includes(` --port=${address.split(":")[1]} `))
    .map((row) => row.trim().split(/\s+/, 2).map(Number));
  const [guard] = rows.find(([, parent]) => parent === process.pid) ?? [];
  const [pid] = rows.find(([, parent]) => parent === guard) ?? [];
  if (!pid) throw new Error(`"ps" does not list the Temporal server at ${address}, so its CPU cannot be read.`);
  return { pid };
}

function ps(...args: string[]): string {
  return execFileSync("ps", args, { encoding: "utf8", maxBuffer: 2 ** 26 });
}
