import type { Command } from "commander";
import { BY, JSON_OUTPUT, json, name, ONLY_TENANT, REASON, upTo } from "../arguments.ts";

export function addRequestCommands(program: Command): void {
  program
    .command("requests")
    .description("list what waits for a decision, in every conversation")
    .option("--agent <name>", "only this agent's", name)
    .option(...ONLY_TENANT)
    .option("--limit <count>", "how many to list (default: 50, and with --json all)", upTo(100_000))
    .option("--after <cursor>", "go on from an earlier list", name)
    .option(...JSON_OUTPUT)
    .action(async (options) => (await import("../commands/requests.ts")).requests(options));

  const decision = (verb: string, description: string): Command =>
    program
      .command(verb)
      .description(description)
      .argument("<conversation>", "as <agent>/<id>")
      .argument("<request>", 'the id that "outlast requests" shows')
      .option(...BY)
      .option(...REASON);

  decision("approve", "let a waiting call run")
    .option("--input <json>", "run the call with these arguments instead", json)
    .action(async (workflowId, id, options) =>
      (await import("../commands/approve.ts")).approve(workflowId, id, options),
    );

  decision("deny", "refuse a waiting call").action(async (workflowId, id, options) =>
    (await import("../commands/deny.ts")).deny(workflowId, id, options),
  );

  decision("resolve", "give the result of a tool that has no run, or answer a question or an MCP form")
    .requiredOption("--result <json>", "the result", json)
    .action(async (workflowId, id, options) =>
      (await import("../commands/resolve.ts")).resolve(workflowId, id, options),
    );

  decision("settle", "say whether a call with an unknown outcome took effect")
    .option("--happened", "the call took effect")
    .option("--not-happened", "the call did not take effect")
    .option("--result <json>", "what the call returned, with --happened", json)
    .action(async (workflowId, id, options) => (await import("../commands/settle.ts")).settle(workflowId, id, options));
}

export function addKeyCommands(program: Command): void {
  const key = program.command("key").description("see who holds a key of a once tool, or free it");
  const verb = (name: string, description: string): Command =>
    key
      .command(name)
      .description(description)
      .argument("<tool>", "its name, or <server>/<tool> for an MCP tool")
      .argument("<key>", "as the tool's key function gives it")
      .option(...JSON_OUTPUT);

  verb("show", "say which call holds a key of a once tool").action(async (tool, text, options) =>
    (await import("../commands/key.ts")).showKey(tool, text, options),
  );

  verb("free", "let the next call with this key run")
    .option(...BY)
    .option(...REASON)
    .action(async (tool, text, options) => (await import("../commands/key.ts")).freeKey(tool, text, options));
}
