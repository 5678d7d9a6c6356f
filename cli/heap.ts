import { setFlagsFromString } from "node:v8";

/**
 * On a large machine V8 lets a heap reach four times its live size before it collects, and a worker has two heaps.
 * The setting is for the whole process, so only the command makes it, and `createWorker` does not.
 */
export function collectSooner(): void {
  const isChosen = process.execArgv.some((flag) => /^--heap[-_]growing[-_]percent/.test(flag));
  if (!isChosen) setFlagsFromString("--heap-growing-percent=50");
}
