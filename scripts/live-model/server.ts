import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { freePorts } from "../../test/support/service.ts";
import { llamaServer, modelFile } from "./install.ts";

export const CONTEXT_WINDOW = 4096;
const TEMPLATE = fileURLToPath(new URL("template.jinja", import.meta.url));

export interface LiveModel {
  baseURL: string;
  stop(): Promise<void>;
}

/** Serves the small model on a free loopback port, with one thread. */
export async function serveModel(): Promise<LiveModel> {
  const port = (await freePorts(1))[0];
  const flags = `--host 127.0.0.1 --port ${port} --threads 1 --parallel 1 --ctx-size ${CONTEXT_WINDOW} --seed 1 --jinja`;
  const server = spawn(llamaServer(), ["--model", modelFile(), "--chat-template-file", TEMPLATE, ...flags.split(" ")], {
    stdio: ["ignore", "ignore", "pipe"],
    env: { ...process.env, OMP_NUM_THREADS: "1", MKL_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1" },
  });
  let log = "";
  server.stderr.on("data", (chunk: Buffer) => {
    log = (log + chunk).slice(-2000);
  });
  await once(server, "spawn");
  const closed = once(server, "close");
  const kill = (): boolean => server.kill("SIGKILL");
  process.once("exit", kill);
  const stop = async (): Promise<void> => {
    process.off("exit", kill);
    kill();
    await closed;
  };

  const origin = `http://127.0.0.1:${port}`;
  const deadline = AbortSignal.timeout(120_000);
  while (!(await fetch(`${origin}/health`, { signal: deadline }).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode !== null || deadline.aborted) {
      await stop();
      throw new Error(`llama-server did not become ready. Its log ends:\n${log}`);
    }
    await setTimeout(100);
  }
  return { baseURL: `${origin}/v1`, stop };
}
