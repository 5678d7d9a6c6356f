import { isIPv6 } from "node:net";
import { ConfigError } from "../../core/base/errors.ts";
import type { Config } from "../../core/define/config.ts";
import { isLoopbackHost } from "../../core/define/gateway.ts";
import { HOW_TO_MAKE_A_KEY } from "../../encryption/keys.ts";
import { loadConfig } from "../../workers/load-config.ts";
import { note } from "../output/terminal.ts";
import { stopRequested } from "../process.ts";

interface ServeOptions {
  config?: string;
  port: number;
  host: string;
}

export async function serve({ config: file, port, host }: ServeOptions): Promise<void> {
  const config = await loadConfig(file);
  checkSetUp(config, host);
  const { startGateway } = await import("../gateway.ts");
  const gateway = await startGateway(config, { host, port, flag: "--port" });
  const stopping = stopRequested();
  const url = `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  note(`Gateway ${process.pid} is ready at ${url} with: ${gateway.agents.join(", ")}`, "green");
  if (!config.gateway?.auth) note("It has no authentication, so it serves only this machine.", "dim");
  await stopping;
  await gateway.stop();
}

function checkSetUp({ gateway: { auth } = {} }: Config, host: string): void {
  if (!auth && !isLoopbackHost(host)) {
    throw new ConfigError(
      `Without authentication the gateway serves only this machine, not ${host}. Set gateway.auth.`,
    );
  }
  const forwards = typeof auth === "object" && [auth].flat().some(({ forwardToken }) => forwardToken !== false);
  if (!forwards || process.env.OUTLAST_KEYS) return;
  const fix = "Set OUTLAST_KEYS to the workers' value or, if no MCP server needs tokens, forwardToken to false.";
  throw new ConfigError(`Users' tokens go on to the workers only sealed. ${fix} ${HOW_TO_MAKE_A_KEY}`);
}
