import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import getPort from "get-port";
import { SERVER_FOLDER, serverPython } from "./python.ts";

/** Starts the Python server, with its data in `folder`, until this process exits. Resolves to its URL. */
export async function startContentServer(folder: string, publicKey: string): Promise<string> {
  const [python, port] = await Promise.all([serverPython(), getPort({ host: "127.0.0.1" })]);
  const key = join(folder, "public.pem");
  writeFileSync(key, publicKey);
  const options = [`--port=${port}`, `--public-key=${key}`, `--database=${join(folder, "content.db")}`];
  const child = spawn(python, [join(SERVER_FOLDER, "content_server.py"), ...options], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  process.on("exit", () => child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-4000);
  });

  const url = `http://127.0.0.1:${port}/mcp`;
  while (!(await fetch(url).then(Boolean, () => false))) {
    if (child.exitCode !== null || child.signalCode) throw new Error(`The content server did not start:\n${log}`);
    await pause(50);
  }
  return url;
}
