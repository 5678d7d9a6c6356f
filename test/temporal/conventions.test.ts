import { randomUUID } from "node:crypto";
import { ApplicationFailure, activityInfo, CancelledFailure, heartbeat, sleep } from "@temporalio/activity";
import { RawValue } from "@temporalio/common";
import { activityTool, defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { call, finished, obedient, plan } from "../calls/support.ts";
import { gate, next } from "../support/events.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { newQueue, plainWorker, usersBundle } from "./support.ts";

const common = { description: "A tool.", input: z.object({}), retry: QUICK_RETRY };

test("an activity's function behaves as a tool's run as it did on its own worker", async ({ start }) => {
  const runs: string[] = [];
  const failing = (name: string, options: Parameters<typeof ApplicationFailure.create>[0]) => () => {
    runs.push(name);
    throw ApplicationFailure.create({ message: "No.", ...options });
  };
  const stopped = gate<unknown>();
  const tools = {
    final: defineTool({ ...common, effect: "read", run: failing("final", { nonRetryable: true }) }),
    finalOnce: defineTool({ ...common, effect: "once", run: failing("finalOnce", { nonRetryable: true }) }),
    delayedOnce: defineTool({ ...common, effect: "once", run: failing("delayedOnce", { nextRetryDelay: 1 }) }),
    // Without `nextRetryDelay`, its second attempt would come after an hour.
    resumes: defineTool({
      ...common,
      effect: "idempotent",
      retry: { delay: "1h" },
      run() {
        const { heartbeatDetails, attempt } = activityInfo();
        if (attempt > 1) return heartbeatDetails;
        heartbeat({ row: 7, first: heartbeatDetails === undefined });
        heartbeat();
        heartbeat("too large".repeat(2000));
        throw ApplicationFailure.create({ message: "Busy.", nextRetryDelay: "10ms" });
      },
    }),
    sleeps: defineTool({
      ...common,
      effect: "read",
      timeout: "50ms",
      retry: { attempts: 1 },
      run: () => sleep("1h").catch(stopped.open),
    }),
  };
  const { chat } = await start({ model: obedient, agent: { tools } });
  const calls = Object.keys(tools).map((name) => call(name, {}));
  const turn = await chat.send(plan(calls, call("finalOnce", {})));
  const { request } = await next(turn, "request_opened");
  await chat.deny(request.id, { by: "ann" });
  await turn.answer();

  expect(await finished(chat)).toMatchObject([
    { status: "error", error: { message: "No." } },
    { status: "error", error: { message: "No." } },
    { status: "unknown" },
    { status: "ok", result: { row: 7, first: true } },
    { error: { kind: "timeout" } },
    { status: "denied" },
  ]);
  expect(runs.sort()).toEqual(["delayedOnce", "final", "finalOnce"]);
  expect(await stopped.opened).toBeInstanceOf(CancelledFailure);
});

test("client.run stops with the workflow of its activity, and no foreign payload wedges a turn", async ({
  start,
  defer,
}) => {
  const taskQueue = newQueue();
  const paid: unknown[] = [];
  const tools = {
    pay: defineTool({ ...common, effect: "once", needsApproval: true, run: (input) => paid.push(input) }),
    raw: activityTool({ ...common, input: z.object({ as: z.string() }), effect: "read", activity: "raw", taskQueue }),
  };
  const world = await start({ model: obedient, agent: { tools } });
  const { client, temporal, chat } = world;
  const id = randomUUID();
  const ended = gate<unknown>();
  const activities = {
    note: () => client.run("agent", plan(call("pay", {})), { id }).catch(ended.open),
    raw: async ({ as }: { as: string }) =>
      RawValue.fromPayload({ metadata: { encoding: Buffer.from(as) }, data: Buffer.from('{"n":1}') }),
  };
  await plainWorker(world, defer, { taskQueue, activities, workflowBundle: await usersBundle() });

  await chat.ask(plan(["binary/zlib", "json/protobuf"].map((as) => call("raw", { as }))));
  expect(await finished(chat)).toMatchObject([{ error: { kind: "bad_result" } }, { result: { n: 1 } }]);

  const parent = await temporal.workflow.start("job", { workflowId: id, taskQueue, args: [{ id }] });
  const run = client.conversation("agent", id);
  await expect.poll(() => run.requests()).toHaveLength(1);
  const [request] = await run.requests();
  await parent.cancel();
  expect(await ended.opened).toBeInstanceOf(CancelledFailure);
  await expect(run.approve(request!.id, { by: "ann" })).rejects.toThrow();
  expect(paid).toEqual([]);
});
