// Compiles the package into dist/, builds the chat page, and bundles the workflow, so that workers
// start without running webpack.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { buildPage } from "./build-page.mjs";

const inRepo = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

// For its __stack_trace query, the SDK reads `new Error().stack` at every promise, which is two fifths of the
// workflow's CPU time. Only that exact call loses its stack. It runs in the bundle, before the SDK freezes the globals.
const NO_PROMISE_STACKS = `globalThis.Error = new Proxy(Error, {
  construct: (target, args, made) => (args.length === 0 && made === Error ? {} : Reflect.construct(target, args, made)),
});`;
const SOURCE_MAP = /^\/\/# sourceMappingURL=data:/m;

await rm(inRepo("dist"), { recursive: true, force: true });
const tsc = spawnSync(process.execPath, [inRepo("node_modules/typescript/bin/tsc"), "-p", inRepo(".")], {
  stdio: "inherit",
});

await buildPage();

const command = inRepo("dist/cli/main.js");
if (existsSync(command)) await chmod(command, 0o755);

const workflowsPath = inRepo("dist/workflows/index.js");
if (existsSync(workflowsPath)) {
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    workflowInterceptorModules: ["operator/details", "interceptors"].map((name) => inRepo(`dist/workflows/${name}.js`)),
    failureConverterPath: inRepo("dist/workflows/interceptors.js"),
    logger: new DefaultLogger("WARN"),
  });
  await writeFile(inRepo("dist/workflows/bundle.js"), code.replace(SOURCE_MAP, `${NO_PROMISE_STACKS}\n$&`));
}
process.exitCode = tsc.status ?? 1;
