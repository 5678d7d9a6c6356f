import { cp, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";

const MARK = "await call.mark(mark, claim?.holds);";

/** Copies the built package to `copy`, and takes the write-ahead mark out of it there. */
export async function copyWithoutMark(root: string, copy: string): Promise<void> {
  for (const path of ["package.json", "dist", "test/chaos", "test/support"]) {
    await cp(join(root, path), join(copy, path), { recursive: true });
  }
  await symlink(join(root, "node_modules"), join(copy, "node_modules"), "junction");
  const file = join(copy, "dist/tools/run.js");
  const code = await readFile(file, "utf8");
  if (!code.includes(MARK)) throw new Error(`dist/tools/run.js no longer has "${MARK}". Point this patch at the mark.`);
  await writeFile(file, code.replace(MARK, ";"));
}
