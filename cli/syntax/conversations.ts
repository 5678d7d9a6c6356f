import { type Command, Option } from "commander";
import { PRIORITIES } from "../../core/wire/quota.ts";
import {
  ACTOR,
  BY,
  CONFIG,
  CONVERSATION,
  JSON_OUTPUT,
  name,
  ONLY_ISSUER,
  ONLY_TENANT,
  TENANT,
  upTo,
} from "../arguments.ts";

export function addConversationCommands(program: Command): void {
  program
    .command("ask")
    .description("send one message and print the answer")
    .argument("<agent>", "the agent's name in the config")
    .argument("<text>", 'the message, in quotes, or "-" to read it from stdin')
    .option(CONVERSATION, "start or continue this conversation (default: a single turn)", name)
    .option("--message-id <id>", "an id that was sent before gives the same turn, never a second", name)
    .option("--replaces <message-id>", "edit that message: it and all after it leave the context", name)
    .addOption(
      new Option("--priority <priority>", "live turns go before batch ones").choices(PRIORITIES).default("live"),
    )
    .option(...ACTOR)
    .option(...TENANT)
    .option(...JSON_OUTPUT)
    .action(async (agent, text, options) => (await import("../commands/ask.ts")).ask(agent, text, options));

  program
    .command("chat")
    .description("talk with an agent")
    .argument("<agent>", "the agent's name in the config")
    .option(CONVERSATION, "start or resume this conversation (default: a new one)", name)
    .option(...ACTOR)
    .option(...TENANT)
    .option(...BY)
    .action(async (agent, options) => (await import("../commands/chat.ts")).chat(agent, options));

  program
    .command("retry")
    .description("go on from where a failed turn stopped, and print the answer")
    .argument("<conversation>", "as <agent>/<id>", name)
    .argument("[message-id]", "the turn's message (default: that of the last turn that failed)", name)
    .option(...JSON_OUTPUT)
    .action(async (workflowId, messageId, options) =>
      (await import("../commands/retry.ts")).retry(workflowId, messageId, options),
    );

  program
    .command("list")
    .description("list conversations, the open ones first")
    .option("--agent <name>", "only this agent's", name)
    .option("--actor <id>", "only this user's, who has no tenant unless --tenant names one", name)
    .option(...ONLY_TENANT)
    .option(...ONLY_ISSUER)
    .option("--status <status>", "only this status: running, waiting, idle, failed or ended", name)
    .option("--model <label>", "only those whose last model this was", name)
    .option("--variant <name>", "only this variant's", name)
    .option("--open", "only those that have not ended")
    .option("--closed", "only those that have ended")
    .option("--limit <count>", "how many to list", upTo(100_000), 50)
    .option("--after <cursor>", "go on from an earlier list", name)
    .option(...JSON_OUTPUT)
    .action(async (options) => (await import("../commands/list.ts")).list(options));

  program
    .command("inspect")
    .description("show what a conversation did, what it waits for and what it cost")
    .argument("<conversation>", "as <agent>/<id>, or a file from outlast export", name)
    .option("--follow", "go on printing until the conversation ends")
    .option("--full", "cut no text short")
    .option("--step <number>", "print what the model was sent at this step", upTo(1_000_000))
    .option(...CONFIG)
    .option("--no-config", "with --step, print the prompt as it was before the provider's format")
    .option(...JSON_OUTPUT)
    .action(async (target, options) => (await import("../commands/inspect.ts")).inspect(target, options));

  program
    .command("export")
    .description("print a whole conversation as JSON")
    .argument("<conversation>", "as <agent>/<id>", name)
    .option("-o, --output <file>", "write it to this file", name)
    .option("--no-blobs", "leave out the attachments and whole results that are in storage")
    .option("--json", "with --output, report as JSON")
    .action(async (workflowId, options) =>
      (await import("../commands/export.ts")).exportConversation(workflowId, options),
    );
}
