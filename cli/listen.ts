import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server } from "node:net";
import { pipeline } from "node:stream";
import { ConfigError } from "../core/base/errors.ts";

export interface ListenOptions {
  host: string;
  /** 0 is any free port. */
  port: number;
  /** The flag that an error names if the port is in use. */
  flag: string;
}

/** Resolves to the port. */
export async function listen(server: Server, { host, port, flag }: ListenOptions): Promise<number> {
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EADDRINUSE") throw error;
    throw new ConfigError(`Port ${port} is in use. Stop what listens there, or choose another with ${flag}.`);
  });
  return (server.address() as AddressInfo).port;
}

const HOST = "127.0.0.1";

export interface GatewayProxy {
  url: string;
  /** Later connections go to this port. Those that come before the first call wait for it. */
  forwardTo(port: number): void;
}

/**
 * A TCP proxy that keeps the address of `outlast dev`'s gateway fixed. The gateway itself runs in the worker's process,
 * since its policies are code in the config, so each reload starts it on a new port.
 */
export async function openGatewayProxy(port: number): Promise<GatewayProxy> {
  let current: number | undefined;
  let opened = (_: number): void => {};
  const first = new Promise<number>((resolve) => {
    opened = resolve;
  });
  const server = createServer({ noDelay: true }, async (outer) => {
    outer.on("error", () => {});
    const inner = connect({ host: HOST, port: current ?? (await first), noDelay: true });
    pipeline(outer, inner, outer, () => inner.destroy());
  });
  return {
    url: `http://${HOST}:${await listen(server, { host: HOST, port, flag: "--gateway-port" })}`,
    forwardTo(next) {
      current = next;
      opened(next);
    },
  };
}
