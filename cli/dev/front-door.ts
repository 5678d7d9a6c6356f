import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { listen } from "../listen.ts";

const HOST = "127.0.0.1";

export interface FrontDoor {
  url: string;
  /** Later connections go to this port. Those that come before the first call wait for it. */
  leadTo(port: number): void;
}

/**
 * The one port of `outlast dev`'s gateway. The gateway itself runs beside each worker, since its policies are the
 * config's code, so that a reload changes both and the address stays.
 */
export async function openFrontDoor(port: number): Promise<FrontDoor> {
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
    leadTo(next) {
      current = next;
      opened(next);
    },
  };
}
