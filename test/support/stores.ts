import { Connection } from "@temporalio/client";
import { inject, onTestFinished } from "vitest";
import { openStores, type StoreOptions } from "../../stores/index.ts";
import { clusterOf } from "../../temporal/cluster.ts";

/** The stores as a client of the shared server has them. They are closed after the test. */
export async function joinedStores(options: StoreOptions, address = inject("temporalAddress")) {
  const connection = Connection.lazy({ address });
  onTestFinished(() => connection.close());
  const stores = await openStores(options);
  onTestFinished(() => stores.close());
  await stores.join(clusterOf(connection, "default"));
  return stores;
}
