// Every read of a skill's files goes through here, so that none leaves the skill's folder.
import { constants } from "node:fs";
import { open, readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { ToolError } from "../../core/base/errors.ts";
import { clip, formatBytes } from "../../core/base/text.ts";

const MOST = { bytes: 8 * 1024 * 1024, listed: 200, folders: 200 };

/** A file's bytes, or the paths of the files in a folder. Its errors name no path of this machine. */
export async function readInside(folder: string, path: string): Promise<Buffer | string[]> {
  const shown = JSON.stringify(clip(path, 200));
  const missing = new ToolError(
    `The skill has no file ${shown}. Give a path inside its folder, from its list of files.`,
  );
  const real = await realPathInside(folder, path.replaceAll("\\", "/"));
  if (!real) throw missing;
  const stats = await stat(real).catch(() => Promise.reject(missing));
  if (stats.isDirectory()) return listInside(folder, relative(folder, resolve(folder, path.replaceAll("\\", "/"))));
  if (!stats.isFile()) throw missing;
  if (stats.size > MOST.bytes)
    throw new ToolError(`${shown} has ${formatBytes(stats.size)}, and the limit is ${formatBytes(MOST.bytes)}.`);

  const file = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW).catch(({ code }) => {
    throw new ToolError(`${shown} cannot be read (${code}).`);
  });
  return file.readFile().finally(() => file.close());
}

/** The files that `readInside` would give, nearest first. If there are too many, it ends with the folders left over. */
export async function listInside(folder: string, start = ""): Promise<string[]> {
  const [files, waiting, seen] = [[] as string[], [start], new Set<string>()];
  while (waiting.length > 0 && files.length < MOST.listed && seen.size < MOST.folders) {
    const current = waiting.shift() as string;
    const names = await readdir(join(folder, current)).catch(() => []);
    for (const name of names.sort().slice(0, MOST.listed * 5)) {
      const path = join(current, name).split(sep).join("/");
      const real = name === "node_modules" ? undefined : await realPathInside(folder, path);
      const stats = real && (await stat(real).catch(() => undefined));
      if (!stats) continue;
      if (stats.isFile()) files.push(path);
      // A link may lead back to a folder above it.
      else if (stats.isDirectory() && !seen.has(real) && seen.add(real)) waiting.push(path);
    }
  }
  return [...files.slice(0, MOST.listed), ...waiting.slice(0, MOST.listed).map((path) => `${path}/`)];
}

/**
 * Undefined for a path that is missing, that leaves the folder by itself or by a link, or that has a part with a leading
 * dot, as `.env` and `.git` do. The folder may itself be a link, which a deploy may move, so it is resolved each time.
 */
async function realPathInside(folder: string, path: string): Promise<string | undefined> {
  const asked = resolve(folder, path);
  const parts = relative(folder, asked).split(sep);
  if (isAbsolute(path) || parts.some((part) => part.startsWith("."))) return undefined;
  const [root, real] = await Promise.all([realpath(folder), realpath(asked)]).catch(() => []);
  return real === root || real?.startsWith(`${root}${sep}`) ? real : undefined;
}
