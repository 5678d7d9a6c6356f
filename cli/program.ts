import { Command } from "commander";
import { CONFIG } from "./arguments.ts";
import { manifest } from "./manifest.ts";
import { plain } from "./output/terminal.ts";
import { addAuditCommands } from "./syntax/audit.ts";
import { addConversationCommands } from "./syntax/conversations.ts";
import { addEvalCommands } from "./syntax/evals.ts";
import { addKeyCommands, addRequestCommands } from "./syntax/requests.ts";
import { addRewindCommands } from "./syntax/rewind.ts";
import { addScheduleCommands } from "./syntax/schedules.ts";
import { addServerCommands } from "./syntax/servers.ts";
import { addEncryptionCommands, addUpkeepCommands } from "./syntax/upkeep.ts";

/** Every other command takes `--config`, for the codecs and interceptors in it. */
const WITHOUT_TEMPORAL = ["init", "audit"];
/** These write no payload, so they may go on without a config that does not load. */
const ONLY_READ = [
  "inspect",
  "export",
  "requests",
  "variants",
  "replay",
  "prune",
  "codec-server",
  "list",
  "schedules list",
  "key show",
  "encryption status",
];

/** Declares every command. What one runs is imported only when it is asked for, which keeps `outlast --help` quick. */
export function createProgram(): Command {
  const onlyConnects = new Set<Command>();
  const program = new Command("outlast")
    .description("Durable LLM agents on Temporal.")
    .version(manifest.version)
    .showHelpAfterError("(Add --help for usage.)")
    .configureOutput({ outputError: (text, write) => write(plain(text)) })
    .hook("preAction", async (_, command) => {
      const { config } = command.opts<{ config?: string | false }>();
      // Commands hand their options on to the client, which refuses one that it does not know.
      if (onlyConnects.has(command)) delete command.opts().config;
      const onlyReads = ONLY_READ.includes(pathOf(command));
      (await import("./temporal-options.ts")).useConfigFile(config || undefined, { onlyReads });
      if (["init", "dev"].includes(command.name())) return;
      (await import("./env-file.ts")).loadEnvFile();
      (await import("./dev/folder.ts")).followDevServer();
    });

  addServerCommands(program);
  addConversationCommands(program);
  addRewindCommands(program);
  addRequestCommands(program);
  addKeyCommands(program);
  addEncryptionCommands(program);
  addScheduleCommands(program);
  addEvalCommands(program);
  addAuditCommands(program);
  addUpkeepCommands(program);
  for (const command of leavesOf(program.commands.filter((each) => !WITHOUT_TEMPORAL.includes(each.name())))) {
    if (!command.options.some(({ long }) => long === "--config")) onlyConnects.add(command.option(...CONFIG));
  }
  return program;
}

/** A command as it is typed, such as "schedules list". */
function pathOf(command: Command): string {
  return command.parent?.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

function leavesOf(commands: readonly Command[]): Command[] {
  return commands.flatMap((command) => (command.commands.length > 0 ? leavesOf(command.commands) : command));
}
