// Test files share a process, and this runs for each of them.
import { afterAll, vi } from "vitest";
import { cleanUpProcessesAndFolders } from "./cli.ts";

afterAll(async () => {
  vi.unstubAllEnvs();
  await cleanUpProcessesAndFolders();
});
