import { causeOf } from "../../core/base/text.ts";
import type { Config } from "../../core/define/config.ts";
import { withClient } from "../client.ts";
import { describeChange } from "../output/schedule-text.ts";
import { note } from "../output/terminal.ts";

/** Applies each version of the config's schedules. A failure is no reason to stop the worker. */
export async function syncAtStart(config: Config): Promise<void> {
  try {
    const plan = await withClient((client) => client.schedules.sync(config));
    for (const change of plan) if (change.action !== "keep") note(`Schedules: ${describeChange(change)}`, "green");
  } catch (error) {
    note(`The schedules were not applied: ${causeOf(error)}`, "yellow");
  }
}
