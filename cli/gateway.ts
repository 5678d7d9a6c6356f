import { once } from "node:events";
import type { Server } from "node:net";
import type { Client } from "../client/index.ts";
import type { Config } from "../core/config.ts";
import { ConfigError, OutlastError } from "../core/errors.ts";
import type { Gateway } from "../gateway/index.ts";
import { note } from "./terminal.ts";

/** The gateway that a config describes. */
export async function gatewayOf(config: Config, client: Client, temporalUi?: string): Promise<Gateway> {
  const { createGateway } = await import("../gateway/index.ts");
  return createGateway({ temporalUi, ...config.gateway, agents: servedBy(config), client, onError });
}

export function servedBy(config: Config): readonly string[] {
  return config.gateway?.agents ?? Object.keys(config.agents);
}

export async function listen(
  server: Server,
  { host, port, flag }: { host: string; port: number; flag: string },
): Promise<void> {
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EADDRINUSE") throw error;
    throw new ConfigError(`Port ${port} is in use. Stop what listens there, or choose another with ${flag}.`);
  });
}

function onError(error: unknown): void {
  note(`Gateway: ${error instanceof OutlastError ? error.message : ((error as Error)?.stack ?? error)}`, "red");
}
