import { type ClientHttp2Session, connect } from "node:http2";
import type { Readable } from "node:stream";

const STREAMS_PER_CONNECTION = 100;
/** Shorter than the idle timeouts of load balancers and NAT gateways, which drop a connection without a word. */
const IDLE_MS = 50_000;

interface Request {
  protocol: string;
  hostname: string;
  port?: number;
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

interface Response {
  statusCode: number;
  headers: Record<string, string>;
  body: Readable;
}

interface Connection {
  session: ClientHttp2Session;
  streams: number;
  /** A request on it was abandoned, perhaps for its silence, and it has not answered a ping since. */
  suspect: boolean;
}

const pools = new Map<string, Set<Connection>>();

/**
 * The SDK's request handler, over connections that all models share. The SDK's own opens one for each request, and
 * when told to share, it ignores the server's stream limit and keeps using a connection that has gone silent.
 */
export const sharedConnections = {
  metadata: { handlerProtocol: "h2" },
  updateHttpClientConfig: (): void => {},
  httpHandlerConfigs: (): Record<string, never> => ({}),

  handle(request: Request, { abortSignal }: { abortSignal?: AbortSignal } = {}): Promise<{ response: Response }> {
    return new Promise((resolve, reject) => {
      abortSignal?.throwIfAborted();
      const connection = connectionTo(
        `${request.protocol}//${request.hostname}${request.port ? `:${request.port}` : ""}`,
      );
      const { session } = connection;
      const stream = session.request(
        { ...request.headers, ":method": request.method, ":path": request.path },
        abortSignal && { signal: abortSignal },
      );
      if (connection.streams++ === 0) session.ref();
      stream.on("error", reject);
      stream.once("response", ({ ":status": statusCode = 0, ...headers }) => {
        resolve({ response: { statusCode, headers: headers as Record<string, string>, body: stream } });
      });
      // An aborted stream closes later, by when a retry may have picked the same connection.
      const onAbort = (): void => distrust(connection);
      abortSignal?.addEventListener("abort", onAbort);
      stream.once("close", () => {
        abortSignal?.removeEventListener("abort", onAbort);
        reject(new Error("The connection closed before a response came"));
        release(connection);
      });
      stream.end(request.body);
    });
  },
};

function connectionTo(origin: string): Connection {
  const pool = pools.get(origin) ?? new Set();
  pools.set(origin, pool);
  for (const connection of pool) if (hasFreeStream(connection)) return connection;

  // In megabytes. At the default of 10, one request with attachments makes Node refuse the streams beside it.
  const session = connect(origin, { maxSessionMemory: 4096 });
  const connection = { session, streams: 0, suspect: false };
  pool.add(connection);
  // An error also reaches each stream, which reports it.
  for (const event of ["error", "goaway", "close"]) session.on(event, () => pool.delete(connection));
  session.setTimeout(IDLE_MS);
  session.on("timeout", () => connection.streams === 0 && session.destroy());
  return connection;
}

function hasFreeStream({ session, streams, suspect }: Connection): boolean {
  if (suspect || session.closed || session.destroyed) return false;
  return streams < Math.min(session.remoteSettings.maxConcurrentStreams ?? Infinity, STREAMS_PER_CONNECTION);
}

function distrust(connection: Connection): void {
  const { session, suspect } = connection;
  connection.suspect = true;
  if (suspect || session.connecting || session.closed || session.destroyed) return;
  session.ping((error) => {
    connection.suspect = error !== null;
  });
}

function release(connection: Connection): void {
  const { session } = connection;
  if (--connection.streams > 0 || session.destroyed) return;
  if (connection.suspect || session.connecting) session.destroy();
  else session.unref();
}
