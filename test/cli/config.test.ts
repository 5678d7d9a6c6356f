import { join } from "node:path";
import { loadConfig } from "outlast/worker";
import { describe, expect, test } from "vitest";
import { project } from "../support/cli.ts";

const AGENTS = '{ agents: { a: { model: bedrock("amazon.nova-lite-v1:0") } } }';
const CONFIG = `import { bedrock, defineConfig } from "outlast";\nexport default defineConfig(${AGENTS});\n`;
const load = (files: Parameters<typeof project>[0]) => loadConfig(project(files).folder);

describe("a config", () => {
  test.for(
    Object.entries({
      "in TypeScript, with a byte-order mark and CRLF": {
        "outlast.config.ts": `\ufeff${CONFIG.replaceAll("\n", "\r\n")}`,
      },
      "as a module": { "outlast.config.mjs": CONFIG },
      "in CommonJS": { "outlast.config.js": `const { bedrock } = require("outlast");\nmodule.exports = ${AGENTS};` },
      "with a tsconfig's paths": {
        "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
        "src/config.ts": CONFIG,
        "outlast.config.ts": 'export { default } from "@/config";',
      },
    }),
  )("loads %s", async ([, files]) => {
    expect(Object.keys((await load(files)).agents)).toEqual(["a"]);
  });

  test.for<[string, string | Buffer, RegExp]>([
    ["a syntax error", "\nconst x = ;", /outlast\.config\.ts:2:\d+: syntax error/],
    ["no default export", "export const config = {};", /has no default export\. End it with/],
    ["a missing package", 'import "not-installed";', /"not-installed" was not found.*npm install/],
    ["a missing file", 'import "./tools.js";', /"\.\/tools\.js" was not found\. Check the path/],
    ["a throw", '\n\nthrow new Error("no DATABASE_URL");', /no DATABASE_URL \(at .*outlast\.config\.ts:3\)/],
    ["Latin-1", Buffer.from(`// café\n${CONFIG}`, "latin1"), /Save it as UTF-8/],
    ["UTF-16", Buffer.from(`\ufeff${CONFIG}`, "utf16le"), /Save it as UTF-8/],
  ])("with %s is refused, with its place or its fix", async ([, text, message]) => {
    await expect(load({ "outlast.config.ts": text })).rejects.toThrow(message);
  });

  test("that is missing, or there twice, is not guessed at", async () => {
    await expect(load({})).rejects.toThrow(/no outlast\.config\.ts.*outlast init/);
    await expect(loadConfig(join(project().folder, "x.ts"))).rejects.toThrow(/no config at .*x\.ts/);
    await expect(load({ "outlast.config.ts": CONFIG, "outlast.config.js": CONFIG })).rejects.toThrow(/has both/);
  });

  test("with a mistake stops the worker, with no stack trace", async () => {
    const cli = project({ "other.ts": CONFIG.replace("{ model", "{ limits: { stepz: 3 }, model") });
    const { code, stderr } = await cli.run(["worker", "--config", "other.ts"]);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^error: other\.ts has a mistake:[\s\S]*stepz/),
    });
    expect(stderr).not.toMatch(/^\s+at /m);
  });
});

describe.concurrent(".env", () => {
  const SHOW = { "outlast.config.mjs": "throw new Error(JSON.stringify([process.env.A, process.env.B]));" };
  const seen = async (text: string | Buffer, env = {}) =>
    (await project({ ...SHOW, ".env": text }, env).run(["worker"])).stderr;

  test("yields to the environment, and a doubtful line is pointed out but not shown", async () => {
    const stderr = await seen('export A = "two\nlines" # why\nB=file\nKEY secret\nC=secret#2\n', { B: "shell" });
    expect(stderr).toMatch(/^\.env:4 is not NAME=value.*\n\.env:5 .*quotes.*\n.*\["two\\nlines","shell"\]/);
    expect(stderr).not.toContain("secret");
  });

  test("is refused where it would be misread", async () => {
    expect(await seen("A=“quoted”")).toMatch(/^error: \.env: the value of A is in curly quotes/);
    expect(await seen(Buffer.from("B=1\nA=café", "latin1"))).toMatch(/^error: \.env:2: this is not UTF-8 text/);
  });

  test("may be UTF-16, as Windows PowerShell writes it", async () => {
    expect(await seen(Buffer.from("\ufeffA=café\r\nB=2\r\n", "utf16le"))).toContain('["café","2"]');
  });
});

test("--help loads neither Temporal, zod nor any command", async () => {
  const { code, stdout, stderr } = await project().run(["--help"], { env: { NODE_DEBUG: "esm" } });
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining("doctor") });
  expect(stderr).toContain("commander");
  expect(stderr).not.toMatch(/@temporalio|node_modules\/zod|cli\/commands/);
});

test("init never overwrites", async () => {
  const { code, stderr } = await project({ "outlast.config.mjs": "mine" }).run(["init"]);
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringContaining("already exists, so nothing was written"),
  });
});
