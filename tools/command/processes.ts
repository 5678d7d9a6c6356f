import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const KILL_ROUNDS = 100;

interface Process {
  pid: number;
  parent: number;
  group: number;
  /** Read only when needed. */
  bytes(): number;
}

/** Kills the process group that `leader` began, with the descendants that left it, and waits up to a second for them. */
export async function killTree(leader: number): Promise<void> {
  // Stopped first: a child whose parent dies is adopted, and can no longer be traced.
  send(-leader, "SIGSTOP");
  try {
    let tree = treeOf(leader, []);
    for (let round = 0; tree.length > 0 && round < KILL_ROUNDS; round++) {
      for (const { pid } of tree) send(pid, "SIGKILL");
      await sleep(10);
      tree = treeOf(leader, tree);
    }
  } finally {
    send(-leader, "SIGKILL");
  }
}

export function memoryOfTree(leader: number): number {
  return treeOf(leader, []).reduce((sum, member) => sum + member.bytes(), 0);
}

function treeOf(leader: number, known: Process[]): Process[] {
  const all = process.platform === "linux" ? fromProc() : fromPs();
  const pids = new Set(known.map(({ pid }) => pid));
  const tree = new Set(all.filter(({ pid, group }) => group === leader || pids.has(pid)));
  for (const member of tree) for (const other of all) if (other.parent === member.pid) tree.add(other);
  return [...tree];
}

function fromProc(): Process[] {
  return readdirSync("/proc").flatMap((name) => {
    const stat = /^\d+$/.test(name) ? read(`/proc/${name}/stat`) : "";
    // The name before these fields may itself hold spaces and brackets.
    const [state, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (!state || state === "Z") return [];
    const bytes = (): number =>
      [...read(`/proc/${name}/status`).matchAll(/^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)/gm)].reduce(
        (sum, [, kilobytes]) => sum + Number(kilobytes) * 1024,
        0,
      );
    return { pid: Number(name), parent: Number(parent), group: Number(group), bytes };
  });
}

function fromPs(): Process[] {
  const table = execFileSync("/bin/ps", ["-A", "-o", "pid=,ppid=,pgid=,rss=,state="], { encoding: "utf8" });
  return table.split("\n").flatMap((row) => {
    const [pid, parent, group, kilobytes, state] = row.trim().split(/\s+/);
    if (!state || state.startsWith("Z")) return [];
    return { pid: Number(pid), parent: Number(parent), group: Number(group), bytes: () => Number(kilobytes) * 1024 };
  });
}

function read(file: string): string {
  try {
    return readFileSync(file, "latin1");
  } catch {
    return "";
  }
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has already ended.
  }
}
