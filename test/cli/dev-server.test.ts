import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { Connection } from "@temporalio/client";
import { startDevServer } from "outlast/testing";
import { expect, inject, onTestFinished, vi } from "vitest";
import { findProgram } from "../../testing/programs.ts";
import { test } from "../support/harness.ts";
import { freePorts } from "../support/service.ts";

async function namespaceId(address: string): Promise<unknown> {
  const connection = await Connection.connect({ address });
  const { namespaceInfo } = await connection.workflowService.describeNamespace({ namespace: "default" });
  await connection.close();
  return namespaceInfo?.id;
}

test("a restarted server has the same address, data and UI", async () => {
  const server = await startDevServer({ ui: true });
  onTestFinished(server.stop);
  const before = await namespaceId(server.address);
  await server.restart();
  expect(await namespaceId(server.address)).toBe(before);
  expect((await fetch(server.uiUrl!)).status).toBe(200);
  await server.stop();
  await expect(fetch(server.uiUrl!)).rejects.toThrow("fetch failed");
});

test("a port in use is named", async () => {
  const port = Number(inject("temporalAddress").split(":")[1]);
  await expect(startDevServer({ port })).rejects.toThrow(`Port ${port}, for the Temporal server, is in use.`);
});

test("a port that was picked goes to no socket that asks for any", async () => {
  const picked = new Set(await freePorts(100));
  const given: number[] = [];
  // Of ports that were merely freed, Linux would give out about ten again.
  for (let n = 0; n < 1000; n++) {
    const other = createServer().listen(0, "127.0.0.1");
    await once(other, "listening");
    given.push((other.address() as AddressInfo).port);
    await once(other.close(), "close");
  }
  expect([picked.size, given.filter((port) => picked.has(port))]).toEqual([100, []]);
});

test("a server that panics at its start says why", async ({ folder, defer }) => {
  const [[port], program] = [await freePorts(1), join(folder, "temporal")];
  const script = `#!/bin/sh\nexec "${await findProgram("temporal")}" "$@" --metrics-port=${port}\n`;
  await writeFile(program, script, { mode: 0o755 });
  vi.stubEnv("OUTLAST_TEMPORAL_BIN", program);
  defer(vi.unstubAllEnvs);
  await expect(startDevServer({ port: port! })).rejects.toThrow(/did not start: .*address already in use/);
});
