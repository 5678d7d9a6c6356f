// A schedule remembers its last runs inside Temporal's own workflow for it, which only deleting the schedule removes.
import { randomUUID } from "node:crypto";
import { Context } from "@temporalio/activity";
import type { temporal } from "@temporalio/proto";
import pMap from "p-map";
import { type ActorName, isOwner } from "../../core/base/actor.ts";
import type { Start } from "../../core/wire/conversation.ts";
import { isNamedBy } from "../../core/wire/erasure.ts";
import { type ScheduleDefinition, schedulePrefixOf } from "../../core/wire/schedule.ts";
import { GRPC, grpcCodeOf, valueIn } from "../../temporal/grpc.ts";
import { attributeIn, type Execution } from "../../temporal/visibility.ts";
import { askTemporal } from "../workflow.ts";
import { type EraseAttempt, noteKept } from "./attempt.ts";
import { unlessUnreadable } from "./owners.ts";
import { AT_ONCE, deleteRuns, runsOf } from "./runs.ts";

type Described = temporal.api.workflowservice.v1.IDescribeScheduleResponse;

/** The id prefix of a schedule's backup copy, which survives a crash between deleting and recreating the schedule. */
const COPY = "outlast:copy/";
const IN_CONFIG = "The config defines it, so it goes on, with no memory of earlier runs. Remove it from the config.";
const READ_BY_LATER_RUNS =
  "It goes on, with no memory of earlier runs. Later runs that were told of this one keep that.";

/** Deletes the schedules that a client made for the actor, and empties the memory of those in the config. */
export async function eraseSchedules(attempt: EraseAttempt, actor: ActorName): Promise<void> {
  const erase = async (id: string): Promise<void> => {
    const found = await findSchedule(attempt, id);
    if (!found || !isNamedBy(found.definition.actor, actor)) return;
    attempt.schedules.add(id);
    if (found.definition.origin === "config") return emptyMemory(attempt, id, { ...found, why: IN_CONFIG });
    for (const each of [id, COPY + id]) await removeSchedule(attempt, each);
    attempt.report.removed.schedules += 1;
  };
  await pMap(await scheduleIds(attempt), erase, { concurrency: AT_ONCE });
}

/** Takes runs that are being deleted out of their schedule's memory. */
export async function forgetRunsOf(attempt: EraseAttempt, runs: Execution[], owners: ActorName[]): Promise<void> {
  for (const id of runs.flatMap((run) => attributeIn(run, "TemporalScheduledById") ?? [])) {
    if (attempt.schedules.has(id)) continue;
    attempt.schedules.add(id);
    const found = await findSchedule(attempt, id);
    if (found && owners.some((owner) => isOwner(owner, found.definition.actor))) {
      await emptyMemory(attempt, id, { ...found, why: READ_BY_LATER_RUNS });
    } else await removeClosedRuns(attempt, id);
  }
}

async function emptyMemory(
  attempt: EraseAttempt,
  id: string,
  { held, definition, why }: { held: Described; definition: ScheduleDefinition; why: string },
): Promise<void> {
  await create(COPY + id, held, { isCopy: true });
  await removeSchedule(attempt, id);
  await create(id, held, { isCopy: false });
  await removeSchedule(attempt, COPY + id);
  noteKept(attempt, { what: "schedule", id: definition.name, why });
}

async function findSchedule(
  attempt: EraseAttempt,
  id: string,
): Promise<{ held: Described; definition: ScheduleDefinition } | undefined> {
  const describe = (scheduleId: string): Promise<Described | undefined> =>
    askTemporal((service, namespace) => service.describeSchedule({ namespace, scheduleId }));
  const held = (await describe(id)) ?? (await describe(COPY + id));
  const input = held?.schedule?.action?.startWorkflow?.input?.payloads?.[0];
  const reading = valueIn<Start>({ temporal: Context.current().client }, input, held?.schedule?.action?.startWorkflow);
  const start = await unlessUnreadable(
    attempt,
    { execution: { workflowId: id }, taskQueue: attempt.taskQueue },
    reading,
  );
  return held && start?.schedule ? { held, definition: start.schedule } : undefined;
}

async function scheduleIds({ taskQueue }: EraseAttempt): Promise<Set<string>> {
  const ids = new Set<string>();
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { maximumPageSize: 1000, nextPageToken };
    const page = await askTemporal((service, namespace) => service.listSchedules({ namespace, ...request }));
    for (const { scheduleId } of page?.schedules ?? []) {
      const id = scheduleId?.startsWith(COPY) ? scheduleId.slice(COPY.length) : scheduleId;
      if (id?.startsWith(schedulePrefixOf(taskQueue))) ids.add(id);
    }
    nextPageToken = page?.nextPageToken;
  } while (nextPageToken?.length);
  return ids;
}

/** A copy may take no action, and is otherwise the same, paused or not. */
async function create(scheduleId: string, held: Described, { isCopy }: { isCopy: boolean }): Promise<void> {
  const state = { ...held.schedule?.state, limitedActions: isCopy };
  const request = { scheduleId, schedule: { ...held.schedule, state }, memo: held.memo, requestId: randomUUID() };
  await askTemporal((service, namespace) => service.createSchedule({ namespace, ...request })).catch((error) => {
    if (grpcCodeOf(error) !== GRPC.alreadyExists) throw error;
  });
}

async function removeSchedule(attempt: EraseAttempt, scheduleId: string): Promise<void> {
  await askTemporal((service, namespace) => service.deleteSchedule({ namespace, scheduleId }));
  await removeClosedRuns(attempt, scheduleId);
}

async function removeClosedRuns(attempt: EraseAttempt, scheduleId: string): Promise<void> {
  const runs = await runsOf(attempt, `temporal-sys-scheduler:${scheduleId}`, [
    "TemporalNamespaceDivision = 'TemporalScheduler'",
  ]);
  const closed = runs.filter(({ closeTime }) => closeTime);
  await deleteRuns(attempt, closed);
}
