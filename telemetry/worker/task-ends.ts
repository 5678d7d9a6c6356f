import { newestFirst, type Run, type Server } from "../../workers/sdk/history.ts";

/** By the id of the event that started the workflow task. A task that is still open is left out. */
export type TaskEnds = Map<number, boolean>;

export interface Reader extends Server {
  identity: string;
}

/** Whether `identity` completed each task. The event after a task's start says so, and is near the history's end. */
export async function readTaskEnds(reader: Reader, run: Run, tasks: number[]): Promise<TaskEnds> {
  const oldest = Math.min(...tasks);
  const ends: TaskEnds = new Map();
  for await (const { eventId, workflowTaskCompletedEventAttributes: completed } of newestFirst(reader, run)) {
    const task = Number(eventId) - 1;
    if (tasks.includes(task)) ends.set(task, completed?.identity === reader.identity);
    if (task <= oldest) break;
  }
  return ends;
}
