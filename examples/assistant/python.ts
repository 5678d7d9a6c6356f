import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const SERVER_FOLDER = fileURLToPath(new URL("server", import.meta.url));

const IN_ENVIRONMENT = process.platform === "win32" ? "Scripts/python.exe" : "bin/python";
const CANDIDATES = ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11"];
const run = promisify(execFile);

export function serverPython(): Promise<string> {
  return pythonFor({ name: "assistant", folder: SERVER_FOLDER, what: "FastMCP" });
}

/** The Python of an environment with a folder's pinned packages, which this makes in Outlast's cache on first use. */
export async function pythonFor({ name, folder, what }: Record<"name" | "folder" | "what", string>): Promise<string> {
  const { OUTLAST_CACHE, XDG_CACHE_HOME } = process.env;
  const cache = resolve(OUTLAST_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "outlast"));
  const pins = ["requirements.txt", "constraints.txt"].map((file) => readFileSync(join(folder, file)));
  const home = join(cache, `${name}-${createHash("sha256").update(pins.join()).digest("hex").slice(0, 12)}`);
  const python = join(home, IN_ENVIRONMENT);
  if (existsSync(python)) return python;

  const base = await findPython();
  console.error(`Installing ${what} into ${home}. This happens once.`);
  await mkdir(cache, { recursive: true });
  // It is built aside and moved into place, so nobody sees half an install.
  const draft = await mkdtemp(`${home}-`);
  try {
    await run(base, ["-m", "venv", draft]);
    const install = [
      "install",
      "--quiet",
      "--no-compile",
      "--disable-pip-version-check",
      "-r",
      join(folder, "requirements.txt"),
    ];
    await run(join(draft, IN_ENVIRONMENT), ["-m", "pip", ...install]);
    if (!existsSync(python)) await rm(home, { recursive: true, force: true }).then(() => rename(draft, home));
    return python;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function findPython(): Promise<string> {
  const { OUTLAST_PYTHON_BIN: chosen } = process.env;
  for (const candidate of chosen ? [chosen] : CANDIDATES) {
    const check = run(candidate, ["-c", "import ensurepip, sqlite3, sys; sys.exit(sys.version_info < (3, 11))"]);
    if (await check.then(Boolean, () => false)) return candidate;
  }
  throw new Error(
    "The example needs Python 3.11 or newer, with venv (Debian: apt install python3-venv). " +
      "Put it on PATH, or set OUTLAST_PYTHON_BIN to its path.",
  );
}
