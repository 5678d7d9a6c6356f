import type { Command } from "commander";
import { JSON_OUTPUT } from "./flags.ts";

const VERBS = {
  status: "say whether the task queue is encrypted, and with which keys",
  on: "refuse clients and workers that do not encrypt",
  optional: "accept both kinds, while a change is deployed",
  off: "refuse clients and workers that encrypt",
  reset: "after a key is lost: record this shell's OUTLAST_KEYS in its place",
} as const;

export type EncryptionVerb = keyof typeof VERBS;

export function addEncryptionCommands(program: Command): void {
  const encryption = program.command("encryption").description("see or change whether the task queue is encrypted");
  for (const verb of Object.keys(VERBS) as EncryptionVerb[]) {
    encryption
      .command(verb)
      .description(VERBS[verb])
      .option(...JSON_OUTPUT)
      .action(async (options) => (await import("../commands/encryption.ts")).encryption(verb, options));
  }
}
