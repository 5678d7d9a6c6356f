import type { Command } from "commander";
import { CONFIG, duration, JSON_OUTPUT, name, percent, upTo } from "../arguments.ts";

export function addEvalCommands(program: Command): void {
  const trial = (verb: string, description: string): Command =>
    program
      .command(verb)
      .description(description)
      .option(...CONFIG)
      .option("--variant <name>", 'try this variant of the agent, or "base"', name)
      .option("--model <label>", "try this model: bedrock:<id> or openai:<id>", name)
      .option("--instructions <file>", "try the instructions in this file", name)
      .option("--concurrency <count>", "how many to run at once (default: 4)", upTo(64))
      .option(...JSON_OUTPUT);

  trial("eval", "run cases against a model, with canned results in place of every tool")
    .argument("<cases...>", "case files, in YAML or JSON Lines")
    .option("--agent <name>", "the agent, in place of the cases' own", name)
    .option("--only <text>", "only the cases whose name holds this", name)
    .option("--compare <reference>", "also run this variant or model, and gate against it", name)
    .option("--baseline <file>", "gate against a report that --save wrote", name)
    .option("--min-pass <percent>", "the lowest pass rate (default: 100, or 0 with a reference)", percent)
    .option("--max-drop <points>", "how much worse than the reference it may be (default: 5)", percent)
    .option("--repeats <count>", "runs of each case (default: 1)", upTo(1000))
    .option("--timeout <duration>", "the time limit for each run (default: 5m)", duration)
    .option("--address <host:port>", "use this Temporal server (default: start one)", name)
    .option("--save <file>", "write the report as JSON", name)
    .option("--junit <file>", "write the report as JUnit XML", name)
    .action(async (cases, options) => (await import("../commands/eval.ts")).evaluate(cases, options));

  trial("replay", "put a conversation's steps to another model or prompt, and show where it chooses otherwise")
    .argument("<conversation>", "as <agent>/<id>, or a file from outlast export", name)
    .option("--save <file>", "add the conversation to this case file", name)
    .action(async (source, options) => (await import("../commands/replay.ts")).replayCommand(source, options));

  program
    .command("variants")
    .description("compare an agent's variants on real conversations")
    .argument("<agent>", "the agent's name in the config")
    .option("--since <duration>", "only conversations that began this recently (default: 7d)", duration)
    .option("--limit <count>", "how many of each variant to read (default: 200)", upTo(10_000))
    .option(...JSON_OUTPUT)
    .action(async (agent, options) => (await import("../commands/variants.ts")).variants(agent, options));
}
