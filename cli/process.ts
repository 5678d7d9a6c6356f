import { inspect } from "node:util";
import { OutlastError } from "../core/base/errors.ts";
import { note } from "./output/terminal.ts";

/** Runs a command and exits, since a user's config may hold the process open with a timer or a pool. */
export async function exitAfter(command: () => Promise<unknown>): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    // A reader such as `head` that has had enough, or a terminal that was closed, is no failure.
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE" && error.code !== "EIO") throw error;
    });
  }
  try {
    await command();
  } catch (error) {
    const expected = error instanceof OutlastError || (error instanceof Error && "syscall" in error);
    note(`error: ${expected && !process.env.OUTLAST_DEBUG ? error.message : inspect(error)}`, "red");
    process.exitCode = 1;
  }
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  process.exit();
}

/** npm passes on a Ctrl-C that the terminal has already delivered, so two within this time count as one. */
const ECHO_MS = 300;

export function onCtrlC(listener: () => void): void {
  let last = 0;
  process.on("SIGINT", () => {
    if (Date.now() - last <= ECHO_MS) return;
    last = Date.now();
    listener();
  });
}

/** Resolves at the first request to stop. A second SIGTERM forces nothing, since supervisors may repeat it. */
export function stopRequested(onSecondCtrlC: () => void = () => process.exit(130)): Promise<void> {
  return new Promise((resolve) => {
    let asked = false;
    const stop = (): void => {
      asked = true;
      resolve();
    };
    onCtrlC(() => (asked ? onSecondCtrlC() : stop()));
    process.on("SIGTERM", stop).on("SIGHUP", stop);
  });
}
