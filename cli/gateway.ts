import { createServer } from "node:http";
import { connect } from "../client/index.ts";
import { OutlastError } from "../core/base/errors.ts";
import type { Config } from "../core/define/config.ts";
import { createGateway } from "../gateway/index.ts";
import { type ListenOptions, listen } from "./listen.ts";
import { note } from "./output/terminal.ts";
import { temporalOptionsOf } from "./temporal-options.ts";

/** Requests that are under way get this long. A send that is cut off can be sent again. */
const GRACE_MS = 5000;
/** Longer than a load balancer's idle minute, so that it never sends on a connection which we are closing. */
const KEEP_ALIVE_MS = 65_000;

export interface RunningGateway {
  port: number;
  agents: readonly string[];
  stop(): Promise<void>;
}

/** Runs the gateway that a config describes. */
export async function startGateway(
  config: Config,
  listenOn: ListenOptions,
  temporalUi?: string,
): Promise<RunningGateway> {
  const client = await connect(temporalOptionsOf(config));
  const agents = config.gateway?.agents ?? Object.keys(config.agents);
  const gateway = createGateway({
    ...config.gateway,
    ...(temporalUi && { temporalUi }),
    agents,
    client,
    onError: onGatewayError,
  });
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, gateway.listener);
  return {
    port: await listen(server, listenOn),
    agents,
    async stop() {
      gateway.close();
      const cutOff = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      // `close` drops only the connections that are idle at that moment, and a stream's becomes so just after.
      const sweep = setInterval(() => server.closeIdleConnections(), 50);
      await new Promise((closed) => server.close(closed));
      clearTimeout(cutOff);
      clearInterval(sweep);
      await client.close();
    },
  };
}

export function onGatewayError(error: unknown): void {
  note(`Gateway: ${error instanceof OutlastError ? error.message : ((error as Error)?.stack ?? error)}`, "red");
}
