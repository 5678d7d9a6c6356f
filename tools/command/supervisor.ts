// The entry point of the process that runs one program. If the worker dies in any way, their IPC channel closes.
import { causeOf } from "../../core/base/text.ts";
import { execute, removeFolder } from "./execute.ts";
import type { Exit, Launch, SupervisorMessage } from "./prepare.ts";

const stopping = new AbortController();
process.on("disconnect", () => stopping.abort("the worker is gone."));
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
  process.on(signal, () => stopping.abort(`its supervisor process got ${signal}.`));
}

let hasLaunched = false;
process.on("message", (message: Launch | "stop") => {
  if (message !== "stop") void run(message);
  else if (hasLaunched) stopping.abort("the call was stopped.");
  else process.exit();
});
void report({ type: "ready" });

async function run(launch: Launch): Promise<void> {
  hasLaunched = true;
  setTimeout(() => stopping.abort("it ran past the tool's timeout."), launch.deadlineMs);
  const exit = await execute(launch, stopping.signal, (pid) => report({ type: "spawned", pid })).catch(
    (error: unknown): Exit => ({ type: "stopped", cause: causeOf(error) }),
  );
  await removeFolder(launch.folder);
  await report(exit);
  process.exit();
}

function report(message: SupervisorMessage): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}
