import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export interface Flood {
  name: string;
  expected: string;
  said: string;
  ms: number;
}

/** Runs floods.mjs with a heap of 256 MB. It rejects if that runs out. */
export async function runFloods(address: string): Promise<Flood[]> {
  const script = fileURLToPath(new URL("./floods.mjs", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, ["--max-old-space-size=256", script, address]);
  return JSON.parse(stdout);
}
