// The entry point of the process that runs one job. However the worker dies, the kernel closes their channel.
import { causeOf } from "../../core/base/text.ts";
import { execute, removeFolder } from "./execute.ts";
import type { Ending, Job, Report } from "./prepare.ts";

const stopping = new AbortController();
process.on("disconnect", () => stopping.abort("the worker is gone."));
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
  process.on(signal, () => stopping.abort(`its supervisor process got ${signal}.`));
}

let hasJob = false;
process.on("message", (message: Job | "stop") => {
  if (message !== "stop") void run(message);
  else if (hasJob) stopping.abort("the call was stopped.");
  else process.exit();
});
void report({ type: "ready" });

async function run(job: Job): Promise<void> {
  hasJob = true;
  setTimeout(() => stopping.abort("it ran past the tool's timeout."), job.deadlineMs);
  const ending = await execute(job, stopping.signal, (pid) => report({ type: "spawned", pid })).catch(
    (error: unknown): Ending => ({ type: "stopped", cause: causeOf(error) }),
  );
  await removeFolder(job.folder);
  await report(ending);
  process.exit();
}

function report(message: Report): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}
