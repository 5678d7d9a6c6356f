import type { Config } from "../../core/define/config.ts";
import type { ScheduleOptions } from "../../core/define/schedule.ts";
import type { Session } from "../connection/session.ts";
import {
  type BackfillOptions,
  backfillSchedule,
  type PauseOptions,
  pauseSchedule,
  resumeSchedule,
  type TriggeredRun,
  triggerSchedule,
} from "./control.ts";
import { listSchedules, type ScheduleInfo, type ScheduleListOptions, scheduleInfo } from "./info.ts";
import { removeSchedule, type ScheduleChange, type SyncOptions, setSchedule, syncSchedules } from "./sync.ts";

/** This task queue's schedules. None of it needs a worker. */
export interface Schedules<AgentName extends string = string> {
  /** Makes Temporal's schedules match the config's, and returns the plan. Those made by `set` are left alone. */
  sync(config: Config, options?: SyncOptions): Promise<ScheduleChange[]>;
  /** Creates a schedule, such as one user's, or changes the one of that name. It is safe to repeat. */
  set(name: string, schedule: ScheduleOptions<AgentName>): Promise<ScheduleChange>;
  /** Removes one that `set` made, and says whether there was one. A run that is under way goes on. */
  remove(name: string): Promise<boolean>;
  get(name: string): Promise<ScheduleInfo | undefined>;
  /** By name. Temporal's list lags by a moment. */
  list(options?: ScheduleListOptions): Promise<ScheduleInfo[]>;
  /** Starts a run now, even if the schedule is paused. It rejects while another is under way. */
  trigger(name: string): Promise<TriggeredRun>;
  /** A run that is under way goes on. Times that pass during a pause are not made up. */
  pause(name: string, options?: PauseOptions): Promise<void>;
  resume(name: string): Promise<void>;
  /** Queues a run for each of the schedule's times in a past period, one after another, and returns the times. */
  backfill(name: string, options: BackfillOptions): Promise<string[]>;
}

export function schedulesOf(session: Session): Schedules {
  return {
    sync: (config, options = {}) => syncSchedules(session, config, options),
    set: (name, schedule) => setSchedule(session, name, schedule),
    remove: (name) => removeSchedule(session, name),
    get: (name) => scheduleInfo(session, name),
    list: (options = {}) => listSchedules(session, options),
    trigger: (name) => triggerSchedule(session, name),
    pause: (name, options = {}) => pauseSchedule(session, name, options),
    resume: (name) => resumeSchedule(session, name),
    backfill: (name, options) => backfillSchedule(session, name, options),
  };
}
