// Gives every command the codecs and interceptors of the project's config.
import { existsSync } from "node:fs";
import type { ConnectOptions } from "../client/index.ts";
import { ConfigError } from "../core/base/errors.ts";
import { causeOf } from "../core/base/text.ts";
import type { Config } from "../core/define/config.ts";
import { CONFIG_NAMES, loadConfig } from "../workers/load-config.ts";
import { note } from "./output/terminal.ts";

type TemporalOptions = Pick<ConnectOptions, "dataConverter" | "interceptors">;

let namedFile: string | undefined;
let isReading = false;

/** Remembers the running command's `--config`, and whether that command only reads. */
export function useConfigFile(file: string | undefined, { onlyReads = false } = {}): void {
  [namedFile, isReading] = [file, onlyReads];
}

export function temporalOptionsOf({ dataConverter, interceptors }: Config): TemporalOptions {
  return { dataConverter, interceptors: interceptors?.client };
}

/**
 * Those of the config that `--config` names, or else of the one in this folder. That one may need secrets which an
 * operator lacks, so a command that only reads goes on without it. Any other could write what a codec should hide.
 */
export async function loadTemporalOptions(): Promise<TemporalOptions> {
  if (namedFile === undefined && !CONFIG_NAMES.some((name) => existsSync(name))) return {};
  const { write } = process.stdout;
  // What a config prints as it loads is no part of the command's output, which a program may be parsing.
  process.stdout.write = process.stderr.write.bind(process.stderr);
  try {
    return temporalOptionsOf(await loadConfig(namedFile));
  } catch (error) {
    if (namedFile !== undefined) throw error;
    if (!isReading) {
      const fix = "Fix it, or give --config a file that has `agents: {}` and the same dataConverter and interceptors.";
      const why = "Nothing was sent, since the config may have codecs that this command must write with.";
      throw new ConfigError(`${(error as Error).message}\n${why} ${fix}`, { cause: error });
    }
    note(
      `This command goes on without the config's codecs and interceptors, if it has any. ${causeOf(error)}`,
      "yellow",
    );
    return {};
  } finally {
    process.stdout.write = write;
  }
}
