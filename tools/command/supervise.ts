import { type ChildProcess, fork } from "node:child_process";
import { causeOf } from "../../core/base/text.ts";
import { removeFolder } from "./folder.ts";
import type { Ending, Job, Report } from "./job.ts";
import { killTree } from "./processes.ts";

/**
 * Runs a job under a supervisor: a process of its own, which outlives a killed worker just long enough to clean up.
 * Resolves once the program and its folder are gone.
 */
export async function supervise(job: Job, signal: AbortSignal): Promise<Ending> {
  let ending: Ending = { type: "not_started", cause: "Its supervisor process could not start." };
  let pid: number | undefined;
  let isClean = true;
  let supervisor: ChildProcess;
  try {
    supervisor = fork(new URL("./supervisor.js", import.meta.url), {
      detached: true,
      env: {},
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
  } catch (error) {
    return { type: "not_started", cause: causeOf(error) };
  }
  // A failed send means that the supervisor is gone, which its close event reports.
  const send = (message: Job | "stop"): unknown => supervisor.send(message, () => {});
  const stop = (): unknown => send("stop");

  supervisor.on("message", (report: Report) => {
    if (report.type === "spawned") pid = report.pid;
    else if (report.type !== "ready") [ending, isClean] = [report, true];
    else if (signal.aborted) {
      ending = { type: "not_started", cause: "The call was stopped first." };
      stop();
    } else {
      [ending, isClean] = [{ type: "stopped", cause: "its supervisor process died." }, false];
      send(job);
      signal.addEventListener("abort", stop);
    }
  });
  await new Promise((resolve) => supervisor.on("close", resolve).on("error", resolve));
  signal.removeEventListener("abort", stop);

  if (!isClean) {
    if (pid !== undefined) await killTree(pid);
    await removeFolder(job.folder);
  }
  return ending;
}
