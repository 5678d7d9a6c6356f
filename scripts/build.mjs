// Compiles the package into dist/, builds the chat page, and bundles the workflow, so that workers
// start without running webpack.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { buildPage } from "./build-page.mjs";

const inRepo = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

await rm(inRepo("dist"), { recursive: true, force: true });
const tsc = spawnSync(process.execPath, [inRepo("node_modules/typescript/bin/tsc"), "-p", inRepo(".")], {
  stdio: "inherit",
});

await buildPage();

const command = inRepo("dist/cli/main.js");
if (existsSync(command)) await chmod(command, 0o755);

const workflowsPath = inRepo("dist/workflows/index.js");
if (existsSync(workflowsPath)) {
  const interceptors = ["operator/details", "interceptors"].map((name) => inRepo(`dist/workflows/${name}.js`));
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    workflowInterceptorModules: interceptors,
    // Otherwise each run would load a copy of all the code, and keep it while it is cached. See workflows/per-run.ts.
    preloadModules: [workflowsPath, ...interceptors],
    failureConverterPath: inRepo("dist/workflows/interceptors.js"),
    logger: new DefaultLogger("WARN"),
  });
  const { withoutPromiseStacks } = await import("../dist/workers/sdk/promise-stacks.js");
  await writeFile(inRepo("dist/workflows/bundle.js"), withoutPromiseStacks(code));
}
process.exitCode = tsc.status ?? 1;
