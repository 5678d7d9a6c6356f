import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Defer } from "./harness.ts";

/** An address that leads to the test's Temporal until it is cut. */
export async function cuttableLine(target: string, defer: Defer): Promise<{ address: string; cut(): void }> {
  const [host, port] = target.split(":");
  const sockets: Socket[] = [];
  const server = createServer((near) => {
    const far = connect(Number(port), host as string);
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = (): void => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  defer(cut);
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, cut };
}
