import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdir, readdir, rm } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { causeOf } from "../../core/base/text.ts";
import type { Exit, Launch } from "./prepare.ts";
import { killTree, memoryOfTree } from "./processes.ts";
import { WITHOUT_ISOLATION } from "./sandbox.ts";

const MEMORY_CHECK_MS = 100;
/** A daemon that escaped an unisolated program may hold its pipes open for ever. */
const DRAIN_MS = 1000;
const [STATUS_FD, OPTIONS_FD] = [3, 4];

/** Runs the program until it exits, passes its memory limit or is stopped, and then ends all that it started. */
export async function execute(launch: Launch, signal: AbortSignal, onSpawn: (pid: number) => void): Promise<Exit> {
  let child: ChildProcess;
  try {
    await makeFolder(launch.folder);
    if (signal.aborted) return { type: "not_started", cause: "The call was stopped first." };
    child = start(launch);
    await once(child, "spawn");
  } catch (error) {
    const isTooLong = (error as NodeJS.ErrnoException).code === "E2BIG";
    return {
      type: "not_started",
      cause: isTooLong ? "Its arguments are too long. Pass large values on stdin." : causeOf(error),
    };
  }
  const pid = child.pid as number;
  onSpawn(pid);
  const closed = once(child, "close");
  const stdout = capture(child.stdout, launch.maxOutputBytes);
  const stderr = capture(child.stderr, launch.maxOutputBytes);
  const bwrapError = capture(child.stderr, 1000);
  const status = capture(child.stdio[STATUS_FD] as Readable | undefined, 10_000);
  feed(child.stdin, launch.stdin);
  // Through a pipe, because the options hold the environment, and any user can read a command line.
  feed(child.stdio[OPTIONS_FD] as Writable | undefined, `${launch.sandbox?.options.join("\0")}\0`);

  const interruption = await watch(child, launch, signal).finally(() => killTree(pid));
  const isDrained = await Promise.race([closed.then(() => true), sleep(DRAIN_MS, false)]);
  if (interruption) return interruption;
  if (launch.sandbox && !status().includes('"exit-code"')) {
    // bubblewrap reports an exit code for every program that it got as far as running.
    const failedItself = isDrained && child.exitCode === 1 && bwrapError().startsWith("bwrap: ");
    return failedItself
      ? { type: "not_started", cause: explain(causeOf(bwrapError(), 200)) }
      : { type: "stopped", cause: "bubblewrap ended without its exit code." };
  }
  const exitCode = child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode as number);
  return { type: "exited", result: { exitCode, stdout: stdout(), stderr: stderr() } };
}

function start({ program, args, env, folder, sandbox }: Launch): ChildProcess {
  const options = { cwd: join(folder, "work"), detached: true };
  if (!sandbox) return spawn(program, args, { ...options, env });
  const wrapped = ["--json-status-fd", `${STATUS_FD}`, "--args", `${OPTIONS_FD}`, "--", program, ...args];
  return spawn(sandbox.bwrap, wrapped, { ...options, env: {}, stdio: ["pipe", "pipe", "pipe", "pipe", "pipe"] });
}

/** Resolves with nothing if the program ends by itself. */
async function watch(child: ChildProcess, launch: Launch, signal: AbortSignal): Promise<Exit | undefined> {
  const over = new AbortController();
  child.once("exit", () => over.abort());
  signal.addEventListener("abort", () => over.abort());
  while (true) {
    await sleep(MEMORY_CHECK_MS, undefined, { signal: over.signal }).catch(() => {});
    if (child.exitCode !== null || child.signalCode !== null) return undefined;
    if (signal.aborted) return { type: "stopped", cause: String(signal.reason) };
    if (memoryOfTree(child.pid as number) > launch.maxMemoryBytes) return { type: "out_of_memory" };
  }
}

/** Keeps reading past the limit, so that a talkative program is neither blocked nor ended half way. */
function capture(stream: Readable | null | undefined, maxBytes: number): () => string {
  const decoder = new StringDecoder();
  let [text, bytes] = ["", 0];
  stream
    ?.on("error", () => {})
    .on("data", (chunk: Buffer) => {
      if (bytes < maxBytes) text += decoder.write(chunk.subarray(0, maxBytes - bytes));
      bytes += chunk.length;
    });
  return () => (bytes > maxBytes ? `${text}…[cut at ${maxBytes} of ${bytes} bytes]` : text + decoder.end());
}

/** A program is free to exit without reading its input. */
function feed(stream: Writable | null | undefined, data: string | Uint8Array): void {
  stream?.on("error", () => {}).end(data);
}

function explain(message: string): string {
  return message.includes("execvp")
    ? `${message}. If it needs an interpreter or a loader from outside /usr, list that in isolation.read.`
    : `It cannot be isolated here (${message}). The host, and any container, must allow unprivileged user namespaces. ${WITHOUT_ISOLATION}`;
}

async function makeFolder(folder: string): Promise<void> {
  for (const path of [folder, join(folder, "work"), join(folder, "tmp")]) await mkdir(path, { mode: 0o700 });
}

/** Never throws: a folder left behind is no reason to lose the outcome of a program that ran. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 2 });
  await remove()
    .catch(() => unlock(folder).then(remove))
    .catch(() => {});
}

/** Some programs leave read-only folders, which not even their owner can empty. Links are not followed. */
async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await unlock(join(folder, entry.name));
  }
}
