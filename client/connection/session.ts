import { setMaxListeners } from "node:events";
import { Connection, ServiceError, Client as Temporal } from "@temporalio/client";
import { LRUCache } from "lru-cache";
import { ConfigError, OutlastError } from "../../core/base/errors.ts";
import {
  checkSettings,
  noNamespaceMessage,
  type ResolvedSettings,
  resolveSettings,
  type Settings,
} from "../../core/base/settings.ts";
import { type Duration, toMs } from "../../core/base/time.ts";
import { timeoutOption } from "../../core/checks/options.ts";
import { clientConnectionOption, clientInterceptorsOption, dataConverterOption } from "../../core/checks/temporal.ts";
import type { ClientInterceptors, DataConverter } from "../../core/define/temporal.ts";
import { openStores, type Stores } from "../../stores/index.ts";
import { clusterOf } from "../../temporal/cluster.ts";
import { isNotFound } from "../../temporal/grpc.ts";
import { connectionError, type Security, securityError, securityOf } from "../../temporal/security.ts";
import { KeyCheck } from "./key-check.ts";
import type { Link } from "./link.ts";
import { serverClock } from "./server-clock.ts";

export interface ConnectOptions extends Settings {
  /**
   * How long a send waits for Temporal, and how long a decision or a read may take. It never limits a turn. Default
   * `"15s"`.
   */
  timeout?: Duration;
  /**
   * The same payload codecs as the workers have.
   * @see docs/reference/temporal.md#your-codec-interceptors-and-connection
   */
  dataConverter?: DataConverter | undefined;
  /** Interceptors for Temporal's client. */
  interceptors?: ClientInterceptors | undefined;
  /** Your own connection to Temporal, in place of `address`, `tls` and `apiKey`. `close()` leaves it open. */
  connection?: Connection | undefined;
}

/** What everything made from one `connect` shares. */
export interface Session {
  settings: ResolvedSettings;
  timeoutMs: number;
  temporal: Temporal;
  stores: Stores;
  keyCheck: KeyCheck;
  /** The time by Temporal's clock, in epoch milliseconds, to compare with any time that Temporal gave. */
  serverNow(): Promise<number>;
  /** Aborts when the client is closed. */
  closing: AbortSignal;
  /** The conversations in use. */
  links: Map<string, Link>;
  /** How far each recent conversation's history has been watched, so that the next turn need not read it again. */
  watched: LRUCache<string, Uint8Array>;
  /** The conversations with a `send` update that is overdue. Further messages to them do not wait for a worker. */
  overdue: Set<string>;
  /** When the client last checked whether any worker polls, and whether it has warned that none does. */
  workerCheck: { at: number; hasWarned: boolean };
  close(): Promise<void>;
}

const CONNECT_MS = 5000;
const CHANNEL = {
  "grpc.max_receive_message_length": 64 * 1024 * 1024,
  // gRPC's own default lets a client sleep for two minutes after the server is back.
  "grpc.max_reconnect_backoff_ms": 2000,
};

const OWN_OPTIONS = {
  timeout: timeoutOption.optional(),
  dataConverter: dataConverterOption,
  interceptors: clientInterceptorsOption,
  connection: clientConnectionOption,
};

export async function openSession(options: ConnectOptions): Promise<Session> {
  checkSettings(options, OWN_OPTIONS, "connect");
  const { dataConverter, interceptors, connection: given } = options;
  const settings = resolveSettings({ ...options, address: given?.options?.address ?? options.address }, process.env);
  const security = securityOf(settings, options.env ?? process.env);
  const connection = given ?? (await openConnection(settings, security));
  const disconnect = async (): Promise<void> => (given ? undefined : connection.close());
  try {
    await checkNamespace(connection, settings, security);
    const stores = await openStores({ ...settings, dataConverter });
    await stores.join(clusterOf(connection, settings.namespace)).catch(async (error: unknown) => {
      await stores.close();
      throw error;
    });
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const keyCheck = new KeyCheck(connection, settings, stores, controller.signal);
    return {
      settings,
      stores,
      keyCheck,
      serverNow: serverClock(connection, settings.namespace, controller.signal),
      timeoutMs: toMs(options.timeout ?? "15s"),
      temporal: new Temporal({
        connection,
        namespace: settings.namespace,
        dataConverter: stores.dataConverter,
        interceptors: { ...interceptors, workflow: [...(interceptors?.workflow ?? []), keyCheck.interceptor] },
      }),
      closing: controller.signal,
      links: new Map(),
      watched: new LRUCache({ max: 10_000 }),
      overdue: new Set(),
      workerCheck: { at: -Infinity, hasWarned: false },
      async close() {
        if (controller.signal.aborted) return;
        controller.abort(
          new OutlastError("The client is closed. Its conversations go on: connect again to reach them."),
        );
        await Promise.all([disconnect(), stores.close()]);
      },
    };
  } catch (error) {
    await disconnect();
    throw error;
  }
}

async function openConnection(settings: ResolvedSettings, security: Security): Promise<Connection> {
  let connection: Connection | undefined;
  try {
    connection = Connection.lazy({
      address: settings.address,
      ...security,
      connectTimeout: CONNECT_MS,
      channelArgs: CHANNEL,
      // We retry for ourselves. The SDK's retry runs on a timer, which crashes the process if it fires after `close`.
      interceptors: [],
    });
    // Waiting for the connection would hide why a handshake or a login fails. A request says so at once.
    if (security.tls) await refuseBadSecurity(connection, settings, security);
    await connection.ensureConnected();
    return connection;
  } catch (cause) {
    await connection?.close();
    if (cause instanceof ConfigError) throw cause;
    throw connectionError(settings, security, cause instanceof ServiceError ? cause.cause : cause);
  }
}

async function refuseBadSecurity(
  connection: Connection,
  settings: ResolvedSettings,
  security: Security,
): Promise<void> {
  const ask = () => connection.workflowService.getSystemInfo({});
  const refusal = await connection.withDeadline(Date.now() + CONNECT_MS, ask).then(
    () => undefined,
    (error: unknown) => securityError(settings, security, error),
  );
  if (refusal) throw refusal;
}

async function checkNamespace(connection: Connection, settings: ResolvedSettings, security: Security): Promise<void> {
  const { namespace } = settings;
  await connection
    .withDeadline(Date.now() + CONNECT_MS, () => connection.workflowService.describeNamespace({ namespace }))
    .catch((error: unknown) => {
      if (isNotFound(error)) throw new ConfigError(noNamespaceMessage(settings));
      const refusal = securityError(settings, security, error);
      if (refusal) throw refusal;
    });
}
