import { access, constants, stat } from "node:fs/promises";
import { delimiter, isAbsolute, join, resolve } from "node:path";

/** Each executable file that `name` may mean, in PATH order. A name with a slash is a path from the worker's folder. */
export async function findPrograms(name: string, path = "/usr/local/bin:/usr/bin:/bin"): Promise<string[]> {
  const folders = path.split(delimiter).filter(isAbsolute);
  const files = name.includes("/") ? [resolve(name)] : folders.map((folder) => join(folder, name));
  const executable = await Promise.all(files.map(isExecutable));
  return files.filter((_file, i) => executable[i]);
}

async function isExecutable(file: string): Promise<boolean> {
  try {
    await access(file, constants.X_OK);
    return (await stat(file)).isFile();
  } catch {
    return false;
  }
}
