import { ConfigError, UnavailableError } from "../../core/base/errors.ts";
import type { Listening } from "../../core/base/listen.ts";
import { resolveSettings } from "../../core/base/settings.ts";
import { startDevServer } from "../../testing/dev-server.ts";
import { PortError } from "../../testing/ports.ts";
import { findConfig } from "../../workers/load-config.ts";
import { startCodecServer } from "../codec/server.ts";
import { claimFolder, DATA_FILE, isAddress, withDevStores } from "../dev/folder.ts";
import { superviseWorker } from "../dev/supervisor.ts";
import { loadEnvFile } from "../env-file.ts";
import { openGatewayProxy } from "../listen.ts";
import { note, print } from "../output/terminal.ts";
import { stopRequested } from "../process.ts";
import { loadTemporalOptions } from "../temporal-options.ts";

interface DevOptions {
  config?: string;
  port: number;
  uiPort?: number;
  ui: boolean;
  gatewayPort?: number;
  gateway: boolean;
}

export async function dev({
  config,
  port,
  ui,
  uiPort = port > 64_535 ? port - 1000 : port + 1000,
  gateway,
  gatewayPort = port === 7233 ? 9233 : 0,
}: DevOptions): Promise<void> {
  // Each worker reads .env for itself, so that an edit to it takes effect.
  const shellEnv = { ...process.env };
  loadEnvFile();
  const configFile = findConfig(config);
  process.on("exit", claimFolder(`127.0.0.1:${port}`));

  const proxy = gateway ? await openGatewayProxy(gatewayPort) : undefined;
  const codec = ui ? await startDevCodec(uiPort) : undefined;
  const server = await startDevServer({
    port,
    dataFile: DATA_FILE,
    ...(codec && { uiPort, uiCodecUrl: codec.url }),
  }).catch(namePortFlags);
  print(`Temporal     ${server.address}`);
  if (server.uiUrl) print(`Temporal UI  ${server.uiUrl}`);
  if (proxy) print(`Chat         ${proxy.url}`);
  if (codec) print(`Codec server ${codec.url}`);
  print("Data         .outlast/");
  if (!process.env.OUTLAST_KEYS) print("Key          .outlast/keys (OUTLAST_KEYS, for a client that sends tokens)");
  warnOfOtherServer(server.address);

  const worker = superviseWorker(configFile, { address: server.address, uiUrl: server.uiUrl, env: shellEnv, proxy });
  const outcome = await Promise.race([
    stopRequested(worker.kill).then(() => "stop" as const),
    server.crashed.then((output) => new UnavailableError(`The Temporal server stopped: ${output}`)),
    worker.started.then((started) => (started ? new Promise<never>(() => {}) : ("broken" as const))),
  ]);

  if (outcome === "stop") note("Stopping once running calls finish. Ctrl-C again stops at once.", "dim");
  else worker.kill();
  await worker.drain();
  await server.stop();
  await codec?.close();
  if (outcome instanceof Error) throw outcome;
  if (outcome === "broken") process.exitCode = 1;
}

function namePortFlags(error: unknown): never {
  if (!(error instanceof PortError)) throw error;
  throw new ConfigError(`${error.message} The options are --port and --ui-port.`);
}

function warnOfOtherServer(address: string): void {
  const { TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY } = process.env;
  const misleading = [
    TEMPORAL_ADDRESS && !isAddress(TEMPORAL_ADDRESS, address) && "TEMPORAL_ADDRESS",
    TEMPORAL_NAMESPACE && TEMPORAL_NAMESPACE !== "default" && "TEMPORAL_NAMESPACE",
    TEMPORAL_API_KEY && "TEMPORAL_API_KEY",
    ...Object.keys(process.env).filter(
      (name) => name.startsWith("TEMPORAL_TLS") && !/^(false|0|)$/i.test(process.env[name] ?? ""),
    ),
  ].filter(Boolean);
  if (misleading.length > 0)
    note(`Other commands will not reach this worker until you unset ${misleading.join(", ")}.`, "yellow");
}

/** Lets the dev server's UI show what is encrypted, or is in storage. */
async function startDevCodec(uiPort: number): Promise<Listening> {
  // The worker reports a config that does not load.
  const { dataConverter } = await loadTemporalOptions().catch(() => ({ dataConverter: undefined }));
  const settings = resolveSettings({ namespace: "default" }, withDevStores({ ...process.env }));
  const origin = ["127.0.0.1", "localhost"].map((host) => new URL(`http://${host}:${uiPort}`).origin);
  return startCodecServer({ ...settings, dataConverter }, { host: "127.0.0.1", port: 0, origin });
}
