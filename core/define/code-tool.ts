import { z } from "zod";
import type { Duration } from "../base/time.ts";
import type { AnyTool, Tool, ToolOptions } from "./tool.ts";

const INPUT = z.object({
  code: z.string().regex(/\S/).describe("The body of an async JavaScript function."),
});

const DESCRIPTION = [
  "Run a JavaScript script that calls your other tools. Use it for many calls, or to filter large results:",
  "you read only what the script returns or prints with console.log.",
  "Call a tool with `await tools.name(args)`, and several at once with Promise.all.",
  "A call that fails throws an error with `kind` and `message`.",
  "There are no imports, network, files or timers, and the clock stands still.",
].join(" ");

export interface ScriptOptions {
  /** The names of the tools that a script may call. Default: all that the model may call. */
  tools?: readonly string[];
  /** How many calls one script may make. Default 2,000. */
  maxCalls?: number;
  /** How long one script may compute. Its waits for calls do not count. Default `"10s"`. */
  timeout?: Duration;
}

type SharedOption = "check" | "needsApproval" | "requestTimeout" | "rateLimit" | "maxResultBytes";

export interface CodeToolOptions extends ScriptOptions, Pick<ToolOptions<typeof INPUT, unknown>, SharedOption> {
  /** Tells the model when to write a script. How to write one, and the tools' types, are added to it. */
  description?: string;
}

/** A tool with which the model writes a script that calls the agent's other tools. Each of those is an ordinary call. */
export function codeTool(options: CodeToolOptions = {}): Tool<typeof INPUT> & { script: ScriptOptions } {
  const { tools, maxCalls, timeout, description, ...shared } = options;
  return {
    ...shared,
    description: description ? `${description}\n\n${DESCRIPTION}` : DESCRIPTION,
    input: INPUT,
    // A script changes nothing by itself. Each of its calls has the effect of its own tool.
    effect: "read",
    script: { tools, maxCalls, timeout },
  };
}

export function scriptOptionsOf(tool: AnyTool): ScriptOptions | undefined {
  return (tool as { script?: ScriptOptions }).script;
}
