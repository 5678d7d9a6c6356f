import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { ConfigError } from "./errors.ts";
import { causeOf } from "./text.ts";

export interface Listening {
  url: string;
  close(): Promise<void>;
}

/** Reads `port` or `host:port`. The host defaults to loopback, and port 0 is any free one. */
export function addressIn(setting: string | number, name: string): { host: string; port: number } {
  const [, bracketed, plain, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]+)):)?(\d{1,5})$/i.exec(String(setting)) ?? [];
  if (port && Number(port) <= 65_535) return { host: bracketed ?? plain ?? "127.0.0.1", port: Number(port) };
  throw new ConfigError(`${name} must be a port, like 8080, or a host and a port, like 0.0.0.0:8080.`);
}

export async function listen(server: Server, setting: string | number, name: string): Promise<Listening> {
  const { host, port } = addressIn(setting, name);
  await new Promise<void>((resolve, reject) => {
    server.once("error", reject).listen(port, host, () => {
      server.off("error", reject);
      resolve();
    });
  }).catch((error: unknown) => {
    throw new ConfigError(`${name}: ${causeOf(error)}. Choose another address, or stop what listens there.`);
  });
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
