import { exec } from "node:child_process";
import { constants, existsSync } from "node:fs";
import { copyFile, cp, mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { ConfigError, UnavailableError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { CONFIG_NAMES } from "../../workers/load-config.ts";
import { manifest, PACKAGE_ROOT } from "../manifest.ts";
import { print, shellWord } from "../output/terminal.ts";
import { starterFiles } from "../starter.ts";

const TARBALL = `vendor/outlast-${manifest.version}.tgz`;

export async function init(folder: string): Promise<void> {
  const taken = [...CONFIG_NAMES, "scripted-model.ts"].find((name) => existsSync(join(folder, name)));
  if (taken)
    throw new ConfigError(`${join(folder, taken)} already exists, so nothing was written. Name another folder.`);
  await mkdir(folder, { recursive: true });

  const hadManifest = existsSync(join(folder, "package.json"));
  const installed = hadManifest && (await isRunningFrom(join(folder, "node_modules/outlast")));
  if (!installed) await write(folder, TARBALL, packRunningCopy);
  const dependencies = { outlast: `file:${TARBALL}`, zod: manifest.peerDependencies.zod };
  const { "@types/node": nodeTypes, typescript } = manifest.devDependencies;
  const devDependencies = { "@types/node": nodeTypes, jiti: manifest.dependencies.jiti, typescript };
  for (const [name, text] of Object.entries(starterFiles(dependencies, devDependencies))) {
    await write(folder, name, (path) => writeFile(path, text, { flag: "wx" }));
  }

  print("\nNext:");
  if (folder !== ".") print(`  cd ${shellWord(folder)}`);
  print(hadManifest ? `  npm install ${installed ? "" : `./${TARBALL} `}zod@4` : "  npm install");
  print(hadManifest ? "  npx jiti assistant.test.ts" : "  npm test");
  print("  npx outlast dev");
  print('  npx outlast ask assistant "How many words is this?"    (in a second terminal)');
  print("\nThe model is scripted, and needs no credentials, until you set BEDROCK_MODEL in .env.");
}

async function write(folder: string, name: string, create: (path: string) => Promise<void>): Promise<void> {
  const path = join(folder, name);
  if (existsSync(path)) return print(`kept   ${path}`, "yellow");
  await create(path);
  print(`wrote  ${path}`);
}

async function isRunningFrom(folder: string): Promise<boolean> {
  return existsSync(folder) && (await realpath(folder)) === (await realpath(PACKAGE_ROOT));
}

/**
 * The name "outlast" on the npm registry is somebody else's, so a project gets a tarball of this very copy.
 * It is packed from a stand-in with no scripts, since npm would otherwise rebuild the code that is running.
 */
async function packRunningCopy(target: string): Promise<void> {
  const stage = await mkdtemp(join(tmpdir(), "outlast-pack-"));
  try {
    for (const name of [...manifest.files, "LICENSE"])
      await cp(join(PACKAGE_ROOT, name), join(stage, name), { recursive: true });
    await writeFile(join(stage, "package.json"), JSON.stringify({ ...manifest, scripts: {} }, null, 2));
    await promisify(exec)("npm pack --loglevel=error --no-update-notifier", { cwd: stage }).catch((error) => {
      throw new UnavailableError(`"outlast init" needs npm, which failed: ${causeOf(error)}`);
    });
    await mkdir(dirname(target), { recursive: true });
    await copyFile(join(stage, basename(TARBALL)), target, constants.COPYFILE_EXCL);
  } finally {
    await rm(stage, { recursive: true, force: true });
  }
}
