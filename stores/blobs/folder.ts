import { randomUUID } from "node:crypto";
import { access, constants, lstat, mkdir, open, readdir, readFile, rename, rm, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ConfigError } from "../../core/errors.ts";
import { causeOf } from "../../core/text.ts";
import type { Shelf, ShelfFile } from "./shelf.ts";

export async function openFolder(root: string): Promise<Shelf> {
  try {
    const firstMade = await mkdir(root, { recursive: true });
    if (firstMade) await syncFolders(root, dirname(firstMade));
    await access(root, constants.R_OK | constants.W_OK);
  } catch (cause) {
    throw new ConfigError(`OUTLAST_STORAGE must be a folder that this process can write to: ${causeOf(cause)}`, {
      cause,
    });
  }

  return {
    location: root,

    async write(folder, name, bytes) {
      const path = join(root, folder, name);
      await writeAtomically(path, bytes).catch((error: NodeJS.ErrnoException) => {
        // A prune removed the folder, still empty, just after it was made.
        if (error.code === "ENOENT") return writeAtomically(path, bytes);
        throw error;
      });
      await syncFolders(dirname(path), root);
    },

    read: (folder, name) => readFile(join(root, folder, name)).catch(ignore("ENOENT")),

    async folders(parent) {
      const entries = await readdir(join(root, parent), { withFileTypes: true }).catch(ignore("ENOENT"));
      return (entries ?? []).filter((entry) => entry.isDirectory()).map((entry) => entry.name);
    },

    async files(folder) {
      const files: ShelfFile[] = [];
      for (const name of (await readdir(join(root, folder)).catch(ignore("ENOENT"))) ?? []) {
        const stats = await lstat(join(root, folder, name)).catch(ignore("ENOENT"));
        if (stats?.isFile()) files.push({ name, bytes: stats.size, writtenAtMs: Math.floor(stats.mtimeMs) });
      }
      return files;
    },

    async remove(folder, names) {
      for (const name of names) await rm(join(root, folder, name), { force: true });
      await rmdir(join(root, folder)).catch(ignore("ENOENT", "ENOTEMPTY", "EEXIST"));
    },

    close() {},
  };
}

async function writeAtomically(path: string, bytes: Uint8Array): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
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
