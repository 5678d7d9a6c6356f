import type { Command } from "commander";
import { ACTOR, BY, CONFIG, duration, name, port, TENANT } from "../arguments.ts";

export function addServerCommands(program: Command): void {
  program
    .command("init")
    .description("write a starter project")
    .argument("[folder]", "where to write it", name, ".")
    .action(async (folder) => (await import("../commands/init.ts")).init(folder));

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
    .option("--no-gateway", "run without the chat page and its API")
    .action(async (options) => (await import("../commands/dev.ts")).dev(options));

  program
    .command("worker")
    .description("run a worker until SIGTERM or SIGINT")
    .option(...CONFIG)
    .option("--tool-queue <name>", "run only the tools that have this taskQueue", name)
    .option("--health-address <[host:]port>", "serve /healthz and /readyz there", name)
    .option("--metrics-address <[host:]port>", "serve /metrics there, for Prometheus", name)
    .option("--shutdown-grace <duration>", "how long running calls get to finish at shutdown (default: 60s)", duration)
    .action(async (options) => (await import("../commands/worker.ts")).worker(options));

  program
    .command("serve")
    .description("serve the agents over HTTP, with a chat page")
    .option(...CONFIG)
    .option("--port <port>", "the port", port, 8080)
    .option("--host <address>", "the address; any but loopback needs gateway.auth in the config", name, "127.0.0.1")
    .action(async (options) => (await import("../commands/serve.ts")).serve(options));

  program
    .command("acp")
    .description("serve an agent to an editor, with the Agent Client Protocol on stdin and stdout")
    .argument("<agent>", "the agent's name in the config", name)
    .option(...CONFIG)
    .option(...ACTOR)
    .option(...TENANT)
    .option(...BY)
    .action(async (agent, options) => (await import("../commands/acp.ts")).acp(agent, options));

  program
    .command("codec-server")
    .description("let Temporal's UI and CLI read encrypted and stored payloads")
    .option("--port <port>", "the port", port, 8234)
    .option(
      "--host <address>",
      "the address; any but loopback needs --issuer or OUTLAST_CODEC_TOKEN",
      name,
      "127.0.0.1",
    )
    .option("--origin <url...>", "the Temporal UI's origin, like http://localhost:8233")
    .option("--issuer <url>", "accept this issuer's JWTs", name)
    .option("--audience <name>", "the audience that a JWT must have", name)
    .option("--jwks-url <url>", "where the issuer's keys are (default: .well-known/jwks.json under the issuer)", name)
    .option("--claim <name=value...>", "the claims that a JWT must have")
    .action(async (options) => (await import("../commands/codec-server.ts")).codecServer(options));
}
