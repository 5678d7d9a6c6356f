// Reaches into the SDK, whose native connection leaves its AsyncLocalStorage enabled when it closes. Before Node 24,
// every promise in the process visits each enabled storage, so each worker that had stopped would slow all other code.
// Checked against the SDK by test/deploy/sdk.test.ts.
import type { NativeConnection } from "@temporalio/worker";

export async function closeConnection(connection: NativeConnection): Promise<void> {
  await connection.close();
  connection.callContextStorage.disable();
}
