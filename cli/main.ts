#!/usr/bin/env node
import { Command } from "commander";
import { duration, json, name, percent, port, upTo } from "./arguments.ts";
// Each command is imported only when it runs, which keeps `outlast --help` quick.
import { addAuditCommands } from "./audit-commands.ts";
import { exitAfter } from "./exit.ts";
import { manifest } from "./manifest.ts";
import { plain } from "./terminal.ts";

const CONFIG = ["-c, --config <file>", "the config (default: outlast.config.ts, .js or .mjs here)", name] as const;
const CONVERSATION = "--conversation <id>";
const ACTOR = ["--actor <id>", "the user that the agent acts for (OUTLAST_ACTOR_TOKEN holds any token)", name] as const;
const BY = ["--by <name>", "who decides (default: your login name)", name] as const;
const REASON = ["--reason <text>", "why, for the record"] as const;
const JSON_OUTPUT = ["--json", "print JSON"] as const;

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

program
  .command("init")
  .description("write a starter project")
  .argument("[folder]", "where to write it", name, ".")
  .action(async (folder) => (await import("./commands/init.ts")).init(folder));

program
  .command("dev")
  .description("run a local Temporal server, its UI, a chat page and a worker that reloads")
  .option(...CONFIG)
  .option("--port <port>", "the server's port", port, 7233)
  .option("--ui-port <port>", "the UI's port (default: --port plus 1000)", port)
  .option("--no-ui", "run without the UI")
  .option(
    "--gateway-port <port>",
    "the chat page's and its API's port (default: 9233 or, with --port, a free one)",
    port,
  )
  .option("--no-gateway", "run without those")
  .action(async (options) => (await import("./commands/dev.ts")).dev(options));

program
  .command("worker")
  .description("run a worker until SIGTERM or SIGINT")
  .option(...CONFIG)
  .option("--tool-queue <name>", "run only the tools that have this taskQueue", name)
  .option("--health-address <[host:]port>", "serve /healthz and /readyz there", name)
  .option("--metrics-address <[host:]port>", "serve /metrics there, for Prometheus", name)
  .action(async (options) => (await import("./commands/worker.ts")).worker(options));

program
  .command("serve")
  .description("serve the agents over HTTP, with a chat page")
  .option(...CONFIG)
  .option("--port <port>", "the port", port, 8080)
  .option("--host <address>", "the address; any but loopback needs gateway.auth in the config", name, "127.0.0.1")
  .action(async (options) => (await import("./commands/serve.ts")).serve(options));

program
  .command("codec-server")
  .description("let Temporal's UI and CLI read encrypted and stored payloads")
  .option("--port <port>", "the port", port, 8234)
  .option("--host <address>", "the address; any but loopback needs --issuer or OUTLAST_CODEC_TOKEN", name, "127.0.0.1")
  .option("--origin <url...>", "the Temporal UI's origin, like http://localhost:8233")
  .option("--issuer <url>", "accept this issuer's JWTs", name)
  .option("--audience <name>", "the audience that they must have", name)
  .option("--jwks-url <url>", "its keys (default: .well-known/jwks.json under the issuer)", name)
  .option("--claim <name=value...>", "claims that they must all have")
  .action(async (options) => (await import("./commands/codec-server.ts")).codecServer(options));

program
  .command("ask")
  .description("send one message and print the answer")
  .argument("<agent>", "the agent's name in the config")
  .argument("<text>", 'the message, in quotes, or "-" to read it from stdin')
  .option(CONVERSATION, "start or continue this conversation (default: a single turn)", name)
  .option("--message-id <id>", "an id that was sent before gives the same turn, never a second", name)
  .option(...ACTOR)
  .option(...JSON_OUTPUT)
  .action(async (agent, text, options) => (await import("./commands/ask.ts")).ask(agent, text, options));

program
  .command("chat")
  .description("talk with an agent")
  .argument("<agent>", "the agent's name in the config")
  .option(CONVERSATION, "start or resume this conversation (default: a new one)", name)
  .option(...ACTOR)
  .option(...BY)
  .action(async (agent, options) => (await import("./commands/chat.ts")).chat(agent, options));

program
  .command("list")
  .description("list conversations, the open ones first")
  .option("--agent <name>", "only this agent's", name)
  .option("--actor <id>", "only this user's", name)
  .option("--status <status>", "running, waiting, idle, failed or ended", name)
  .option("--model <label>", "only those whose last model this was", name)
  .option("--variant <name>", "only this variant's", name)
  .option("--open", "only those that have not ended")
  .option("--closed", "only those that have")
  .option("--limit <count>", "how many", upTo(100_000), 50)
  .option("--after <cursor>", "go on from an earlier list", name)
  .option(...JSON_OUTPUT)
  .action(async (options) => (await import("./commands/list.ts")).list(options));

program
  .command("inspect")
  .description("show what a conversation did, what it waits for and what it cost")
  .argument("<conversation>", "as <agent>/<id>, or a file from outlast export", name)
  .option("--follow", "go on printing until it ends")
  .option("--full", "cut no text short")
  .option("--step <number>", "print what the model was sent at this step", upTo(1_000_000))
  .option(...CONFIG)
  .option("--no-config", "with --step, print the prompt as it was before the provider's format")
  .option(...JSON_OUTPUT)
  .action(async (target, options) => (await import("./commands/inspect.ts")).inspect(target, options));

