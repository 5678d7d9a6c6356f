// The copies of Outlast that workers can run in place of this one.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rename, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { cacheFolder } from "../../testing/programs.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const LAST_RELEASE = "c3de8b2";

/** The safeguards that a run can go without, to show that its checks notice. */
const CUTS = {
  mark: { path: "dist/tools/run.js", code: "await call.mark(mark, claim?.holds);", instead: ";" },
  claim: { path: "dist/tools/claim.js", code: "new Claim(call, args, takenBy)", instead: "undefined" },
};

export type Safeguard = keyof typeof CUTS;

/** Copies the built package to `copy`, and cuts these safeguards out of it there. */
export async function copyWithout(safeguards: Safeguard[], copy: string): Promise<void> {
  await copyPackage(ROOT, copy);
  for (const safeguard of safeguards) {
    const { path, code, instead } = CUTS[safeguard];
    const built = await readFile(join(copy, path), "utf8");
    if (!built.includes(code)) throw new Error(`${path} no longer has "${code}". Point this cut at the ${safeguard}.`);
    await writeFile(join(copy, path), built.replace(code, instead));
  }
}

export async function copyLastRelease(copy: string): Promise<void> {
  await copyPackage(await buildLastRelease(), copy);
}

/** Builds it once, into Outlast's cache, with this checkout's dependencies. */
export async function buildLastRelease(): Promise<string> {
  const folder = join(cacheFolder(), `release-${LAST_RELEASE}`);
  if (existsSync(folder)) return folder;
  console.error(`Building Outlast ${LAST_RELEASE} into ${folder}. This happens once, and needs git's history.`);
  await mkdir(cacheFolder(), { recursive: true });
  const cwd = await mkdtemp(`${folder}-`);
  const run = promisify(execFile);
  try {
    await run("git", ["archive", "--output", join(cwd, "source.tar"), LAST_RELEASE], { cwd: ROOT });
    await run("tar", ["-xf", "source.tar"], { cwd });
    await symlink(join(ROOT, "node_modules"), join(cwd, "node_modules"));
    await run(process.execPath, ["scripts/build.mjs"], { cwd });
    for (const leftover of ["node_modules", "source.tar"]) await rm(join(cwd, leftover));
    await rename(cwd, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
  return folder;
}

/** The run's own files go along, so that they import the copy as "outlast". */
async function copyPackage(built: string, copy: string): Promise<void> {
  for (const path of ["package.json", "dist"]) await cp(join(built, path), join(copy, path), { recursive: true });
  for (const path of ["test/chaos", "test/support"]) await cp(join(ROOT, path), join(copy, path), { recursive: true });
  await symlink(join(ROOT, "node_modules"), join(copy, "node_modules"), "junction");
}
