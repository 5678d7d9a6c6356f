import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Defer } from "./harness.ts";

/** An address that leads to `target`, except between `cut` and `mend`. A cut drops connections and refuses new ones. */
export async function networkTo(target: string, defer: Defer) {
  const [host, port] = target.split(":");
  const sockets = new Set<Socket>();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const far = connect(Number(port), host as string);
    for (const socket of [near, far])
      sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
    near.pipe(far).pipe(near);
    near.on("close", () => far.destroy());
    far.on("close", () => near.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = (): void => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  defer(() => {
    cut();
    server.close();
  });
  const mend = (): void => {
    isCut = false;
  };
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, cut, mend };
}
