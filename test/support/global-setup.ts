import { setTimeout as delay } from "node:timers/promises";
import { Connection } from "@temporalio/client";
import type { TestProject } from "vitest/node";
import { PROBE_QUERY } from "../../core/wire/search.ts";
import { DYNAMIC_CONFIG, startDevServer } from "../../testing/dev-server.ts";

declare module "vitest" {
  interface ProvidedContext {
    /** One server for every test file: use a task queue and ids of your own, and never restart it. */
    temporalAddress: string;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  Object.assign(DYNAMIC_CONFIG, {
    // A dev server reads the search attributes from its database at every use, which is a third of all its reads.
    "system.forceSearchAttributesCacheRefreshOnRead": false,
    // Each finished test's task queue would run its timers for five more minutes. This must outlast a poll of 60 s.
    "matching.maxTaskQueueIdleTime": "90s",
  });
  const server = await startDevServer();
  await untilAttributesAreCached(server.address);
  project.provide("temporalAddress", server.address);
  process.env.OUTLAST_TEST_ADDRESS = server.address;
  return server.stop;
}

async function untilAttributesAreCached(address: string): Promise<void> {
  const connection = await Connection.connect({ address });
  const probe = () => connection.workflowService.countWorkflowExecutions({ namespace: "default", query: PROBE_QUERY });
  while (!(await probe().catch(() => false))) await delay(100);
  await connection.close();
}
