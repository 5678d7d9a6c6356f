// Gives every command the codecs and interceptors of the project's config.
import { existsSync, readFileSync } from "node:fs";
import type { ConnectOptions } from "../client/index.ts";
import { causeOf } from "../core/base/text.ts";
import type { Config } from "../core/define/config.ts";
import { CONFIG_NAMES, loadConfig } from "../workers/load-config.ts";
import { note } from "./output/terminal.ts";

type TemporalOptions = Pick<ConnectOptions, "dataConverter" | "interceptors">;

const NAMES_THEM = /\b(dataConverter|interceptors)\b/;

let namedFile: string | undefined;

/** Remembers the running command's `--config`. */
export function useConfigFile(file: string | undefined): void {
  namedFile = file;
}

export function temporalOptionsOf({ dataConverter, interceptors }: Config): TemporalOptions {
  return { dataConverter, interceptors: interceptors?.client };
}

/**
 * Those of the config that `--config` names, or else of the one in this folder. A config may be slow to load, or need
 * secrets that an operator lacks. So the one in this folder is left alone if its text shows that it has none.
 */
export async function loadTemporalOptions(): Promise<TemporalOptions> {
  if (namedFile !== undefined) return temporalOptionsOf(await loadConfig(namedFile));
  const texts = CONFIG_NAMES.filter((name) => existsSync(name)).map((name) => readFileSync(name, "utf8"));
  if (texts.some((text) => NAMES_THEM.test(text))) return temporalOptionsOf(await loadConfig());
  if (texts.every(listsEveryOption)) return {};
  return loadConfig().then(temporalOptionsOf, (error: unknown) => {
    note(`This command goes on without the config, and without any dataConverter in it. ${causeOf(error)}`, "yellow");
    return {};
  });
}

/** Whether the config's object is written out in this text, with nothing merged into it from elsewhere. */
function listsEveryOption(text: string): boolean {
  return /\bagents\s*[:,}]/.test(text) && !/\.\.\.|Object\.assign/.test(text);
}
