import type { TestProject } from "vitest/node";
import { startDevServer } from "../../testing/dev-server.ts";

declare module "vitest" {
  interface ProvidedContext {
    /** One server for every test file: use a task queue and ids of your own, and never restart it. */
    temporalAddress: string;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const server = await startDevServer();
  project.provide("temporalAddress", server.address);
  process.env.OUTLAST_TEST_ADDRESS = server.address;
  return server.stop;
}
