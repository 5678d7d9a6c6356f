import type { Command } from "commander";
import { BY, JSON_OUTPUT, REASON } from "./flags.ts";

export function addKeyCommands(program: Command): void {
  const key = program.command("key").description("see who holds a key of a once tool, or free it");
  const verb = (name: string, description: string): Command =>
    key
      .command(name)
      .description(description)
      .argument("<tool>", "its name, or <server>/<tool> for an MCP tool")
      .argument("<key>", "as the tool's key function gives it")
      .option(...JSON_OUTPUT);

  verb("show", "say which call holds it").action(async (tool, text, options) =>
    (await import("../commands/key.ts")).showKey(tool, text, options),
  );

  verb("free", "let the next call with this key run")
    .option(...BY)
    .option(...REASON)
    .action(async (tool, text, options) => (await import("../commands/key.ts")).freeKey(tool, text, options));
}
