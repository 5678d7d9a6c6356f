// Finds out whose a run is.
import { Context } from "@temporalio/activity";
import { tsToDate } from "@temporalio/common";
import type { ActorName } from "../../core/base/actor.ts";
import { KeyError } from "../../core/base/errors.ts";
import { TAGS_MEMO_KEY } from "../../core/wire/erasure.ts";
import { valueIn } from "../../temporal/grpc.ts";
import { ownerOfRun } from "../../temporal/owner.ts";
import type { Execution } from "../../temporal/visibility.ts";
import { askTemporal, describeRun } from "../workflow.ts";
import { type EraseAttempt, noteKept } from "./attempt.ts";
import { idOf } from "./runs.ts";

/** Undefined if the run has had no message. */
export function ownerOf(run: Execution): Promise<ActorName | undefined> {
  const request = { execution: run.execution, skipArchival: true };
  return ownerOfRun({ temporal: Context.current().client }, run, () =>
    askTemporal((service, namespace) => service.getWorkflowExecutionHistory({ namespace, ...request })),
  );
}

export async function tagsIn({ memo, execution }: Execution): Promise<string[] | undefined> {
  return valueIn<string[]>({ temporal: Context.current().client }, memo?.fields?.[TAGS_MEMO_KEY], execution);
}

/**
 * Whether its conversation began after the erasure was asked for. A rollover or a child alone does not count. Nor does
 * the age of a user's workflow that ran it as a child.
 */
export async function beganLater(attempt: EraseAttempt, run: Execution): Promise<boolean> {
  const isLater = (each: Execution | undefined): boolean =>
    tsToDate(each?.startTime ?? {}).getTime() > attempt.task.askedAt;
  if (!isLater(run)) return false;
  if (run.parentExecution?.workflowId) {
    const parent = await describeRun(run.parentExecution);
    if (!parent) return false;
    if (parent.type?.name?.startsWith("outlast")) return beganLater(attempt, parent);
  }
  const described = await describeRun(run.execution ?? {});
  return (
    described !== undefined && isLater(await describeRun({ workflowId: idOf(run), runId: firstRunIdOf(described) }))
  );
}

export function firstRunIdOf({ firstRunId, execution }: Execution): string {
  return firstRunId || (execution?.runId ?? "");
}

/** What cannot be decrypted may be anyone's, so it stays. */
export async function unlessUnreadable<T>(
  attempt: EraseAttempt,
  run: Execution,
  read: Promise<T>,
): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    if (!(error instanceof KeyError)) throw error;
    // Other task queues may have keys of their own.
    if (run.taskQueue !== attempt.taskQueue) return undefined;
    const why = `Nothing shows whose it is. ${error.message} Deleting it by its id, with no actor, needs no key.`;
    return void noteKept(attempt, { what: "unreadable", id: idOf(run), why });
  });
}
