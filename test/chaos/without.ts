import { cp, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** The safeguards that a run can go without, to show that its checks notice. */
const CUTS = {
  mark: { path: "dist/tools/run.js", code: "await call.mark(mark, claim?.holds);", instead: ";" },
  claim: { path: "dist/tools/claim.js", code: "new Claim(call, args, takenBy)", instead: "undefined" },
};

export type Safeguard = keyof typeof CUTS;

/** Copies the built package to `copy`, and cuts these safeguards out of it there. */
export async function copyWithout(safeguards: Safeguard[], root: string, copy: string): Promise<void> {
  for (const path of ["package.json", "dist", "test/chaos", "test/support"]) {
    await cp(join(root, path), join(copy, path), { recursive: true });
  }
  await symlink(join(root, "node_modules"), join(copy, "node_modules"), "junction");
  for (const safeguard of safeguards) {
    const { path, code, instead } = CUTS[safeguard];
    const built = await readFile(join(copy, path), "utf8");
    if (!built.includes(code)) throw new Error(`${path} no longer has "${code}". Point this cut at the ${safeguard}.`);
    await writeFile(join(copy, path), built.replace(code, instead));
  }
}
