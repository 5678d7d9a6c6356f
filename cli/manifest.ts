import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The folder of the copy of Outlast that is running. */
export const PACKAGE_ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const manifest: {
  version: string;
  files: string[];
  peerDependencies: { zod: string };
  dependencies: { jiti: string };
  devDependencies: { "@types/node": string; typescript: string };
} = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
