import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Defer, World } from "./harness.ts";

/** A real worker process on a world's task queue and mock model. `config` is a `.mjs` module's URL. */
export async function spawnWorker(
  { settings, mock }: World,
  { config, env, defer }: { config: URL; env?: Record<string, string>; defer: Defer },
) {
  const child = fork(new URL("worker-main.mjs", import.meta.url), [fileURLToPath(config)], {
    execArgv: [],
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    env: {
      ...process.env,
      ...mock.env,
      TEMPORAL_ADDRESS: settings.address,
      OUTLAST_TASK_QUEUE: settings.taskQueue,
      OUTLAST_STORAGE: settings.storage,
      OUTLAST_REDIS_URL: settings.redisUrl,
      OUTLAST_LOG_LEVEL: "INFO",
      ...env,
    },
  });
  let log = "";
  child.stderr!.on("data", (text) => {
    log += text;
  });
  const exited = once(child, "close").then(([code]) => code as number | null);
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  defer(kill);
  if ((await Promise.race([once(child, "message").then(() => "ready"), exited])) !== "ready") {
    throw new Error(`The worker did not start:\n${log}`);
  }
  return { kill, exited, signal: (name: NodeJS.Signals) => child.kill(name), log: () => log };
}

/** Stands in for `spawnWorker` where nothing kills the worker, at a tenth of the cost. `config` exports `configFor`. */
export async function spawnSurvivor(world: World, { config, env }: { config: URL; env?: Record<string, string> }) {
  const { configFor } = await import(config.href);
  await world.addWorker({}, { config: configFor({ ...world.mock.env, ...env }) });
}
