// Goes around the SDK in two ways, so that a blocked event loop or a shutdown does not lose an attempt:
// - The SDK sends no heartbeat while the event loop is blocked. So each beat hands its request to a thread, which sends
//   it only if the next beat is late. The thread dies with the process, so a kill is noticed as soon as ever.
// - The SDK has no event for the start of a shutdown, which it also begins on a signal. So `shutdown` is wrapped.
// Checked against the SDK by test/deploy/buggy-tools.test.ts.

import { setMaxListeners } from "node:events";
import type { Context } from "@temporalio/activity";
import proto from "@temporalio/proto";
import type { ActivityInterceptorsFactory, Worker as TemporalWorker } from "@temporalio/worker";
import { CancelWatch } from "../../activities/cancel-watch.ts";
import { type Backup, type HeartbeatHost, heartbeatHosts } from "../../activities/heartbeat.ts";
import { serializationContextOf } from "../../activities/workflow.ts";
import type { ResolvedSettings } from "../../core/base/settings.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Envelope } from "../../core/wire/activities.ts";
import type { Security } from "../../temporal/security.ts";
import { type Lease, leaseThread } from "./heartbeat-lease.ts";
import type { ThreadSettings } from "./heartbeat-thread.ts";

const { RecordActivityTaskHeartbeatRequest: HeartbeatRequest } = proto.temporal.api.workflowservice.v1;
const TEMPORAL_PORT = 7233;
const NO_ADDRESS =
  "Calls may time out if a tool blocks the event loop. To prevent that, give createWorker the address of its connection too.";

/** The worker's side of its activities' heartbeats. */
export class WorkerHeartbeats implements HeartbeatHost {
  readonly #grace = new AbortController();
  readonly graceOver: AbortSignal = this.#grace.signal;
  readonly cancels = new CancelWatch();
  readonly #settings: ThreadSettings | undefined;
  readonly #warn: (message: string) => void;
  readonly #latest = new Map<Context, Backup & { encoding: Promise<Uint8Array> }>();
  #thread: Lease | undefined;
  #graceTimer: NodeJS.Timeout | undefined;

  /** With no `settings`, the server's address is not known, so no heartbeat is backed up. */
  constructor(settings: ResolvedSettings | undefined, security: Security, warn: (message: string) => void) {
    this.#settings = settings && threadSettingsOf(settings, security);
    this.#warn = warn;
    if (!settings) warn(NO_ADDRESS);
    // Every running activity listens.
    setMaxListeners(0, this.graceOver);
  }

  readonly interceptor: ActivityInterceptorsFactory = (context) => {
    heartbeatHosts.set(context, this);
    return {};
  };

  watchShutdown(worker: TemporalWorker): void {
    const shutdown = worker.shutdown.bind(worker);
    worker.shutdown = (): void => {
      shutdown();
      this.#graceTimer ??= setTimeout(() => this.#grace.abort(), worker.options.shutdownGraceTimeMs);
    };
  }

  async backUp(context: Context, backup: Backup): Promise<void> {
    const { envelope } = backup;
    const { base64TaskToken: attempt, heartbeatTimeoutMs } = context.info;
    if (!heartbeatTimeoutMs || !this.#settings) return;
    const known = this.#latest.get(context);
    const encoding = known?.envelope === envelope ? known.encoding : encodeRequest(context, envelope);
    this.#latest.set(context, { ...backup, encoding });
    try {
      const request = await encoding;
      // Newer details may have been encoded first, or the call may have ended.
      const latest = this.#latest.get(context);
      if (latest?.encoding !== encoding) return latest && (await this.backUp(context, latest));
      const { lateAt, repeats } = latest;
      this.#thread ??= leaseThread(this.#settings, (error) => this.#failed(error));
      this.#thread.post({
        attempt,
        heartbeat: { request, lateAt, repeats, everyMs: Math.ceil(heartbeatTimeoutMs / 3) },
      });
    } catch (error) {
      this.#failed(error);
    }
  }

  release(context: Context): void {
    if (this.#latest.delete(context)) this.#thread?.post({ attempt: context.info.base64TaskToken });
  }

  close(): void {
    clearTimeout(this.#graceTimer);
    this.#grace.abort();
    for (const context of this.#latest.keys()) this.release(context);
    this.#thread?.end();
  }

  #failed(error: unknown): void {
    this.#warn(`Calls may time out if a tool blocks the event loop, since backup heartbeats failed: ${causeOf(error)}`);
  }
}

/** The request carries all the details, because the server replaces them at each heartbeat, and would lose the mark. */
async function encodeRequest({ client, info }: Context, envelope: Envelope): Promise<Uint8Array> {
  const { identity, namespace, loadedDataConverter } = client.options;
  let payloads = [loadedDataConverter.payloadConverter.toPayload(envelope)];
  for (const codec of loadedDataConverter.payloadCodecs)
    payloads = await codec.encode(payloads, serializationContextOf(info));
  const request = { identity, namespace, taskToken: info.taskToken, details: { payloads } };
  // A copy, since the encoder's buffer is a slice of a pool, and all of that would be cloned for the thread.
  return new Uint8Array(HeartbeatRequest.encode(request).finish());
}

function threadSettingsOf({ address, namespace }: ResolvedSettings, { tls, apiKey }: Security): ThreadSettings {
  const pem = (bytes: Uint8Array | undefined): string | undefined => bytes && Buffer.from(bytes).toString();
  const { serverNameOverride, serverRootCACertificate, clientCertPair } = tls || {};
  return {
    url: `${tls ? "https" : "http"}://${/:\d+$/.test(address) ? address : `${address}:${TEMPORAL_PORT}`}`,
    headers: { "temporal-namespace": namespace, ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
    tls: {
      ...(serverNameOverride && { servername: serverNameOverride }),
      ca: pem(serverRootCACertificate),
      cert: pem(clientCertPair?.crt),
      key: pem(clientCertPair?.key),
    },
  };
}
