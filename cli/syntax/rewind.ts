import type { Command } from "commander";
import { ACTOR, JSON_OUTPUT, name, TENANT } from "../arguments.ts";

const commands = () => import("../commands/rewind.ts");

export function addRewindCommands(program: Command): void {
  program
    .command("regenerate")
    .description("answer a message again, without repeating its effects, and print the answer")
    .argument("<conversation>", "as <agent>/<id>", name)
    .argument("[message-id]", "the message, which is replaced with all after it (default: the last)", name)
    .option("--message-id <id>", "the new turn's id: one that was used before gives the same turn", name)
    .option(...JSON_OUTPUT)
    .action(async (workflowId, replaces, options) => (await commands()).regenerate(workflowId, replaces, options));

  program
    .command("fork")
    .description("copy a conversation, to try another message or agent from one of its turns")
    .argument("<conversation>", "as <agent>/<id>", name)
    .argument("[id]", "the new conversation's id (default: a random one)", name)
    .option("--before <message-id>", "leave out this message and all after it", name)
    .option("--agent <name>", "the agent that goes on with it (default: the same)", name)
    .option("--message <text>", "send this to the fork, and print the answer")
    .option(...JSON_OUTPUT)
    .action(async (workflowId, id, options) => (await commands()).fork(workflowId, id, options));

  program
    .command("import")
    .description("begin a conversation with messages that were held elsewhere")
    .argument("<conversation>", "as <agent>/<id>", name)
    .argument("<file>", 'a JSON list of messages, or "-" to read it from stdin')
    .option(...ACTOR)
    .option(...TENANT)
    .option(...JSON_OUTPUT)
    .action(async (workflowId, file, options) => (await commands()).importFile(workflowId, file, options));

  program
    .command("rename")
    .description("set the title that lists show")
    .argument("<conversation>", "as <agent>/<id>", name)
    .argument("<title>", "in quotes, up to 200 characters")
    .action(async (workflowId, title) => (await commands()).rename(workflowId, title));
}
