/** A workflow task that a query's answer would rest on, and that may not have completed, by its last event's id. */
export interface Doubt {
  runId: string;
  task: number;
}

/** A failed query carries nothing but its message. */
export function doubtMessage({ runId, task }: Doubt): string {
  return `The task at event ${task} of run ${runId} may not have completed. If it has, ask again with { "stands": ${task} }.`;
}

export function doubtIn(error: unknown): Doubt | undefined {
  const [, task, runId] = /The task at event (\d+) of run (\S+) may not/.exec((error as Error)?.message) ?? [];
  return runId === undefined ? undefined : { runId, task: Number(task) };
}
