import type { Command } from "commander";
import { CONFIG, duration, JSON_OUTPUT, name, TENANT } from "../arguments.ts";

export function addUpkeepCommands(program: Command): void {
  program
    .command("delete")
    .description("remove a conversation for good, with its children and files")
    .argument("<workflow-id>", "<agent>/<id>")
    .option(...JSON_OUTPUT)
    .action(async (workflowId, options) => (await import("../commands/erase.ts")).deleteOne(workflowId, options));

  program
    .command("erase")
    .description("remove all that a user has, for good")
    .requiredOption("--actor <id>", "the user", name)
    .option(...TENANT)
    .option("--issuer <url>", "who signed that user in, if users of two issuers have the id", name)
    .option(...JSON_OUTPUT)
    .action(async (options) => (await import("../commands/erase.ts")).erase(options));

  program
    .command("prune")
    .description("remove the stored blobs of conversations that Temporal no longer has")
    .option("--older-than <duration>", "spare conversations that were written to more recently (default: 1d)", duration)
    .option("--include-unmarked", "also remove blobs that name no cluster, if no other cluster has used the store")
    .option("--dry-run", "list the conversations, and remove nothing")
    .option(...JSON_OUTPUT)
    .action(async (options) => (await import("../commands/prune.ts")).prune(options));

  program
    .command("doctor")
    .description("check Temporal, the worker, the stores and each model")
    .option(...CONFIG)
    .option(...JSON_OUTPUT)
    .action(async (options) => (await import("../commands/doctor.ts")).doctor(options));
}

const VERBS = {
  status: "say whether the task queue is encrypted, and with which keys",
  on: "refuse clients and workers that do not encrypt",
  optional: "accept clients and workers whether or not they encrypt, while a change is deployed",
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
