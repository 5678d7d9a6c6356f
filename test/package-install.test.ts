import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, expect, inject, test } from "vitest";
import { CLI, type Env, REPO, start, temporaryFolder } from "./support/cli.ts";
import { TEST_ALL } from "./support/long.ts";

/** Together these take three minutes. The tests that always run check the same files without installing them. */
const slowTest = test.runIf(TEST_ALL);
const TIMEOUT_MS = 600_000;
const NPM: Env = {
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  NODE_EXTRA_CA_CERTS: process.env.TEST_REGISTRY_CA_CERTS ?? "",
};

/** A commit of the working tree. Packing the repository itself would rebuild dist/ under the other tests. */
const clone = temporaryFolder();
const folder = temporaryFolder();

async function succeed(cwd: string, program: string, args: string[], env: Env = NPM): Promise<string> {
  const { code, stdout, stderr } = await start(program, args, cwd, env).finished;
  expect(code, `${program} ${args.join(" ")}\n${stdout}\n${stderr}`).toBe(0);
  return stdout;
}

async function expectTurn(): Promise<void> {
  const outlast = join(folder, "node_modules/.bin/outlast");
  const env = { TEMPORAL_ADDRESS: inject("temporalAddress"), OUTLAST_TASK_QUEUE: randomUUID() };
  const worker = start(outlast, ["worker"], folder, env);
  await worker.sees(/is ready/);
  const answer = await succeed(folder, outlast, ["ask", "assistant", "one two three"], env);
  expect(answer).toContain('{"words":3}. This model is scripted');
  worker.child.kill("SIGTERM");
  expect((await worker.finished).code).toBe(0);
}

async function expectStarterWorks(): Promise<void> {
  await succeed(folder, process.execPath, [join(REPO, "node_modules/typescript/bin/tsc")]);
  const tested = await succeed(folder, "npm", ["test"], { OUTLAST_TEST_ADDRESS: inject("temporalAddress") });
  expect(tested).toMatch(/pass 1\b/);
  await expectTurn();
}

/** Each test starts with no Outlast, but keeps its dependencies from the one before, which take long to unpack. */
function emptyProject(): string {
  for (const name of readdirSync(folder)) if (name !== "node_modules") rmSync(join(folder, name), { recursive: true });
  for (const name of ["outlast", ".bin/outlast", ".package-lock.json"]) {
    rmSync(join(folder, "node_modules", name), { recursive: true, force: true });
  }
  return folder;
}

async function installAndInit(source: string): Promise<void> {
  writeFileSync(join(emptyProject(), "package.json"), "{}");
  await succeed(folder, "npm", ["install", source]);
  const { peerDependenciesMeta } = JSON.parse(readFileSync(join(REPO, "package.json"), "utf8"));
  const installed = Object.keys(peerDependenciesMeta).filter((name) => existsSync(join(folder, "node_modules", name)));
  // Temporal's worker depends on this one itself.
  expect(installed).toEqual(["@temporalio/workflow"]);
  await succeed(folder, join(folder, "node_modules/.bin/outlast"), ["init"]);
  expect(existsSync(join(folder, "vendor"))).toBe(false);
}

beforeAll(async () => {
  if (!TEST_ALL) return;
  const listed = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: REPO });
  const files = listed
    .toString()
    .split("\0")
    .filter((file) => file && existsSync(join(REPO, file)));
  for (const file of files) cpSync(join(REPO, file), join(clone, file));
  const settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "-A"], ["commit", "-m", "Snapshot"]])
    await succeed(clone, "git", [...settings, ...args]);
});

slowTest("installed from npm pack, it runs a turn (set TEST_ALL=1)", { timeout: TIMEOUT_MS }, async () => {
  symlinkSync(join(REPO, "node_modules"), join(clone, "node_modules"));
  // The build that packing starts with has just been made.
  cpSync(join(REPO, "dist"), join(clone, "dist"), { recursive: true });
  await succeed(clone, "npm", ["pack", "--ignore-scripts"]).finally(() => rmSync(join(clone, "node_modules")));
  const tarball = readdirSync(clone).find((name) => name.endsWith(".tgz"))!;
  await installAndInit(join(clone, tarball));
  await expectTurn();
});

slowTest("installed from a git URL, it runs a turn (set TEST_ALL=1)", { timeout: TIMEOUT_MS }, async () => {
  await installAndInit(`git+${pathToFileURL(clone)}`);
  await expectTurn();
});

slowTest("a starter project installs, and works (set TEST_ALL=1)", { timeout: TIMEOUT_MS }, async () => {
  await succeed(emptyProject(), process.execPath, [CLI, "init"]);
  await succeed(folder, "npm", ["install"]);
  await expectStarterWorks();
});

test("a starter project, on the files that it vendors, type-checks, passes its test and runs a turn", async () => {
  await succeed(emptyProject(), process.execPath, [CLI, "init"]);
  rmSync(join(folder, "node_modules"), { recursive: true, force: true });
  const installed = join(folder, "node_modules/outlast");
  for (const each of [installed, join(folder, "node_modules/.bin")]) mkdirSync(each, { recursive: true });
  execFileSync(
    "tar",
    ["-xzf", join(folder, "vendor", readdirSync(join(folder, "vendor"))[0]!), "--strip-components=1"],
    { cwd: installed },
  );
  // Only what the two manifests declare can be found, so a dependency that is missing from them fails here too.
  const [own, starter] = [installed, folder].map((each) =>
    JSON.parse(readFileSync(join(each, "package.json"), "utf8")),
  );
  const { outlast: _, ...declared } = { ...own.dependencies, ...starter.dependencies, ...starter.devDependencies };
  for (const name of Object.keys(declared)) {
    mkdirSync(dirname(join(folder, "node_modules", name)), { recursive: true });
    symlinkSync(join(REPO, "node_modules", name), join(folder, "node_modules", name));
  }
  symlinkSync(join(installed, own.bin.outlast), join(folder, "node_modules/.bin/outlast"));
  symlinkSync(join(REPO, "node_modules/.bin/jiti"), join(folder, "node_modules/.bin/jiti"));
  await expectStarterWorks();
});
