import { type ChildProcess, fork } from "node:child_process";
import { ToolError } from "../../core/base/errors.ts";
import { causeOf, formatBytes } from "../../core/base/text.ts";
import { type Command, type CommandResult, commandOf } from "../../core/define/command-tool.ts";
import type { AnyTool, ToolContext } from "../../core/define/tool.ts";
import { removeFolder } from "./execute.ts";
import { type Exit, type Launch, prepare, type SupervisorMessage } from "./prepare.ts";
import { killTree } from "./processes.ts";

/** The function that runs `tool`: a command tool's runner, or any other tool's own `run`. */
export function runnerOf(tool: AnyTool): NonNullable<AnyTool["run"]> {
  const command = commandOf(tool);
  if (command) return (input, context) => run(tool, command, { input, context });
  return tool.run ?? (() => Promise.reject(new ToolError("It has no run function, so only the model can call it.")));
}

/** For a `once` tool, a ToolError from here always means that the program never started. */
async function run(
  tool: AnyTool,
  command: Command,
  call: { input: never; context: ToolContext },
): Promise<CommandResult> {
  const { signal } = call.context;
  const launch = await prepare(tool, command, call).catch((error: unknown) => {
    throw notStarted(causeOf(error), error);
  });
  const exit = await supervise(launch, signal);
  switch (exit.type) {
    case "exited":
      return exit.result;
    case "not_started":
      throw notStarted(exit.cause);
    case "out_of_memory": {
      const message = `The program was ended for using more than ${formatBytes(launch.maxMemoryBytes)} of memory (maxMemoryBytes).`;
      // Another attempt would end the same way, but a `once` effect may be half done.
      throw tool.effect === "once" ? new Error(message) : new ToolError(message);
    }
    case "stopped":
      signal.throwIfAborted();
      throw new Error(`The program was ended before it finished: ${exit.cause}`);
  }
}

function notStarted(reason: string, cause?: unknown): ToolError {
  return new ToolError(`The program did not start. ${reason}`, { cause });
}

/**
 * Runs a program under a supervisor: a process of its own, which outlives a killed worker just long enough to clean up.
 * Resolves once the program and its folder are gone.
 */
async function supervise(launch: Launch, signal: AbortSignal): Promise<Exit> {
  let exit: Exit = { type: "not_started", cause: "Its supervisor process could not start." };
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
  const send = (message: Launch | "stop"): unknown => supervisor.send(message, () => {});
  const stop = (): unknown => send("stop");

  supervisor.on("message", (report: SupervisorMessage) => {
    if (report.type === "spawned") pid = report.pid;
    else if (report.type !== "ready") [exit, isClean] = [report, true];
    else if (signal.aborted) {
      exit = { type: "not_started", cause: "The call was stopped first." };
      stop();
    } else {
      [exit, isClean] = [{ type: "stopped", cause: "its supervisor process died." }, false];
      send(launch);
      signal.addEventListener("abort", stop);
    }
  });
  await new Promise((resolve) => supervisor.on("close", resolve).on("error", resolve));
  signal.removeEventListener("abort", stop);

  if (!isClean) {
    if (pid !== undefined) await killTree(pid);
    await removeFolder(launch.folder);
  }
  return exit;
}
