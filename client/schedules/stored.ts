import { type ScheduleDescription, type ScheduleHandle, ScheduleNotFoundError } from "@temporalio/client";
import { Deadline } from "../../core/base/abort.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { formatMs } from "../../core/base/time.ts";
import { checkOptions } from "../../core/checks/options.ts";
import { scheduleName } from "../../core/checks/schedule.ts";
import { ScheduleError } from "../../core/define/schedule.ts";
import { FORMAT_VERSION, MEMO_KEY, type Start } from "../../core/wire/conversation.ts";
import { type ScheduleDefinition, schedulePrefixOf } from "../../core/wire/schedule.ts";
import { keyIdOf } from "../../encryption/cipher.ts";
import { keyIdIn } from "../../encryption/keyring.ts";
import { valueIn } from "../../temporal/grpc.ts";
import { retryingRpc } from "../connection/rpc.ts";
import type { Session } from "../connection/session.ts";

/** One of our schedules, as Temporal has it. */
export interface StoredSchedule {
  definition: ScheduleDefinition;
  description: ScheduleDescription;
}

/** A schedule's memo under MEMO_KEY. It comes with Temporal's list, so a sync need not read every user's schedule. */
export type ScheduleMemo = Pick<ScheduleDefinition, "origin"> & { version: number };

export const CONCURRENCY = { concurrency: 8 };

export async function findSchedule(session: Session, name: string): Promise<StoredSchedule | undefined> {
  const handle = handleOf(session, name);
  const description = await serverRequest(session, () => handle.describe()).catch((error: unknown) => {
    if (!(error instanceof ScheduleNotFoundError)) throw error;
  });
  if (!description) return undefined;
  const { version, schedule } = (description.action.args?.[0] ?? {}) as Partial<Start>;
  if (version === FORMAT_VERSION && schedule && description.memo?.[MEMO_KEY])
    return { definition: schedule, description };
  const message = `Temporal's schedule "${handle.scheduleId}" was not made by this version of Outlast.`;
  throw new ScheduleError("conflict", `${message} Upgrade, use another name, or delete it in Temporal.`);
}

export async function getSchedule(session: Session, name: string): Promise<StoredSchedule> {
  const stored = await findSchedule(session, name);
  if (stored) return stored;
  const message = `The task queue "${session.settings.taskQueue}" has no schedule "${name}".`;
  throw new ScheduleError("not_found", `${message} One in the config exists after "outlast schedules sync".`);
}

/** This task queue's schedules, sorted. Temporal's list lags, so a name may be gone and a new one missing. */
export async function scheduleNames(session: Session, origin?: ScheduleMemo["origin"]): Promise<string[]> {
  const prefix = schedulePrefixOf(session.settings.taskQueue);
  const names = new Set<string>();
  const collect = async (): Promise<void> => {
    // The SDK's own list decodes every memo in the namespace, and another application's may be encrypted.
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace: session.settings.namespace, maximumPageSize: 1000, nextPageToken };
      const page = await session.temporal.workflowService.listSchedules(request);
      for (const { scheduleId, memo } of page.schedules) {
        if (!scheduleId?.startsWith(prefix)) continue;
        const ours = await valueIn<ScheduleMemo>(session, memo?.fields?.[MEMO_KEY]);
        if (ours && (origin ?? ours.origin) === ours.origin) names.add(scheduleId.slice(prefix.length));
      }
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
  };
  await withServerTimeout(session, (signal) => retryingRpc(session, signal, collect, session.timeoutMs));
  return [...names].sort();
}

/** Whether this client encrypts, and the schedule's message is in clear text or under another key. */
export function needsSealing({ stores }: Session, { description }: StoredSchedule): boolean {
  const [input] = description.raw.schedule?.action?.startWorkflow?.input?.payloads ?? [];
  const wanted = keyIdIn(stores.keyring);
  return wanted !== undefined && wanted !== keyIdOf(input?.data ?? new Uint8Array());
}

export function handleOf(session: Session, name: string): ScheduleHandle {
  return session.temporal.schedule.getHandle(
    schedulePrefixOf(session.settings.taskQueue) + checkOptions(scheduleName, name, "name"),
  );
}

/** A request that is safe to repeat. Unlike a conversation's, it needs no worker. */
export function serverRequest<T>(session: Session, send: () => Promise<T>): Promise<T> {
  return withServerTimeout(session, (signal) => retryingRpc(session, signal, send));
}

export function withServerTimeout<T>(session: Session, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { closing, timeoutMs, settings } = session;
  const late = `Temporal at ${settings.address} did not answer about its schedules within ${formatMs(timeoutMs)}.`;
  return new Deadline(closing).in(timeoutMs, () => new UnavailableError(`${late} Check that it is up.`)).run(work);
}
