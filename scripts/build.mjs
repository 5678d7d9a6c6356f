// Compiles the package into dist/ and bundles the workflow, so that workers start without running webpack.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";

const inRepo = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

await rm(inRepo("dist"), { recursive: true, force: true });
const tsc = spawnSync(process.execPath, [inRepo("node_modules/typescript/bin/tsc"), "-p", inRepo(".")], {
  stdio: "inherit",
});

const command = inRepo("dist/cli/main.js");
if (existsSync(command)) await chmod(command, 0o755);

const workflowsPath = inRepo("dist/workflows/index.js");
if (existsSync(workflowsPath)) {
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    workflowInterceptorModules: [inRepo("dist/workflows/committed.js")],
    logger: new DefaultLogger("WARN"),
  });
  await writeFile(inRepo("dist/workflows/bundle.js"), code);
}
process.exitCode = tsc.status ?? 1;
