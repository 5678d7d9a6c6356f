import { ToolError } from "../../core/base/errors.ts";
import { causeOf, formatBytes } from "../../core/base/text.ts";
import { type Command, type CommandResult, commandOf } from "../../core/define/command-tool.ts";
import type { AnyTool, ToolContext } from "../../core/define/tool.ts";
import { prepare } from "./job.ts";
import { supervise } from "./supervise.ts";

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
  const job = await prepare(tool, command, call).catch((error: unknown) => {
    throw notStarted(causeOf(error), error);
  });
  const ending = await supervise(job, signal);
  switch (ending.type) {
    case "exited":
      return ending.result;
    case "not_started":
      throw notStarted(ending.cause);
    case "out_of_memory": {
      const message = `The program was ended for using more than ${formatBytes(job.maxMemoryBytes)} of memory (maxMemoryBytes).`;
      // Another attempt would end the same way, but a `once` effect may be half done.
      throw tool.effect === "once" ? new Error(message) : new ToolError(message);
    }
    case "stopped":
      signal.throwIfAborted();
      throw new Error(`The program was ended before it finished: ${ending.cause}`);
  }
}

function notStarted(reason: string, cause?: unknown): ToolError {
  return new ToolError(`The program did not start. ${reason}`, { cause });
}
