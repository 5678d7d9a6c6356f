import { randomUUID } from "node:crypto";
import { access, constants, lstat, mkdir, readdir, readFile, rename, rm, rmdir, stat, unlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { ignore, syncFolder, writeSynced } from "../files.ts";
import type { StorageBackend, StoredFile } from "./backend.ts";

/** A mount that is missing looks like an empty folder, so the store exists only while its folder `top` does. */
export function openFolder(root: string, top: string): StorageBackend {
  const storeExists = (): Promise<boolean> =>
    stat(join(root, top)).then(
      (stats) => stats.isDirectory(),
      (error) => ignore("ENOENT", "ENOTDIR")(error) ?? false,
    );

  function storeMissing(): Error {
    const fix = `Mount or restore it. To start again with an empty store, make the folder ${join(root, top)}.`;
    return new Error(`The store is not there. ${fix}`);
  }

  async function ignoreMissingFile(error: NodeJS.ErrnoException): Promise<undefined> {
    if (!(await storeExists())) throw storeMissing();
    return ignore("ENOENT")(error);
  }

  /** Makes each folder below `top`. A recursive `mkdir` would make `top` too, and hide that the store is gone. */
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
      // Ask Temporal first: a store's use is recorded after it is made, so a new store is never mistaken for a lost one.
      const wasUsed = await cluster.hasUsed(root);
      if (wasUsed && !(await storeExists())) throw storeMissing();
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
        ignoreMissingFile(error).then(() => writeInto(folder, name, bytes)),
      );
      await syncFolders(join(root, folder), root);
    },

    read: (folder, name) => readFile(join(root, folder, name)).catch(ignoreMissingFile),

    async folders(parent) {
      const entries = await readdir(join(root, parent), { withFileTypes: true }).catch(ignoreMissingFile);
      return (entries ?? []).filter((entry) => entry.isDirectory()).map((entry) => entry.name);
    },

    async files(folder) {
      const files: StoredFile[] = [];
      for (const name of (await readdir(join(root, folder)).catch(ignoreMissingFile)) ?? []) {
        const stats = await lstat(join(root, folder, name)).catch(ignoreMissingFile);
        if (stats?.isFile()) files.push({ name, bytes: stats.size, writtenAtMs: Math.floor(stats.mtimeMs) });
      }
      return files;
    },

    move: (folder, from, to) => rename(join(root, folder, from), join(root, folder, to)).catch(ignoreMissingFile),

    async remove(folder, names) {
      for (const name of names) await unlink(join(root, folder, name)).catch(ignoreMissingFile);
      await rmdir(join(root, folder)).catch(ignore("ENOENT", "ENOTEMPTY", "EEXIST"));
    },

    close() {},
  };
}

async function writeAtomically(path: string, bytes: Uint8Array): Promise<void> {
  const partial = `${path}.${randomUUID()}.partial`;
  try {
    await writeSynced(partial, bytes, { flags: "wx" });
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw error;
  }
}

/** Any folder on the way up may be new, so each is synced. Some network file systems cannot do that. */
async function syncFolders(from: string, upTo: string): Promise<void> {
  await syncFolder(from).catch(ignore("EINVAL", "ENOTSUP"));
  if (from.length > upTo.length) await syncFolders(dirname(from), upTo);
}
