import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { OutlastError } from "outlast";

const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** `outlast worker` for a demo to kill and start again. The worker and its folder go when this process exits. */
export class DemoWorker {
  readonly folder = mkdtempSync(join(tmpdir(), "outlast-demo-"));
  readonly #config: string;
  #child: ChildProcess | undefined;

  constructor(config: URL) {
    this.#config = fileURLToPath(config);
    process.on("exit", () => {
      this.kill();
      rmSync(this.folder, { recursive: true, force: true });
    });
  }

  /** Resolves to its process id, once it is ready. */
  start(env: NodeJS.ProcessEnv): Promise<number | undefined> {
    const child = spawn(process.execPath, [CLI, "worker", "--config", this.#config], {
      cwd: this.folder,
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#child = child;
    return new Promise((resolve, reject) => {
      let log = "";
      child.on("close", () => reject(new OutlastError(`The worker did not start:\n${log}`)));
      child.stderr.on("data", (text) => {
        log += text;
        if (log.includes("is ready")) resolve(child.pid);
      });
    });
  }

  /** As `kill -9` does. Returns its process id. */
  kill(): number | undefined {
    this.#child?.kill("SIGKILL");
    return this.#child?.pid;
  }
}
