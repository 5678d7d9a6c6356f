import { chmod, mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";

export async function makeFolder(folder: string): Promise<void> {
  for (const path of [folder, join(folder, "work"), join(folder, "tmp")]) await mkdir(path, { mode: 0o700 });
}

/** Never throws: a folder left behind is no reason to lose the outcome of a program that ran. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 2 });
  await remove()
    .catch(() => unlock(folder).then(remove))
    .catch(() => {});
}

/** Some programs leave read-only folders, which not even their owner can empty. Links are not followed. */
async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await unlock(join(folder, entry.name));
  }
}
