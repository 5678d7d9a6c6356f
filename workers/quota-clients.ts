import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { Client, Connection } from "@temporalio/client";
import type { DataConverter } from "@temporalio/common";
import type { NativeConnection } from "@temporalio/worker";
import type { Clients } from "../activities/quota/server.ts";
import type { ResolvedSettings } from "../core/base/settings.ts";
import type { Security } from "../temporal/security.ts";

interface Reach extends Pick<ResolvedSettings, "address" | "namespace"> {
  security: Security;
  dataConverter: DataConverter;
}

/** What pacers reach Temporal with. A poll on the worker's own connection could not be aborted at shutdown. */
export function quotaClients(connection: NativeConnection, reach: Reach): Clients & { close(): Promise<void> } {
  const { address, namespace, security, dataConverter } = reach;
  // Workers are counted by identity, and containers can share both a process id and a host name.
  const identity = `${process.pid}@${hostname()}/${randomUUID().slice(0, 8)}`;
  let polling: Client | undefined;
  return {
    temporal: new Client({ connection, namespace, identity, dataConverter }),
    get polling() {
      // No interceptors, since the SDK's own would retry a poll that has run out.
      polling ??= new Client({ connection: Connection.lazy({ address, ...security, interceptors: [] }), namespace });
      return polling;
    },
    close: async () => polling?.connection.close(),
  };
}
