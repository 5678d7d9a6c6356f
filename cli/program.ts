import { Command } from "commander";
import { manifest } from "./manifest.ts";
import { plain } from "./output/terminal.ts";
import { addAuditCommands } from "./syntax/audit.ts";
import { addConversationCommands } from "./syntax/conversations.ts";
import { addEvalCommands } from "./syntax/evals.ts";
import { addKeyCommands, addRequestCommands } from "./syntax/requests.ts";
import { addScheduleCommands } from "./syntax/schedules.ts";
import { addServerCommands } from "./syntax/servers.ts";
import { addEncryptionCommands, addUpkeepCommands } from "./syntax/upkeep.ts";

/** Declares every command. What one runs is imported only when it is asked for, which keeps `outlast --help` quick. */
export function createProgram(): Command {
  const program = new Command("outlast")
    .description("Durable LLM agents on Temporal.")
    .version(manifest.version)
    .showHelpAfterError("(Add --help for usage.)")
    .configureOutput({ outputError: (text, write) => write(plain(text)) })
    .hook("preAction", async (_, command) => {
      if (["init", "dev"].includes(command.name())) return;
      (await import("./env-file.ts")).loadEnvFile();
      (await import("./dev/folder.ts")).followDevServer();
    });

  addServerCommands(program);
  addConversationCommands(program);
  addRequestCommands(program);
  addKeyCommands(program);
  addEncryptionCommands(program);
  addScheduleCommands(program);
  addEvalCommands(program);
  addAuditCommands(program);
  addUpkeepCommands(program);
  return program;
}
