import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { clip } from "../../core/base/text.ts";
import { toMs } from "../../core/base/time.ts";
import type { Command, CommandResult } from "../../core/define/command-tool.ts";
import type { AnyTool, ToolContext } from "../../core/define/tool.ts";
import { findPrograms, sandboxFor } from "./sandbox.ts";

/** Lets the worker's own timeout come first, so that a call is reported as timed out. */
const DEADLINE_GRACE_MS = 2000;

/** All that the supervisor needs to run one program. */
export interface Launch {
  program: string;
  args: string[];
  env: Record<string, string>;
  stdin: string | Uint8Array;
  /** The program's temporary folder, which the supervisor makes and removes. */
  folder: string;
  sandbox?: { bwrap: string; options: string[] };
  maxMemoryBytes: number;
  maxOutputBytes: number;
  /** The supervisor ends the program after this long, even if the worker is frozen. */
  deadlineMs: number;
}

export type Exit =
  | { type: "exited"; result: CommandResult }
  | { type: "out_of_memory" }
  | { type: "not_started" | "stopped"; cause: string };

export type SupervisorMessage = { type: "ready" } | { type: "spawned"; pid: number } | Exit;

/** Works out how to launch the program for a call. It starts and changes nothing. */
export async function prepare(
  tool: AnyTool,
  command: Command,
  call: { input: never; context: ToolContext },
): Promise<Launch> {
  if (process.platform === "win32")
    throw new Error("Command tools do not run on Windows. Run the worker in WSL or a container.");
  const { input, context } = call;
  const [name, ...args] = checkArguments(await command.command(input, context));
  const env = checkEnvironment(typeof command.env === "function" ? await command.env(input, context) : command.env);
  const stdin = (await command.stdin?.(input, context)) ?? "";
  if (typeof stdin !== "string" && !(stdin instanceof Uint8Array))
    throw new Error("stdin must return a string or a Uint8Array.");

  const programs = await findPrograms(name, env.PATH ?? process.env.PATH);
  if (!programs[0]) {
    throw new Error(
      `${JSON.stringify(clip(name, 100))} is not an executable file${name.includes("/") ? "" : " on PATH"}. Install it, or give its full path.`,
    );
  }
  const folder = join(tmpdir(), `outlast-command-${randomUUID()}`);
  const { isolation, maxMemoryBytes, maxOutputBytes } = command;
  const program =
    isolation === "none" ? { program: programs[0] } : await sandboxFor(isolation, { programs, env, folder });
  const deadlineMs = toMs(tool.timeout ?? DEFAULTS.tool.timeout) + DEADLINE_GRACE_MS;
  return { ...program, args, env, stdin, folder, maxMemoryBytes, maxOutputBytes, deadlineMs };
}

function checkArguments(list: unknown): [string, ...string[]] {
  if (!Array.isArray(list) || !list[0])
    throw new Error('command must return a list, like ["grep", "--", word]. There is no shell to split a string.');
  const bad = list.findIndex((item) => !isText(item));
  if (bad >= 0) throw new Error(`Item ${bad} of the command must be a string with no NUL character.`);
  return list as [string, ...string[]];
}

function checkEnvironment(env: object = {}): Record<string, string> {
  const entries = Object.entries(env).filter(([, value]) => value !== undefined);
  const bad = entries.find(([name, value]) => !/^[^=\0]+$/.test(name) || !isText(value));
  if (bad)
    throw new Error(
      `The variable ${JSON.stringify(clip(bad[0], 100))} needs a name without "=" and a string with no NUL character.`,
    );
  return Object.fromEntries(entries);
}

function isText(value: unknown): value is string {
  return typeof value === "string" && !value.includes("\0");
}
