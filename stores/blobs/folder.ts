import { randomUUID } from "node:crypto";
import {
  access,
  constants,
  lstat,
  mkdir,
  open,
  readdir,
  readFile,
  rename,
  rm,
  rmdir,
  stat,
  unlink,
} from "node:fs/promises";
import { dirname, join } from "node:path";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Shelf, ShelfFile } from "./backend.ts";

/** A mount that is missing looks like an empty folder, so the store counts as there only while its folder `top` is. */
export function openFolder(root: string, top: string): Shelf {
  const isThere = (): Promise<boolean> =>
    stat(join(root, top)).then(
      (stats) => stats.isDirectory(),
      (error) => ignore("ENOENT", "ENOTDIR")(error) ?? false,
    );

  function gone(): Error {
    const fix = `Mount or restore it. To start again with an empty store, make the folder ${join(root, top)}.`;
    return new Error(`The store is not there. ${fix}`);
  }

  async function absentIfThere(error: NodeJS.ErrnoException): Promise<undefined> {
    if (!(await isThere())) throw gone();
    return ignore("ENOENT")(error);
  }

  /** Unlike a recursive `mkdir`, it never makes `top` again. */
  async function writeInto(folder: string, name: string, bytes: Uint8Array): Promise<void> {
    let path = join(root, top);
    for (const segment of folder.split("/").slice(1)) {
      path = join(path, segment);
      await mkdir(path).catch(ignore("EEXIST"));
    }
    await writeAtomically(join(path, name), bytes);
  }

  return {
    location: root,

    async setUp(cluster) {
      // Whoever makes the store notes that afterwards, so this order never takes a new store for a lost one.
      const wasUsed = await cluster.hasUsed(root);
      if (wasUsed && !(await isThere())) throw gone();
      try {
        const firstMade = wasUsed ? undefined : await mkdir(join(root, top), { recursive: true });
        if (firstMade) await syncFolders(root, dirname(firstMade));
        await access(join(root, top), constants.R_OK | constants.W_OK);
      } catch (cause) {
        const message = `OUTLAST_STORAGE must be a folder that this process can write to: ${causeOf(cause)}`;
        throw new ConfigError(message, { cause });
      }
      if (!wasUsed) await cluster.noteUse(root);
    },

    async write(folder, name, bytes) {
      // A prune may remove the folder, still empty, just after it was made.
      await writeInto(folder, name, bytes).catch((error) =>
        absentIfThere(error).then(() => writeInto(folder, name, bytes)),
      );
      await syncFolders(join(root, folder), root);
    },

    read: (folder, name) => readFile(join(root, folder, name)).catch(absentIfThere),

    async folders(parent) {
      const entries = await readdir(join(root, parent), { withFileTypes: true }).catch(absentIfThere);
      return (entries ?? []).filter((entry) => entry.isDirectory()).map((entry) => entry.name);
    },

    async files(folder) {
      const files: ShelfFile[] = [];
      for (const name of (await readdir(join(root, folder)).catch(absentIfThere)) ?? []) {
        const stats = await lstat(join(root, folder, name)).catch(absentIfThere);
        if (stats?.isFile()) files.push({ name, bytes: stats.size, writtenAtMs: Math.floor(stats.mtimeMs) });
      }
      return files;
    },

    async remove(folder, names) {
      for (const name of names) await unlink(join(root, folder, name)).catch(absentIfThere);
      await rmdir(join(root, folder)).catch(ignore("ENOENT", "ENOTEMPTY", "EEXIST"));
    },

    close() {},
  };
}

async function writeAtomically(path: string, bytes: Uint8Array): Promise<void> {
  const partial = `${path}.${randomUUID()}.partial`;
  const file = await open(partial, "wx");
  try {
    try {
      await file.writeFile(bytes);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
}

/** A name survives a power cut only once its folder is synced, and any folder on the way up may be new. */
async function syncFolders(from: string, upTo: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(from, "r");
  try {
    // Some network file systems cannot sync a folder.
    await folder.sync().catch(ignore("EINVAL", "ENOTSUP"));
  } finally {
    await folder.close();
  }
  if (from.length > upTo.length) await syncFolders(dirname(from), upTo);
}

function ignore(...codes: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!codes.includes(error.code ?? "")) throw error;
  };
}
