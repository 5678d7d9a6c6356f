import { z } from "zod";
import { ConfigError, ToolError } from "../base/errors.ts";
import { checkOptions, functionOption, optionsObject } from "../checks/options.ts";
import type { AnyTool, MaybePromise, Schema, Tool, ToolContext, ToolInput, ToolOptions } from "./tool.ts";

const MB = 1024 * 1024;
const COMMAND = Symbol.for("outlast.command");

/** Declares a tool that runs a program from an argument list, never through a shell. */
export function commandTool<Input extends Schema>(options: CommandToolOptions<Input>): Tool<Input, CommandResult> {
  const { command, stdin, env, isolation, maxMemoryBytes, maxOutputBytes, ...tool } = options;
  if ("run" in tool)
    throw new ConfigError("commandTool takes command in place of run. For a function, use defineTool.");
  const own = { command, stdin, env, isolation, maxMemoryBytes, maxOutputBytes };
  const run = (): never => {
    throw new ToolError("A command tool is run by a worker. Its run function cannot be called directly.");
  };
  // The command is kept on `run`, so it survives a spread of the tool, and is gone if `run` is replaced.
  return { ...tool, run: Object.assign(run, { [COMMAND]: checkOptions(commandOptions, own, "commandTool") }) };
}

/** The command of a tool that `commandTool` made, with its defaults filled in. */
export function commandOf(tool: AnyTool): Command | undefined {
  return (tool.run as { [COMMAND]?: Command } | undefined)?.[COMMAND];
}

export interface CommandResult {
  /** A nonzero code is a result too, not an error. A program that a signal ended has 128 plus the signal's number. */
  exitCode: number;
  stdout: string;
  stderr: string;
}

export interface Isolation {
  /** Files and folders that the program may read, at their own paths. */
  read?: readonly string[];
  /** Files and folders that it may also change. */
  write?: readonly string[];
  /** Shares the worker's network, loopback included. Default false. */
  network?: boolean;
  /** The path of bubblewrap. Default: `OUTLAST_BWRAP`, else `bwrap` on the worker's PATH. */
  bwrap?: string;
}

type Environment = { readonly [name: string]: string | undefined };
type FromCall<Input, T> = (input: Input, context: ToolContext) => MaybePromise<T>;

interface CommandOptions<Input> {
  /** The program, then its arguments. Put `"--"` before a value from the model, which may begin with a dash. */
  command: FromCall<Input, readonly string[]>;
  /** What the program reads on its standard input. Default: nothing. */
  stdin?: FromCall<Input, string | Uint8Array | undefined>;
  /** The program's whole environment. Default: empty. */
  env?: Environment | FromCall<Input, Environment>;
  /** What the sandbox allows. `"none"` gives the program all of the worker's access to files and the network. */
  isolation?: Isolation | "none";
  /** The memory limit for the program and its children together. Default 512 MB. */
  maxMemoryBytes?: number;
  /** How much of stdout is kept, and of stderr. The rest is counted and dropped. Default 1 MB. */
  maxOutputBytes?: number;
}

export interface CommandToolOptions<Input extends Schema>
  extends ToolOptions<Input, CommandResult>,
    CommandOptions<ToolInput<Input>> {}

export type Command = CommandOptions<never> &
  Required<Pick<CommandOptions<never>, "isolation" | "maxMemoryBytes" | "maxOutputBytes">>;

const paths = z.array(z.string().min(1)).optional();

const commandOptions = z.object({
  command: functionOption,
  stdin: functionOption.optional(),
  env: z
    .union([z.record(z.string(), z.string().optional()), functionOption], {
      error: "expected an object of strings, or a function that returns one",
    })
    .optional(),
  isolation: z
    .union(
      [
        z.literal("none"),
        optionsObject({
          read: paths,
          write: paths,
          network: z.boolean().optional(),
          bwrap: z.string().min(1).optional(),
        }),
      ],
      { error: 'expected "none", or { read?: string[], write?: string[], network?: boolean, bwrap?: string }' },
    )
    .default({}),
  maxMemoryBytes: z
    .int()
    .min(8 * MB)
    .default(512 * MB),
  maxOutputBytes: z
    .int()
    .min(1)
    .max(16 * MB)
    .default(MB),
}) as z.ZodType<Command>;
