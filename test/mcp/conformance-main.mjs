// Runs the conformance suite's command. It imports fs.globSync, which Node.js 20 lacks and its client scenarios never use.
import fs from "node:fs";
import { register } from "node:module";

const moduleOf = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
if (!fs.globSync) {
  const url = moduleOf(
    'export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;',
  );
  register(
    moduleOf(`export const resolve = (name, context, next) =>
      name === "fs" ? { url: ${JSON.stringify(url)}, shortCircuit: true } : next(name, context);`),
  );
}
await import("../../node_modules/@modelcontextprotocol/conformance/dist/index.js");
