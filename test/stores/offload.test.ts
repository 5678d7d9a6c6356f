import { randomUUID } from "node:crypto";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, Connection, WithStartWorkflowOperation } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { describe, expect, inject, it, onTestFinished, vi } from "vitest";
import { SIZES } from "../../core/base/sizes.ts";
import { causeOf } from "../../core/base/text.ts";
import { pruneBlobs } from "../../stores/index.ts";
import { joinedStores } from "../support/stores.ts";

const address = inject("temporalAddress");
const LARGE = "x".repeat(3 * 1024 ** 2);
const allGone = { exists: async () => false, olderThanMs: 0 };
if (!Runtime._instance) Runtime.install({ logger: new DefaultLogger("ERROR") });

async function setUp() {
  const storage = await mkdtemp(join(tmpdir(), "outlast-offload-"));
  onTestFinished(() => rm(storage, { recursive: true }));
  const { blobs, dataConverter } = await joinedStores({ namespace: "default", storage });
  const connection = await Connection.connect({ address });
  onTestFinished(() => connection.close());
  return { storage, blobs: blobs!, dataConverter, client: new Client({ connection, dataConverter }) };
}

describe("large payloads", () => {
  it("travel every path through storage, each as a blob of its workflow", async () => {
    const { storage, blobs, dataConverter, client } = await setUp();
    const [workflowId, taskQueue] = [`agent/${randomUUID()}`, randomUUID()];
    const connection = await NativeConnection.connect({ address });
    onTestFinished(() => connection.close());
    const worker = await Worker.create({
      connection,
      taskQueue,
      dataConverter,
      workflowsPath: fileURLToPath(new URL("offload-workflow.ts", import.meta.url)),
      activities: { echo: async (text: string) => `${text}>echo` },
    });

    const handle = client.workflow.getHandle(workflowId);
    const result = await worker.runUntil(async () => {
      const start = { workflowId, taskQueue, workflowIdConflictPolicy: "USE_EXISTING" } as const;
      await client.workflow.executeUpdateWithStart("send", {
        args: [`${LARGE}>update`],
        startWorkflowOperation: new WithStartWorkflowOperation("relay", start),
      });
      const read = await vi.waitUntil(() => handle.query<string>("read"), { timeout: 40_000 });
      await handle.signal("end", `${read}>signal`);
      return handle.result();
    });
    expect(result.slice(LARGE.length)).toBe(">update>input>echo>echo>rollover>query>signal>result");

    const files = (await readdir(storage, { recursive: true })).filter((path) => path.endsWith(".blob"));
    const stored = await Promise.all(files.map((path) => readFile(join(storage, path), "latin1")));
    const paths = stored.map((text) => text.slice(text.lastIndexOf(">") + 1, -1)).sort();
    expect(paths).toEqual(["echo", "echo", "input", "query", "result", "rollover", "signal", "update"]);
    expect(await pruneBlobs(blobs, allGone)).toMatchObject({ conversations: [workflowId], blobs: files.length });

    const reader = new Client({ connection: client.connection, dataConverter });
    const error = await reader.workflow.result(workflowId).catch((thrown) => thrown);
    expect(causeOf(error, 1000)).toContain(`is not in OUTLAST_STORAGE (${storage})`);
  });

  it("stay in history below the threshold", async () => {
    const { storage, client } = await setUp();
    const args = ["x".repeat(SIZES.offload - 100)];
    const handle = await client.workflow.start("relay", { workflowId: randomUUID(), taskQueue: randomUUID(), args });
    await handle.terminate();
    expect(await readdir(storage, { recursive: true })).toEqual(["outlast-v1"]);
  });

  it("are never pruned if Temporal ties them to no workflow, or to another namespace", async () => {
    const { blobs, dataConverter } = await setUp();
    const driver = dataConverter.externalStorage!.drivers[0]!;
    const limiter = { permit: <T>(_: unknown, run: () => Promise<T>) => run() };
    const payload = { metadata: { encoding: Buffer.from("binary/plain") }, data: Buffer.from("data") };
    const claims = [
      ...(await driver.store({ limiter }, [payload])),
      ...(await driver.store({ limiter, target: { kind: "activity", namespace: "default", id: "1" } }, [payload])),
      ...(await driver.store({ limiter, target: { kind: "workflow", namespace: "other", id: "1" } }, [payload])),
    ];
    expect((await pruneBlobs(blobs, allGone)).blobs).toBe(0);
    expect(await driver.retrieve({ limiter }, claims)).toMatchObject([payload, payload, payload]);

    const future = { claimData: { ...claims[0]!.claimData, version: "2" } };
    await expect(driver.retrieve({ limiter }, [future])).rejects.toThrow("Upgrade Outlast");
  });
});
