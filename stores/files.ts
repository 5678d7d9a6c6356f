// What the folder stores of blobs and of audit records share.
import { open } from "node:fs/promises";

/** The URL scheme of a setting, in lower case. Undefined for a path: one letter before a colon is a Windows drive. */
export function schemeOf(setting: string): string | undefined {
  return /^\s*([a-z][a-z0-9+.-]+):/i.exec(setting)?.[1]?.toLowerCase();
}

/** Resolves once the content is on the disk. */
export async function writeSynced(
  path: string,
  content: string | Uint8Array,
  { flags, mode }: { flags: "w" | "wx" | "a"; mode?: number },
): Promise<void> {
  const file = await open(path, flags, mode);
  try {
    await file.writeFile(content);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** A new file's name survives a power cut only once its folder is synced. Windows cannot open a folder. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}

/** For `catch`: swallows errors with these codes, and throws any other. */
export function ignore(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
  };
}
