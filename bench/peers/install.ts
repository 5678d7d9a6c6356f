import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { cacheFolder, installFromConda, onPath } from "../../testing/programs.ts";
import { inRepo } from "../processes.ts";

const OLDEST_NODE = "22.12";

/** This Node.js if the peers run on it, and otherwise conda-forge's, in Outlast's cache. */
export async function nodeForPeers(): Promise<string> {
  if (process.versions.node.localeCompare(OLDEST_NODE, "en", { numeric: true }) >= 0) return process.execPath;
  const prefix = join(cacheFolder(), "nodejs-22");
  const node = join(prefix, "bin", "node");
  if (existsSync(node)) return node;
  const micromamba = onPath("micromamba");
  if (!micromamba) {
    throw new Error(
      `The peers need Node.js ${OLDEST_NODE} or newer, and this is ${process.versions.node}. ` +
        "Run the benchmark with a newer one, or put micromamba on PATH to have one installed.",
    );
  }
  await installFromConda("nodejs=22", micromamba, prefix);
  return node;
}

/** Installs a peer's package, unless that was done since its lock file last changed. */
export function installPeer(name: string, node: string): void {
  const cwd = inRepo(`bench/peers/${name}`);
  const changed = (file: string): number => statSync(join(cwd, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // npm writes .package-lock.json last, so an interrupted install lacks it.
  if (changed("node_modules/.package-lock.json") >= changed("package-lock.json")) return;
  console.error(`Installing bench/peers/${name}. This happens once.`);
  const env = { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH };
  const args = ["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  execFileSync("npm", args, { cwd, env, stdio: ["ignore", 2, 2] });
}
