import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { ConfigError } from "../core/base/errors.ts";

export interface Place {
  host: string;
  /** With 0, any free one. */
  port: number;
  /** The option that chooses another. */
  flag: string;
}

/** Resolves to the port. */
export async function listen(server: Server, { host, port, flag }: Place): Promise<number> {
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EADDRINUSE") throw error;
    throw new ConfigError(`Port ${port} is in use. Stop what listens there, or choose another with ${flag}.`);
  });
  return (server.address() as AddressInfo).port;
}
