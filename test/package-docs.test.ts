import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { REPO, start } from "./support/cli.ts";

/** Inside the repository, where "outlast" resolves to the built package. */
function scratchFolder(): string {
  mkdirSync(join(REPO, ".outlast"), { recursive: true });
  const folder = mkdtempSync(join(REPO, ".outlast/compile-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

async function typeErrors(folder: string, include: string[]): Promise<string> {
  const compilerOptions = {
    target: "es2023",
    lib: ["es2024"],
    module: "nodenext",
    moduleDetection: "force",
    types: ["node"],
    jsx: "react-jsx",
  };
  const checks = { strict: true, skipLibCheck: true, noEmit: true, allowImportingTsExtensions: true };
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ compilerOptions: { ...compilerOptions, ...checks }, include }),
  );
  const tsc = join(REPO, "node_modules/typescript/bin/tsc");
  const { code, stdout, stderr } = await start(process.execPath, [tsc, "--pretty", "false"], folder).finished;
  return code === 0 ? "" : `tsc exited with ${code}\n${stdout}${stderr}`;
}

/** Each block is padded to its place in the page, so an error's line is the page's. A config block starts a folder. */
function modulesOf(page: string, markdown: string): Map<string, string> {
  const modules = new Map<string, string>();
  let folder = `${page}/0`;
  for (const { 2: code = "", index } of markdown.matchAll(/^([ \t]*)```(?:ts|typescript)\b.*\n([\s\S]*?)^\1```/gm)) {
    const line = markdown.slice(0, index).split("\n").length;
    const isConfig = /^\s*\/\/ outlast\.config\.ts\b/.test(code);
    if (isConfig) folder = `${page}/${line}`;
    modules.set(`${folder}/${isConfig ? "outlast.config" : line}.ts`, "\n".repeat(line) + code);
  }
  return modules;
}

async function errorsIn(pages: Record<string, string>): Promise<string> {
  const folder = scratchFolder();
  for (const [name, code] of Object.entries(pages).flatMap(([page, text]) => [...modulesOf(page, text)])) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), code);
  }
  return typeErrors(folder, ["**/*.ts"]);
}

test("every TypeScript block of the README and the docs compiles", async () => {
  const names = ["README.md", ...readdirSync(join(REPO, "docs"), { recursive: true }).map((name) => `docs/${name}`)];
  const pages = names.filter((name) => name.endsWith(".md") && existsSync(join(REPO, name)));
  expect(await errorsIn(Object.fromEntries(pages.map((name) => [name, readFileSync(join(REPO, name), "utf8")])))).toBe(
    "",
  );
});

test("a block sees its page's config, and a mistake is reported at the page's line", async () => {
  const page = [
    ...["```ts", "// outlast.config.ts", "export default 1;", "```"],
    ...["```ts", 'import config from "./outlast.config.js";', "const text: string = config;", "```"],
  ];
  expect(await errorsIn({ "page.md": page.join("\n") })).toMatch(
    /^tsc exited with \d\npage\.md\S*\(7,7\): error TS2322.*\n$/,
  );
});

test("the examples type-check", async () => {
  expect(await typeErrors(scratchFolder(), ["../../examples"])).toBe("");
});
