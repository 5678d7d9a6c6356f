import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { Exchange, type HttpRequest, type HttpResponse } from "./exchange.ts";

const HOST = "127.0.0.1";
const H2_PREFACE = "PRI";

/** Serves h2c and HTTP/1.1 on one port, which Node does only over TLS, by reading each connection's first bytes. */
export async function listen(
  port: number,
  serve: (exchange: Exchange) => Promise<void>,
): Promise<{ url: string; close(): Promise<void> }> {
  function onRequest(request: HttpRequest, response: HttpResponse): void {
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => {
      // HTTP/2 also ends a request that the client gave up on half way.
      const body = Buffer.concat(chunks);
      if (request.aborted || body.length < Number(request.headers["content-length"])) return;
      const exchange = new Exchange(request, response, body);
      serve(exchange).catch(() => exchange.reset());
    });
  }
  const h1 = http.createServer({ keepAliveTimeout: 0 }, onRequest);
  const h2 = http2.createServer({ maxSessionMemory: 1024, settings: { initialWindowSize: 2 ** 24 } }, onRequest);
  h2.on("session", (session) => session.setLocalWindowSize(2 ** 24));

  const sockets = new Set<net.Socket>();
  const server = net.createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
    socket.on("error", () => socket.destroy());
    socket.on("readable", function route() {
      const start: Buffer | null = socket.read(H2_PREFACE.length);
      if (!start) return;
      socket.off("readable", route);
      socket.unshift(start);
      (start.toString("latin1") === H2_PREFACE ? h2 : h1).emit("connection", socket);
    });
  });
  await once(server.listen(port, HOST), "listening").catch((error: unknown) => {
    throw new ConfigError(`The mock model cannot listen on port ${port} (${causeOf(error)}). Choose another port.`);
  });

  return {
    url: `http://${HOST}:${(server.address() as net.AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}