program
  .command("export")
  .description("print a whole conversation as JSON")
  .argument("<conversation>", "as <agent>/<id>", name)
  .option("-o, --output <file>", "write it to this file", name)
  .option("--no-blobs", "leave out the attachments and whole results that are in storage")
  .option("--json", "with --output, report as JSON")
  .action(async (workflowId, options) =>
    (await import("./commands/export.ts")).exportConversation(workflowId, options),
  );

program
  .command("requests")
  .description("list what waits for a decision, in every conversation")
  .option(...JSON_OUTPUT)
  .action(async (options) => (await import("./commands/requests.ts")).requests(options));

const decision = (verb: string, description: string): Command =>
  program
    .command(verb)
    .description(description)
    .argument("<conversation>", "as <agent>/<id>")
    .argument("<request>", 'the id that "outlast requests" shows')
    .option(...BY)
    .option(...REASON);

decision("approve", "let a waiting call run")
  .option("--input <json>", "run it with these arguments instead", json)
  .action(async (workflowId, id, options) => (await import("./commands/approve.ts")).approve(workflowId, id, options));

decision("deny", "refuse a waiting call").action(async (workflowId, id, options) =>
  (await import("./commands/deny.ts")).deny(workflowId, id, options),
);

decision("resolve", "give the result of a call to a tool that has no run")
  .requiredOption("--result <json>", "the result", json)
  .action(async (workflowId, id, options) => (await import("./commands/resolve.ts")).resolve(workflowId, id, options));

decision("settle", "say whether a call with an unknown outcome took effect")
  .option("--happened", "it took effect")
  .option("--not-happened", "it did not")
  .option("--result <json>", "what it returned, with --happened", json)
  .action(async (workflowId, id, options) => (await import("./commands/settle.ts")).settle(workflowId, id, options));

const schedules = program.command("schedules").description("apply, inspect and control scheduled runs");
const onSchedule = (verb: string, description: string): Command =>
  schedules.command(verb).description(description).argument("<name>", "the schedule's name", name);
const scheduleCommands = () => import("./commands/schedules.ts");

schedules
  .command("sync")
  .description("make Temporal's schedules match the config's")
  .option(...CONFIG)
  .option("--dry-run", "show the plan, and change nothing")
  .option(...JSON_OUTPUT)
  .action(async (options) => (await scheduleCommands()).sync(options));

schedules
  .command("list")
  .description("show each schedule's next times, last outcome and skipped runs")
  .argument("[prefix]", "only names that start with this")
  .option(...JSON_OUTPUT)
  .action(async (prefix, options) => (await scheduleCommands()).list(prefix, options));

onSchedule("trigger", "start a run now")
  .option("--wait", "wait for its answer, and print it")
  .action(async (schedule, options) => (await scheduleCommands()).trigger(schedule, options));

onSchedule("pause", "start no more runs until it is resumed")
  .option("--note <text>", "why, for whoever lists the schedules", name)
  .action(async (schedule, options) => (await scheduleCommands()).pause(schedule, options));

onSchedule("resume", "end a pause").action(async (schedule) => (await scheduleCommands()).resume(schedule));

onSchedule("backfill", "run the schedule's times in a past period, one after another")
  .requiredOption("--from <time>", "with its offset, like 2026-03-08T00:00Z")
  .requiredOption("--to <time>", "the same; both ends count")
  .option("--dry-run", "list the times, and start nothing")
  .action(async (schedule, options) => (await scheduleCommands()).backfill(schedule, options));

const trial = (verb: string, description: string): Command =>
  program
    .command(verb)
    .description(description)
    .option(...CONFIG)
    .option("--variant <name>", 'try this variant of the agent, or "base"', name)
    .option("--model <label>", "try this model: bedrock:<id> or openai:<id>", name)
    .option("--instructions <file>", "try the instructions in this file", name)
    .option("--concurrency <count>", "how many at once (default: 4)", upTo(64))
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
  .option("--timeout <duration>", "for each run (default: 5m)", duration)
  .option("--address <host:port>", "use this Temporal server (default: start one)", name)
  .option("--save <file>", "write the report as JSON", name)
  .option("--junit <file>", "write the report as JUnit XML", name)
  .action(async (cases, options) => (await import("./commands/eval.ts")).evaluate(cases, options));

trial("replay", "put a conversation's steps to another model or prompt, and show where it chooses otherwise")
  .argument("<conversation>", "as <agent>/<id>, or a file from outlast export", name)
  .option("--save <file>", "add it to this case file", name)
  .action(async (source, options) => (await import("./commands/replay.ts")).replayCommand(source, options));

program
  .command("variants")
  .description("compare an agent's variants on real conversations")
  .argument("<agent>", "the agent's name in the config")
  .option("--since <duration>", "only conversations that began this recently (default: 7d)", duration)
  .option("--limit <count>", "how many of each variant to read (default: 200)", upTo(10_000))
  .option(...JSON_OUTPUT)
  .action(async (agent, options) => (await import("./commands/variants.ts")).variants(agent, options));

program
  .command("prune")
  .description("remove the stored blobs of conversations that Temporal no longer has")
  .option("--older-than <duration>", "spare those written to more recently", duration)
  .option("--dry-run", "list them, and remove nothing")
  .option(...JSON_OUTPUT)
  .action(async (options) => (await import("./commands/prune.ts")).prune(options));

addAuditCommands(program);

program
  .command("doctor")
  .description("check Temporal, the worker, the stores and each model")
  .option(...CONFIG)
  .option(...JSON_OUTPUT)
  .action(async (options) => (await import("./commands/doctor.ts")).doctor(options));

await exitAfter(() => program.parseAsync());
