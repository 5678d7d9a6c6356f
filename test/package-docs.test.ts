import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { starterFiles } from "../cli/starter.ts";
import { REPO, start } from "./support/cli.ts";

const STARTER = starterFiles({}, {});
const MANUAL = [
  "README.md",
  ...readdirSync(join(REPO, "docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith(".md"));

const read = (file: string) => readFileSync(join(REPO, file), "utf8");
const proseOf = (page: string) => read(page).replace(/^ *(`{3,}).*\n[\s\S]*?^ *\1$/gm, "");

function linksOf(page: string) {
  return [
    ...proseOf(page)
      .replace(/`[^`\n]*`/g, "")
      .matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)]+))?\)/g),
  ].map(([, path, anchor]) => ({
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

/** As GitHub makes them from the headings. */
function anchorsOf(page: string): string[] {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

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
    if (code.includes("./scripted-model.js")) modules.set(`${folder}/scripted-model.ts`, STARTER["scripted-model.ts"]);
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
  expect(await errorsIn(Object.fromEntries(MANUAL.map((page) => [page, read(page)])))).toBe("");
});

test("every link leads to a file, and to a heading if it names one", () => {
  const broken = [...MANUAL, "CHANGELOG.md", "CONTRIBUTING.md"].flatMap((page) =>
    linksOf(page)
      .filter(({ file, anchor }) => !existsSync(join(REPO, file)) || (anchor && !anchorsOf(file).includes(anchor)))
      .map(({ file, anchor }) => `${page}: ${file}#${anchor ?? ""}`),
  );
  expect(broken).toEqual([]);
});

test("the index links to every page", () => {
  const linked = ["README.md", "docs/README.md", ...linksOf("docs/README.md").map(({ file }) => file)];
  expect(MANUAL.filter((page) => !linked.includes(page))).toEqual([]);
});

test("the tutorial and the guides have under 20,000 words, code included", () => {
  const pages = MANUAL.filter((page) => /^docs\/(tutorial|guides)\//.test(page));
  expect(pages.map(read).join("\n").split(/\s+/).length).toBeLessThan(20_000);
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
