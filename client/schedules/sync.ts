import { ScheduleAlreadyRunning, ScheduleNotFoundError } from "@temporalio/client";
import pMap from "p-map";
import { z } from "zod";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { checkConfig } from "../../core/checks/config.ts";
import { checkOptions, optionsObject } from "../../core/checks/options.ts";
import { scheduleOptions } from "../../core/checks/schedule.ts";
import type { Config } from "../../core/define/config.ts";
import { ScheduleError, type ScheduleOptions } from "../../core/define/schedule.ts";
import { FORMAT_VERSION, MEMO_KEY } from "../../core/wire/conversation.ts";
import type { ScheduleDefinition } from "../../core/wire/schedule.ts";
import { inClear } from "../../encryption/codec.ts";
import { isInvalid } from "../connection/failures.ts";
import type { Session } from "../connection/session.ts";
import { definitionOf, differences, temporalScheduleOf } from "./definition.ts";
import {
  CONCURRENCY,
  findSchedule,
  handleOf,
  needsSealing,
  type ScheduleMemo,
  type StoredSchedule,
  scheduleNames,
  serverRequest,
} from "./stored.ts";

export interface SyncOptions {
  /** Returns the plan, and changes nothing. */
  dryRun?: boolean | undefined;
}

export interface ScheduleChange {
  name: string;
  action: "create" | "update" | "remove" | "keep";
  /** The options that an update changes. */
  changed: string[];
  /** A paused schedule stays paused. */
  paused: boolean;
}

const syncInput = optionsObject({ dryRun: z.boolean().optional() });

/** The whole plan is made first, so a name that is taken changes nothing. */
export async function syncSchedules(session: Session, config: Config, options: SyncOptions): Promise<ScheduleChange[]> {
  checkConfig(config);
  const { dryRun } = checkOptions(syncInput, options, "sync");
  const wanted = new Map<string, ScheduleDefinition>();
  for (const [name, schedule] of Object.entries(config.schedules ?? {})) {
    const onResult = (schedule.onResult ?? config.agents[schedule.agent]?.onResult) && true;
    wanted.set(name, definitionOf({ name, origin: "config", onResult }, schedule));
  }
  const names = [...new Set([...wanted.keys(), ...(await scheduleNames(session, "config"))])];
  const planOne = (name: string) => planFor(session, { name, origin: "config" }, wanted.get(name));
  const plan = (await pMap(names, planOne, CONCURRENCY)).flat();
  if (!dryRun) await pMap(plan, (change) => apply(session, change, wanted.get(change.name)), CONCURRENCY);
  return plan;
}

export async function setSchedule(session: Session, name: string, options: ScheduleOptions): Promise<ScheduleChange> {
  checkOptions(scheduleOptions, options, "schedule");
  const wanted = definitionOf({ name, origin: "client" }, options);
  const [change] = (await planFor(session, wanted, wanted)) as [ScheduleChange];
  await apply(session, change, wanted);
  return change;
}

export async function removeSchedule(session: Session, name: string): Promise<boolean> {
  const [change] = await planFor(session, { name, origin: "client" }, undefined);
  if (change) await apply(session, change, undefined);
  return change !== undefined;
}

/** Empty if the schedule neither exists nor is wanted. */
async function planFor(
  session: Session,
  { name, origin }: Pick<ScheduleDefinition, "name" | "origin">,
  wanted: ScheduleDefinition | undefined,
): Promise<ScheduleChange[]> {
  const stored = await findSchedule(session, name);
  if (!stored) return wanted ? [{ name, action: "create", changed: [], paused: false }] : [];
  // The list that a sync removes by may still name a schedule that a client has made anew.
  if (stored.definition.origin === "client" && origin === "config" && !wanted) return [];
  if (stored.definition.origin !== origin) throw nameTaken(stored);
  const { paused } = stored.description.state;
  if (!wanted) return [{ name, action: "remove", changed: [], paused }];
  const changed = differences(wanted, stored.definition, stored.description);
  if (needsSealing(session, stored)) changed.push("encryption");
  return [{ name, action: changed.length > 0 ? "update" : "keep", changed, paused }];
}

/** Another process may get there first, as when several replicas sync at their start. Then it plans once more. */
async function apply(session: Session, change: ScheduleChange, wanted: ScheduleDefinition | undefined): Promise<void> {
  try {
    await write(session, change, wanted);
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning || error instanceof ScheduleNotFoundError)) throw error;
    if (wanted) for (const again of await planFor(session, wanted, wanted)) await write(session, again, wanted);
  }
}

async function write(
  session: Session,
  { name, action }: ScheduleChange,
  wanted: ScheduleDefinition | undefined,
): Promise<void> {
  if (action === "keep") return;
  const handle = handleOf(session, name);
  if (!wanted) return serverRequest(session, () => handle.delete());
  await serverRequest(session, () => session.keyCheck.beforeSchedule());
  const schedule = temporalScheduleOf(wanted, session.settings.taskQueue);
  // A schedule's memo cannot be changed, so under a key it would need that key for ever.
  const memo = { [MEMO_KEY]: inClear({ version: FORMAT_VERSION, origin: wanted.origin } satisfies ScheduleMemo) };
  try {
    if (action === "update") await serverRequest(session, () => handle.update(({ state }) => ({ ...schedule, state })));
    else
      await serverRequest(session, () =>
        session.temporal.schedule.create({ ...schedule, scheduleId: handle.scheduleId, memo }),
      );
  } catch (error) {
    // The SDK turns a refused time zone or calendar into a TypeError.
    if (!(error instanceof TypeError || isInvalid(error))) throw error;
    throw new ConfigError(`Temporal refused the schedule "${name}": ${causeOf(error)}`, { cause: error });
  }
}

function nameTaken({ definition: { name, origin } }: StoredSchedule): ScheduleError {
  const message =
    origin === "config"
      ? `The schedule "${name}" belongs to the config. Change it there and sync, or use another name.`
      : `The schedule "${name}" was made by client.schedules.set. Remove that one, or use another name in the config.`;
  return new ScheduleError("conflict", message);
}
