// For the Docker image: makes each peer a dependency, so that `npm prune --omit=dev` keeps it.
import { readFileSync, writeFileSync } from "node:fs";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
for (const name of Object.keys(manifest.peerDependencies)) {
  manifest.dependencies[name] = manifest.devDependencies[name];
  delete manifest.devDependencies[name];
}
const { peerDependencies: _, peerDependenciesMeta: __, ...rest } = manifest;
writeFileSync("package.json", `${JSON.stringify(rest, null, 2)}\n`);
