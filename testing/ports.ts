import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { ConfigError } from "../core/base/errors.ts";
import { causeOf } from "../core/base/text.ts";

export const HOST = "127.0.0.1";

/** A port that was asked for cannot be used. */
export class PortError extends ConfigError {}

/** Checks that the wanted port is free, or picks one that stays so while another program starts on it. */
export async function claimPort(wanted: number | undefined, purpose: string): Promise<number> {
  const probe = createServer((socket) => socket.destroy());
  await once(probe.listen(wanted ?? 0, HOST), "listening").catch((error: NodeJS.ErrnoException) => {
    const why =
      error.code === "EADDRINUSE" ? "is in use. Stop what listens there" : `is refused (${causeOf(error)}). Allow it`;
    throw new PortError(`Port ${wanted}, for ${purpose}, ${why}, or choose another port.`);
  });
  try {
    const { port } = probe.address() as AddressInfo;
    // Linux may give a freed port to the next socket that asks for any, such as one of the server's own. A connection
    // that the probe closes leaves it in TIME_WAIT for a minute, in which only a listener that names it can have it.
    if (process.platform === "linux") await once(connect(port, HOST).resume(), "close");
    return port;
  } finally {
    await once(probe.close(), "close");
  }
}
