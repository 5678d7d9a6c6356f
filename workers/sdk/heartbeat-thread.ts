// Sends the heartbeats of activities while the main thread is blocked. It speaks gRPC with Node's own modules,
// because Temporal's client would add its memory to every worker, or take too long to load once it is needed.
import { type ClientHttp2Session, connect, type SecureClientSessionOptions } from "node:http2";
import { parentPort, workerData } from "node:worker_threads";

/** A process that is stuck for longer than this counts as dead, so its calls time out. */
const LONGEST_BLOCK_MS = 60_000;
const METHOD = "/temporal.api.workflowservice.v1.WorkflowService/RecordActivityTaskHeartbeat";

export interface ThreadSettings {
  url: string;
  headers: Record<string, string>;
  tls: Pick<SecureClientSessionOptions, "servername"> & { ca?: string; cert?: string; key?: string };
}

/** Each message for an attempt replaces the last, and restarts its wait. One with no `heartbeat` ends it. */
export interface ThreadMessage {
  attempt: string;
  /** `request` is an encoded RecordActivityTaskHeartbeatRequest. */
  heartbeat?: { request: Uint8Array; lateAt: number; repeats: boolean; everyMs: number };
}

const { url, headers, tls } = workerData as ThreadSettings;
const timers = new Map<string, NodeJS.Timeout>();
let session: ClientHttp2Session | undefined;

parentPort?.on("message", ({ attempt, heartbeat }: ThreadMessage) => {
  clearTimeout(timers.get(attempt));
  timers.delete(attempt);
  if (!heartbeat) return;
  const { request, lateAt, repeats, everyMs } = heartbeat;
  const end = performance.now() + LONGEST_BLOCK_MS;
  const beat = (): void => {
    send(request, everyMs);
    if (repeats && performance.now() + everyMs < end) timers.set(attempt, setTimeout(beat, everyMs));
  };
  timers.set(attempt, setTimeout(beat, Math.max(0, lateAt - Date.now())));
});

/** The answer is not read: only the main thread can act on a cancel, and its own next heartbeat brings that. */
function send(request: Uint8Array, timeoutMs: number): void {
  if (!session || session.closed || session.destroyed) {
    const opened = connect(url, tls).on("error", () => {});
    // A connection that is kept between blocks may have been dropped on the way, with no word of it.
    opened.setTimeout(2 * timeoutMs, () => opened.destroy());
    session = opened;
  }
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(request.length, 1);
  session
    .request({
      ...headers,
      ":method": "POST",
      ":path": METHOD,
      "content-type": "application/grpc",
      te: "trailers",
      "grpc-timeout": `${timeoutMs}m`,
    })
    .on("error", () => {})
    .resume()
    .end(Buffer.concat([prefix, request]));
}
