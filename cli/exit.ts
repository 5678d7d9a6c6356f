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
