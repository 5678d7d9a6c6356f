import { Connection } from "@temporalio/client";
import { startDevServer } from "outlast/testing";
import { expect, inject, onTestFinished, test } from "vitest";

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
  await expect(fetch(server.uiUrl!)).rejects.toThrow();
});

test("a port in use is named", async () => {
  const port = Number(inject("temporalAddress").split(":")[1]);
  await expect(startDevServer({ port })).rejects.toThrow(`Port ${port}, for the Temporal server, is in use.`);
});
