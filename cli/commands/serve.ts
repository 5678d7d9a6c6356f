import { createServer } from "node:http";
import { isIPv6 } from "node:net";
import type { Config } from "../../core/config.ts";
import { ConfigError } from "../../core/errors.ts";
import { isLoopbackHost } from "../../core/gateway.ts";
import { HOW_TO_MAKE_A_KEY } from "../../stores/keys.ts";
import { loadConfig } from "../../workers/load-config.ts";
import { withClient } from "../client.ts";
import { gatewayOf, listen, servedBy } from "../gateway.ts";
import { stopRequested } from "../signals.ts";
import { note } from "../terminal.ts";

export interface ServeOptions {
  config?: string;
  port: number;
  host: string;
}

/** Requests that are under way get this long. A send that is cut off can be sent again. */
const GRACE_MS = 5000;
/** Longer than a load balancer's idle minute, so that it never sends on a connection which we are closing. */
const KEEP_ALIVE_MS = 65_000;

export async function serve({ config: file, port, host }: ServeOptions): Promise<void> {
  const config = await loadConfig(file);
  checkSetUp(config, host);
  await withClient(async (client) => {
    const gateway = await gatewayOf(config, client);
    const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, gateway.listener);
    const stopping = stopRequested(() => process.exit(130));
    await listen(server, { host, port, flag: "--port" });
    const url = `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
    note(`Gateway ${process.pid} is ready at ${url} with: ${servedBy(config).join(", ")}`, "green");
    if (!config.gateway?.auth) note("It has no authentication, so it serves only this machine.", "dim");

    await stopping;
    gateway.close();
    const cutOff = setTimeout(() => server.closeAllConnections(), GRACE_MS);
    // `close` drops only the connections that are idle at that moment, and a stream's becomes so just after.
    const sweep = setInterval(() => server.closeIdleConnections(), 50);
    await new Promise((closed) => server.close(closed));
    clearTimeout(cutOff);
    clearInterval(sweep);
  });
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
