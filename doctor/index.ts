import { resolveSettings } from "../core/base/settings.ts";
import { examineConfig } from "./config.ts";
import type { Finding } from "./finding.ts";
import { examineStores } from "./stores.ts";
import { examineTemporal } from "./temporal.ts";

export type { Finding };

/** Starts all the checks at once, and yields each finding as soon as those before it are known. */
export async function* runChecks(configFile: string | undefined): AsyncGenerator<Finding> {
  const settings = resolveSettings({}, process.env);
  const groups = [examineTemporal(settings, configFile), examineStores(settings), examineConfig(configFile)];
  for (const group of groups) yield* await group;
}
