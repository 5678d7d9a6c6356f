import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

export type Points = Awaited<ReturnType<typeof startPoints>>;

/**
 * Lets a test see, and stop, code in another process. That code calls `fetch(POINTS_URL + "/name")` at each point
 * that matters, and this server counts it and may hold it there.
 */
export async function startPoints() {
  const counts = new Map<string, number>();
  const holds = new Map<string, (release: () => void) => void>();
  const arrivals = new EventEmitter();
  const server = createServer((request, response) => {
    const name = decodeURIComponent(request.url!.slice(1));
    counts.set(name, (counts.get(name) ?? 0) + 1);
    const hold = holds.get(name) ?? ((release) => release());
    holds.delete(name);
    hold(() => response.end());
    arrivals.emit("arrival");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const count = (name: string) => counts.get(name) ?? 0;

  return {
    env: { POINTS_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}` },
    count,
    /** Holds the next arrival at a point. It resolves then, to the function that lets the code go on. */
    hold: (name: string) => new Promise<() => void>((resolve) => holds.set(name, resolve)),
    async reached(name: string, times = 1) {
      while (count(name) < times) await once(arrivals, "arrival");
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
