import { ConfigError } from "./errors.ts";

/** Awaits the import of an optional peer dependency. If it is missing, the error says what to install. */
export async function loadPeer<T>(loading: Promise<T>, name: string, neededBy: string): Promise<T> {
  try {
    return await loading;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw cause;
    throw new ConfigError(`${neededBy} needs the package ${name}. Run: npm install ${name}`, { cause });
  }
}
