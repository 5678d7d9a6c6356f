import { type FSWatcher, watch } from "node:fs";
import { dirname, join } from "node:path";

/** Editors save in several writes. */
const SETTLE_MS = 100;

export interface Watcher {
  add(files: string[]): void;
  close(): void;
}

/**
 * Calls `onChange` when a file changes, or a new source file beside one does while `wantsNewFiles()` holds.
 * It watches folders, since many editors save by replacing the file.
 */
export function watchFiles(onChange: (file: string) => void, wantsNewFiles: () => boolean): Watcher {
  const files = new Set<string>();
  const folders = new Map<string, FSWatcher>();
  let timer: NodeJS.Timeout | undefined;

  const changed = (file: string): void => {
    if (!files.has(file) && !(wantsNewFiles() && /\.([cm]?[jt]sx?|json)$/.test(file))) return;
    clearTimeout(timer);
    timer = setTimeout(onChange, SETTLE_MS, file);
  };
  const watchFolder = (folder: string): void => {
    folders.get(folder)?.close();
    try {
      const watcher = watch(folder, (_, name) => name && changed(join(folder, name)));
      folders.set(
        folder,
        watcher.on("error", () => watcher.close()),
      );
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
  };

  return {
    add(more) {
      for (const file of more) files.add(file);
      // Afresh each time, since a folder may have been replaced, as by a change of branch.
      for (const folder of new Set(more.map((file) => dirname(file)))) watchFolder(folder);
    },
    close() {
      clearTimeout(timer);
      for (const watcher of folders.values()) watcher.close();
    },
  };
}
