import type { WorkflowService } from "@temporalio/client";

/** An idle worker's poll lasts a minute, and the server lists it for five. */
const POLLER_AGE_MS = 75_000;
const TASK_TYPES = { workflow: 1, activity: 2 } as const;

/** The identities of the workers that have lately polled a task queue. */
export async function pollersOf(
  service: WorkflowService,
  { namespace, taskQueue: name }: { namespace: string; taskQueue: string },
  tasks: keyof typeof TASK_TYPES = "workflow",
): Promise<string[]> {
  const request = { namespace, taskQueue: { name }, taskQueueType: TASK_TYPES[tasks] };
  const { pollers } = await service.describeTaskQueue(request);
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < POLLER_AGE_MS)
    .map(({ identity }) => identity ?? "");
}
