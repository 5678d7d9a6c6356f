// Each test fails if a new version of Temporal's SDK breaks one of the ways in which Outlast reaches into it.
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import proto from "@temporalio/proto";
import { NativeConnection, type Worker } from "@temporalio/worker";
import { expect } from "vitest";
import { installLogger } from "../../dist/telemetry/logger.js";
import { guardedBy } from "../../dist/workers/sdk/guarded-worker.js";
import { withRequestId } from "../../temporal/request-id.ts";
import { type Defer, test, type World } from "../support/harness.ts";

const BUNDLE = fileURLToPath(new URL("../../dist/workflows/bundle.js", import.meta.url));
const WORKFLOW_THREAD_COPY = new URL("../../dist/workers/sdk/workflow-thread.js?copy", import.meta.url).href;
const { WorkflowActivationCompletion: Completion } = proto.coresdk.workflow_completion;

async function workerOptions({ settings: { address, taskQueue } }: World, defer: Defer) {
  installLogger();
  const connection = await NativeConnection.connect({ address });
  defer(() => connection.close());
  const sinks = { outlastContext: { seed: { fn() {} }, append: { fn() {} } } };
  return { connection, taskQueue, sinks, workflowBundle: { codePath: BUNDLE } };
}

function startConversation({ temporal, settings: { taskQueue } }: World) {
  const args = [{ version: 1, agent: "agent" }];
  return temporal.workflow.start("outlastConversation", { workflowId: `agent/${randomUUID()}`, taskQueue, args });
}

test("a guard can fail an activation, and can read the completion of one that ran", async ({ world, defer }) => {
  const opened = await world();
  const answers: unknown[] = [];
  const worker = await guardedBy({
    before: async ({ jobs }) => (jobs[0]?.queryWorkflow?.queryType === "refused" ? "The guard said no." : undefined),
    after(completion) {
      const commands = Completion.decodeDelimited(completion).successful?.commands ?? [];
      answers.push(...commands.flatMap(({ respondToQuery }) => respondToQuery?.queryId ?? []));
      return completion;
    },
  }).create(await workerOptions(opened, defer));
  const handle = await startConversation(opened);

  await worker.runUntil(async () => {
    await handle.query("status");
    await handle.query("status");
    await expect(handle.query("refused")).rejects.toThrow("The guard said no.");
  });
  expect(answers.at(-1)).toBe("legacy_query");
});

test("the watchdog is off, and a stopped worker's thread serves the next", async ({ world, defer }) => {
  const opened = await world();
  // A copy of the module has no idle thread from an earlier test.
  const { ThreadReusingWorker } = await import(WORKFLOW_THREAD_COPY);
  // With the watchdog on, not even the bundle would load in this time.
  const options = { ...(await workerOptions(opened, defer)), isolateExecutionTimeout: "1ms" };
  let threads = 0;
  const count = () => threads++;
  process.on("worker", count);
  defer(() => process.off("worker", count));
  const handle = await startConversation(opened);

  for (const _ of [1, 2]) {
    const worker: Worker = await ThreadReusingWorker.create(options);
    expect(await worker.runUntil(() => handle.query("status"))).toMatchObject({ requests: [] });
  }
  expect(threads).toBe(1);
});

test("a workflow's promises carry no stack trace", async ({ start }) => {
  const handle = await startConversation(await start());
  expect(await handle.query("__stack_trace")).toBe("");
});

test("two starts with one request id make one run", async ({ world }) => {
  const { temporal, settings } = await world();
  const options = withRequestId({ workflowId: randomUUID(), taskQueue: settings.taskQueue }, randomUUID());
  const first = await temporal.workflow.start("unserved", options);
  const second = await temporal.workflow.start("unserved", options);
  await first.terminate();
  expect(second.firstExecutionRunId).toBe(first.firstExecutionRunId);
});

test("workers and clients that have closed add no work to the process's later promises", async ({ world }) => {
  // Node gives each new promise one symbol for each AsyncLocalStorage that is enabled.
  const storages = () => Object.getOwnPropertySymbols(Promise.resolve()).length;
  const { addWorker, addClient } = await world();
  const useOnce = async () => {
    const [worker, client] = await Promise.all([addWorker(), addClient()]);
    await client.run("agent", "Hi");
    await Promise.all([worker.shutdown(), client.close()]);
    return storages();
  };

  const afterFirst = await useOnce();
  expect(await useOnce()).toBeLessThanOrEqual(afterFirst);
});
