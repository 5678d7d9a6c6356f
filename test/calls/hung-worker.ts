import { randomUUID } from "node:crypto";
import proto from "@temporalio/proto";
import { expect } from "vitest";
import type { World } from "../support/harness.ts";

const { QueryResultType, TaskQueueKind } = proto.temporal.api.enums.v1;
const namespace = "default";
/** How long Temporal waits for this worker to answer a query, before it offers the query to any other. */
const PATIENCE = { seconds: 5 };

type TaskQueue = proto.temporal.api.taskqueue.v1.ITaskQueue;

/** Adds a signal and a workflow task with no command, as a worker of 0.1.0 would. No worker may be running. */
export async function addEmptyTask(
  world: World,
  stickyAttributes?: proto.temporal.api.taskqueue.v1.IStickyExecutionAttributes,
): Promise<void> {
  const { temporal, settings, chat } = world;
  await temporal.workflowService.resetStickyTaskQueue({ namespace, execution: { workflowId: chat.workflowId } });
  await temporal.workflow.getHandle(chat.workflowId).signal("ping");
  // A query that the client had sent before the last worker stopped may come first.
  let task = await pollTask(world, { name: settings.taskQueue });
  while (task.query) task = await pollTask(world, { name: settings.taskQueue });
  const { taskToken } = task;
  await temporal.workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, stickyAttributes });
}

export function pollTask({ temporal }: World, taskQueue: TaskQueue) {
  return temporal.withDeadline(Date.now() + 45_000, () =>
    temporal.workflowService.pollWorkflowTaskQueue({ namespace, taskQueue, identity: "hung" }),
  );
}

/**
 * Plays a worker that holds the world's idle conversation, takes what Temporal sends it and finishes nothing. No other
 * worker may be running. All of it comes through a queue of its own, so a test sees each step happen before it takes
 * the next, and no poll that an earlier worker left open can get in between.
 */
export async function hungWorker(world: World) {
  const { temporal, settings, chat } = world;
  const service = temporal.workflowService;
  const poll = (taskQueue: TaskQueue) => pollTask(world, taskQueue);
  const own = { name: randomUUID(), kind: TaskQueueKind.TASK_QUEUE_KIND_STICKY, normalName: settings.taskQueue };

  // Whoever completes a task holds the run.
  await addEmptyTask(world, { workerTaskQueue: own, scheduleToStartTimeout: PATIENCE as never });

  // Temporal passes over a worker that is not polling.
  const first = poll(own);
  await expect
    .poll(async () => (await service.describeTaskQueue({ namespace, taskQueue: own })).pollers)
    .toHaveLength(1);

  return {
    /** Resolves when a query has come alone, so that it can no longer be sent along with a task. */
    async takeQuery() {
      expect((await first).query).toBeTruthy();
    },
    /** Answers the query as a worker does that cannot replay the run. */
    async failQuery() {
      await service.respondQueryTaskCompleted({
        namespace,
        taskToken: (await first).taskToken,
        completedType: QueryResultType.QUERY_RESULT_TYPE_FAILED,
        errorMessage: "[TMPRL1100] Nondeterminism error: Non-deprecated patch marker encountered for change later",
      });
      await service.resetStickyTaskQueue({ namespace, execution: { workflowId: chat.workflowId } });
    },
    /** Starts the next workflow task. */
    takeTask: () => poll(own),
  };
}
