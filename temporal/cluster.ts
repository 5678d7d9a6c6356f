import type { ConnectionLike } from "@temporalio/client";
import { hashText } from "../core/base/hash.ts";
import { createRecord, readRecord } from "./records.ts";

/** What blob storage needs to know from Temporal. */
export interface Cluster {
  /** Differs between two clusters' namespaces of the same name, and is the same in a namespace's replicas. */
  namespaceId(): Promise<string>;
  /** Whether this namespace has ever had a store at that location. */
  hasUsed(location: string): Promise<boolean>;
  noteUse(location: string): Promise<void>;
}

const RPC_MS = 5000;

export function clusterOf(
  connection: Pick<ConnectionLike, "workflowService" | "withDeadline">,
  namespace: string,
): Cluster {
  const service = connection.workflowService;
  const ask = <T>(request: () => Promise<T>): Promise<T> => connection.withDeadline(Date.now() + RPC_MS, request);
  const recordOf = (location: string) => ({ namespace, kind: "storage", name: hashText(location) }) as const;
  const hasUsed = async (location: string): Promise<boolean> =>
    (await ask(() => readRecord(service, recordOf(location)))) !== undefined;
  let id: string | undefined;
  return {
    async namespaceId() {
      id ??= (await ask(() => service.describeNamespace({ namespace }))).namespaceInfo?.id ?? "";
      return id;
    },
    hasUsed,
    async noteUse(location) {
      if (!(await hasUsed(location))) await ask(() => createRecord(service, recordOf(location), {}));
    },
  };
}
