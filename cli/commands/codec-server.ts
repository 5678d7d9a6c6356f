import { ConfigError } from "../../core/base/errors.ts";
import { resolveSettings } from "../../core/base/settings.ts";
import type { AccessOptions } from "../codec/access.ts";
import { startCodecServer } from "../codec/server.ts";
import { note } from "../output/terminal.ts";
import { stopRequested } from "../process.ts";
import { loadTemporalOptions } from "../temporal-options.ts";

export async function codecServer(options: Omit<AccessOptions, "token"> & { port: number }): Promise<void> {
  const { dataConverter } = await loadTemporalOptions();
  const settings = { ...resolveSettings({}, process.env), dataConverter };
  if (!settings.keys && !settings.storage && !dataConverter) {
    throw new ConfigError(
      "There is nothing to decode. Set the workers' OUTLAST_KEYS, and their OUTLAST_STORAGE if any. For a dataConverter, name their config with --config.",
    );
  }
  const stopping = stopRequested();
  // The token comes from the environment, since every user of a machine can read a command line.
  const server = await startCodecServer(settings, { ...options, token: process.env.OUTLAST_CODEC_TOKEN || undefined });
  note(`Codec server ${process.pid} is ready at ${server.url}`, "green");
  if (!options.origin) note("No browser may call it. For the Temporal UI, add --origin with the UI's address.", "dim");
  await stopping;
  await server.close();
}
