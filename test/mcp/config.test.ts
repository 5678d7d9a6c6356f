// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are in the file's own syntax.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { bedrock, ConfigError, defineConfig, mcpServers } from "outlast";
import { describe, expect, test } from "vitest";
import { isToolName } from "../../core/base/names.ts";
import { nameTools } from "../../tools/mcp/names.ts";
import { strayOptions } from "../../tools/mcp/withhold.ts";
import { temporaryFolder } from "../support/cli.ts";

const url = "https://mcp.example.com/mcp";
const folder = temporaryFolder();

function load(content: string | Uint8Array | object, options = {}, name = "mcp.json") {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content));
  return mcpServers(path, options);
}

function messageOf(attempt: () => unknown): string {
  try {
    attempt();
  } catch (error) {
    if (error instanceof ConfigError) return error.message;
    throw error;
  }
  throw new Error("It was accepted.");
}

describe("an mcpServers file", () => {
  const plain = `{ "mcpServers": { "docs": { "url": "${url}", "headers": { "X-Team": "tea" } } } }`;
  const expected = { docs: { url, headers: { "X-Team": "tea" } } };

  test.for<[string, string | Uint8Array]>([
    ["a byte order mark", `\ufeff${plain}`],
    ["UTF-16", Buffer.from(`\ufeff${plain}`, "utf16le")],
    ["comments, CRLF and trailing commas", `// Ours\r\n${plain.replace('"tea" }', '"tea", /* more */ },')}\r\n`],
    [
      "VS Code's servers",
      plain.replace('"mcpServers"', '"inputs": [], "servers"').replace('"url"', '"type": "http", "url"'),
    ],
    ["VS Code's settings", `{ "editor.tabSize": 2, "mcp": ${plain.replace("mcpServers", "servers")} }`],
    [
      "an editor's own keys",
      plain.replace('"url"', '"autoApprove": ["x"], "disabled": false, "timeout": 60, "env": null, "serverUrl"'),
    ],
  ])("is read with %s", ([, content]) => {
    expect(load(content)).toEqual(expected);
  });

  test("fills in variables, starts programs in its project, and takes more options by name", () => {
    const env = { A: "${AWS_REGION}", B: "${env:AWS_REGION}", C: "${OUTLAST_UNSET:-x}", D: 8080, E: "$HOME" };
    const servers = {
      "My Files": { command: "npx", args: ["${workspaceFolder}/docs"], env, disabledTools: ["rm"] },
      off: { disabled: true, command: "${OUTLAST_UNSET}" },
    };

    expect(load({ servers }, { My_Files: { hide: ["mv"], required: true }, off: {} }, ".vscode/mcp.json")).toEqual({
      My_Files: {
        command: "npx",
        args: [`${folder}/docs`],
        env: { A: "us-east-1", B: "us-east-1", C: "x", D: "8080", E: "$HOME" },
        cwd: folder,
        hide: ["rm", "mv"],
        required: true,
      },
    });
  });

  test.for<[string | object, RegExp]>([
    ["", /mcp.json:1:1: this is not valid JSON/],
    ['{\n "mcpServers": { "a": { "command": "SECRET" "args": [] } } }', /mcp.json:2:45: .*comma expected/],
    ["{ “mcpServers”: {} }", /straight double quotes/],
    ['{ "mcpServers": { "a": { "command": "C:\\Users\\SECRET" } } }', /write a backslash as/],
    ['{ "mcpServers": { "a": {}, "a": {} } }', /1:28: this key is in its object twice/],
    [{ a: { url } }, /expected one list of servers/],
    [{ mcpServers: { a: { url, type: "sse" } } }, /"sse" is not supported/],
    [{ mcpServers: { a: { url, command: "SECRET" } } }, /either "command" or "url"/],
    [{ mcpServers: { a: { url, env: { KEY: "SECRET" } } } }, /"env" goes with "command"/],
    [{ mcpServers: { a: { command: "x", envFile: ".env" } } }, /unknown option "envFile"/],
    [
      { mcpServers: { a: { url, headers: { a: "SECRET ${OUTLAST_UNSET}" } } } },
      /needs the environment variable OUTLAST_UNSET/,
    ],
    [{ mcpServers: { a: { url, headers: { a: "${input:key}" } } } }, /only an editor can fill in \$\{input:key\}/],
    [{ mcpServers: { a: { url: "localhost:8000/SECRET" } } }, /a\.url: expected an http/],
  ])("names the mistake in %j, and shows no secret", ([content, pattern]) => {
    expect(messageOf(() => load(content))).toMatch(pattern);
    expect(messageOf(() => load(content))).not.toContain("SECRET");
  });

  test("must exist, and have each server that options are given for", () => {
    expect(messageOf(() => mcpServers(join(folder, "none.json")))).toMatch(/cannot be read.*none.json/);
    expect(messageOf(() => load(plain, { doc: { hide: ["x"] } }))).toMatch(/no server "doc". It has: docs/);
  });
});

test.for<[object, RegExp]>([
  [{}, /mcp\.s: expected \{ url \}/],
  [{ url: "https://me:SECRET@example.com" }, /no user or password/],
  [{ url, hidden: ["x"] }, /unknown option "hidden"/],
  [{ url, headers: { a: "SECRET\n" } }, /headers\.a: expected one line/],
  [{ url, auth: "actor", headers: { Authorization: "SECRET" } }, /Remove one/],
  [{ url, auth: "actor", shared: true }, /cannot share/],
  [{ command: "x", auth: "actor" }, /unknown option "auth"/],
  [{ url, tools: { a: { timeout: 5 } } }, /tools\.a\.timeout: expected a duration/],
  [{ url, tools: { a: { effect: "once", cache: "1m" } } }, /tools\.a\.cache: only a tool with effect "read"/],
  [{ url, inject: { user_id: "id" } }, /inject\.user_id: expected a function/],
])("a config refuses the server %j", ([s, pattern]) => {
  const message = messageOf(() => defineConfig({ agents: { a: { model: bedrock("m"), mcp: { s: s as never } } } }));
  expect(message).toMatch(pattern);
  expect(message).not.toContain("SECRET");
});

test("tools get distinct, usable names, whatever their order", () => {
  const name = fc
    .array(fc.constantFrom("a", "b", "_", " ", "outlast", "x".repeat(70)), { maxLength: 3 })
    .map((parts) => parts.join(""));
  const origins = fc.uniqueArray(fc.record({ server: fc.constantFrom("a", "b", "a_b", "outlast"), tool: name }), {
    selector: (each) => JSON.stringify(each),
    maxLength: 30,
  });
  const property = fc.property(origins, fc.uniqueArray(name.filter(isToolName)), (tools, own) => {
    const { names } = nameTools(tools, { own, clashes: [] });
    expect(new Set([...own, ...names]).size).toBe(own.length + tools.length);
    expect(names.filter((each) => !isToolName(each))).toEqual([]);
    expect(nameTools(tools.toReversed(), { own, clashes: [] }).names).toEqual(names.toReversed());
  });
  fc.assert(property, { seed: 6, numRuns: 300 });
});

test("an option that would do nothing is reported", () => {
  const user = { properties: { user_id: { type: "string" } } };
  const tools: any = [{ name: "top", inputSchema: user }];
  const options = { url: "http://localhost/mcp", hide: ["tpo"], inject: { user_id: () => "u1", tenant: () => "t" } };
  expect(strayOptions({ name: "s", options }, tools)).toEqual([
    expect.stringMatching(/hide names "tpo".*top/),
    expect.stringMatching(/inject names "tenant"/),
  ]);
});
