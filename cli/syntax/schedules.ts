import type { Command } from "commander";
import { CONFIG, JSON_OUTPUT, name } from "../arguments.ts";

export function addScheduleCommands(program: Command): void {
  const schedules = program.command("schedules").description("apply, inspect and control scheduled runs");
  const onSchedule = (verb: string, description: string): Command =>
    schedules.command(verb).description(description).argument("<name>", "the schedule's name", name);
  const scheduleCommands = () => import("../commands/schedules.ts");

  schedules
    .command("sync")
    .description("make Temporal's schedules match the config's")
    .option(...CONFIG)
    .option("--dry-run", "show the plan, and change nothing")
    .option(...JSON_OUTPUT)
    .action(async (options) => (await scheduleCommands()).sync(options));

  schedules
    .command("list")
    .description("show each schedule's next times, last outcome and skipped runs")
    .argument("[prefix]", "only names that start with this")
    .option(...JSON_OUTPUT)
    .action(async (prefix, options) => (await scheduleCommands()).list(prefix, options));

  onSchedule("trigger", "start a run now")
    .option("--wait", "wait for the run's answer, and print it")
    .action(async (schedule, options) => (await scheduleCommands()).trigger(schedule, options));

  onSchedule("pause", "start no more runs until it is resumed")
    .option("--note <text>", "why, for whoever lists the schedules", name)
    .action(async (schedule, options) => (await scheduleCommands()).pause(schedule, options));

  onSchedule("resume", "end a pause").action(async (schedule) => (await scheduleCommands()).resume(schedule));

  onSchedule("backfill", "run the schedule's times in a past period, one after another")
    .requiredOption("--from <time>", "the period's first moment, with its offset, like 2026-03-08T00:00Z")
    .requiredOption("--to <time>", "the period's last moment, written as for --from")
    .option("--dry-run", "list the times, and start nothing")
    .action(async (schedule, options) => (await scheduleCommands()).backfill(schedule, options));
}
