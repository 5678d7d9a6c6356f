import type { BackfillOptions, Client, PauseOptions } from "../../client/index.ts";
import { loadConfig } from "../../workers/load-config.ts";
import { withClient } from "../client.ts";
import { printAnswer } from "../output/print-answer.ts";
import { describeChange, describeSchedule } from "../output/schedule-text.ts";
import { count, note, print, printJson, programName, shellWord } from "../output/terminal.ts";
import { workerCheck } from "../output/waiting.ts";

const LISTED = 100;

export async function sync(options: { config?: string; dryRun?: boolean; json?: boolean }): Promise<void> {
  const config = await loadConfig(options.config);
  const plan = await withClient((client) => client.schedules.sync(config, { dryRun: options.dryRun }));
  if (options.json) return printJson(plan);
  for (const change of plan) print(describeChange(change), change.action === "keep" ? "dim" : undefined);
  const changes = plan.filter(({ action }) => action !== "keep").length;
  if (changes > 0) print(`${options.dryRun ? "Would make" : "Made"} ${count(changes, "change")}.`);
  else print(plan.length > 0 ? "Nothing to change." : "The config has no schedules.");
}

export async function list(prefix: string | undefined, options: { json?: boolean }): Promise<void> {
  const found = await withClient((client) => client.schedules.list({ prefix, limit: LISTED + 1 }));
  if (found.length > LISTED) note(`These are the first ${LISTED}. Give the start of a name to see others.`, "yellow");
  const shown = found.slice(0, LISTED);
  if (options.json) return printJson(shown);
  if (shown.length === 0)
    print(
      prefix
        ? "No schedule's name starts so."
        : 'There are no schedules. "outlast schedules sync" applies the config\'s.',
    );
  for (const schedule of shown) {
    print(schedule.name, "bold");
    print(`${describeSchedule(schedule)}\n`);
  }
}

export function trigger(name: string, options: { wait?: boolean }): Promise<void> {
  return withClient(async (client) => {
    const run = await client.schedules.trigger(name);
    (options.wait ? note : print)(`Started ${run.workflowId}`);
    if (!options.wait) return warnOfNoWorker(client);
    await printAnswer(run.answer(), { client, chat: client.conversationOf(run.workflowId), messageId: run.messageId });
  });
}

export async function pause(name: string, options: PauseOptions): Promise<void> {
  await withClient((client) => client.schedules.pause(name, options));
  print(`Paused ${name}. To end that: ${programName()} schedules resume ${shellWord(name)}`);
}

export async function resume(name: string): Promise<void> {
  await withClient((client) => client.schedules.resume(name));
  print(`Resumed ${name}.`);
}

export function backfill(name: string, options: BackfillOptions): Promise<void> {
  return withClient(async (client) => {
    const times = await client.schedules.backfill(name, options);
    for (const time of times) print(time);
    print(`${options.dryRun ? "Would queue" : "Queued"} ${count(times.length, "run")}.`);
    if (!options.dryRun && times.length > 0) await warnOfNoWorker(client);
  });
}

function warnOfNoWorker(client: Client): Promise<void> {
  return workerCheck(client, (text) => note(text, "yellow"))();
}
