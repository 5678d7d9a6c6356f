import { EventEmitter, once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";

export type Network = Awaited<ReturnType<typeof networkTo>>;

const ADDRESS = /127\.0\.0\.1:(\d+)/;

/** Another way to the loopback server that `url` names, on which faults can strike. They may overlap. */
export async function networkTo(url: string) {
  const port = Number(ADDRESS.exec(url)![1]);
  const sockets = new Set<Socket>();
  const traffic = new EventEmitter().setMaxListeners(0);
  const going = { cuts: 0, stalls: 0, losses: 0 };
  /** What a stall holds back, oldest first. */
  const held: (() => void)[] = [];
  const pass = (step: () => void) => (going.stalls > 0 ? held.push(step) : step());

  const server = createServer({ noDelay: true }, (near) => {
    if (going.cuts > 0) return void near.destroy();
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    const ends = [near, far] as const;
    for (const [from, to] of [ends, ends.toReversed()] as [Socket, Socket][]) {
      sockets.add(from.on("error", () => {}));
      from.on("data", (bytes) => {
        if (from === near || going.losses === 0) pass(() => to.write(bytes));
        if (from === near) traffic.emit("request");
      });
      from.on("close", () => sockets.delete(from) && pass(() => to.destroySoon()));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function drop(): void {
    for (const socket of sockets) socket.destroy();
  }
  async function lasting(kind: keyof typeof going, ms: number): Promise<void> {
    going[kind]++;
    await delay(ms);
    going[kind]--;
  }
  return {
    url: url.replace(ADDRESS, `127.0.0.1:${(server.address() as AddressInfo).port}`),
    /** Resolves to true as soon as a client sends something, and to false if none has within that time. */
    carries: (ms: number) => once(traffic, "request", { signal: AbortSignal.timeout(ms) }).then(Boolean, () => false),
    drop,
    /** Drops every connection, and refuses new ones for that long. */
    cut(ms: number): Promise<void> {
      drop();
      return lasting("cuts", ms);
    },
    /** Connections stay open, and all that they carry arrives late. */
    async stall(ms: number): Promise<void> {
      await lasting("stalls", ms);
      if (going.stalls === 0) for (const step of held.splice(0)) step();
    },
    /** The server gets every request and no client gets a reply, until all connections drop. */
    async loseReplies(ms: number): Promise<void> {
      await lasting("losses", ms);
      drop();
    },
    close(): void {
      drop();
      server.close();
    },
  };
}
