import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import jsonc, { type Node, type ParseError } from "jsonc-parser";
import { ConfigError } from "../../../core/base/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../core/base/json.ts";
import { causeOf } from "../../../core/base/text.ts";
import { checkServers } from "../../../core/checks/config.ts";
import type { McpHttpServer, McpOptions, McpServer, McpServers } from "../../../core/define/mcp.ts";
import { decodeText } from "../../decode-text.ts";
import { serverOf } from "./file-entry.ts";

/** What a file cannot say, by the server's name. */
export type McpFileOptions = { readonly [server: string]: McpOptions & Pick<McpHttpServer, "auth"> };

/** Reads the servers of an `mcpServers` file, for an agent's `mcp`. It throws a ConfigError that names any mistake. */
export function mcpServers(file: string | URL, options: McpFileOptions = {}): McpServers {
  const path = resolve(file instanceof URL ? fileURLToPath(file) : file);
  const folder = /^\.(vscode|cursor|roo|gemini)$/.test(basename(dirname(path)))
    ? dirname(dirname(path))
    : dirname(path);
  const variables = { ...process.env, workspaceFolder: folder, userHome: homedir(), pathSeparator: sep };
  const entries = Object.entries(listIn(parseEditorJson(read(path), path), path));

  const servers = new Map<string, McpServer>();
  for (const [written, entry] of entries) {
    const name = nameOf(written);
    const server = serverOf(entry, { where: `${path}: ${name}`, folder, variables });
    if (!server) continue;
    if (servers.has(name)) throw new ConfigError(`${path}: two servers are named "${name}". Rename one.`);
    const own = options[name] ?? {};
    const hide = [...(server.hide ?? []), ...(own.hide ?? [])];
    servers.set(name, { ...server, ...own, ...(hide.length > 0 && { hide }) } as McpServer);
  }

  const names = entries.map(([written]) => nameOf(written));
  const stray = Object.keys(options).find((name) => !names.includes(name));
  if (stray) throw new ConfigError(`${path} has no server "${stray}". It has: ${names.join(", ") || "none"}.`);
  const result = Object.fromEntries(servers);
  checkServers(result, `${path}: mcpServers`);
  return result;
}

function read(path: string): Uint8Array {
  try {
    return readFileSync(path);
  } catch (cause) {
    throw new ConfigError(`The MCP servers file cannot be read: ${causeOf(cause)}`, { cause });
  }
}

/** Claude and Cursor write `mcpServers`, and VS Code `servers`, which its settings keep under `mcp`. */
function listIn(root: Json, path: string): JsonObject {
  const { mcpServers: usual, servers, mcp } = isJsonObject(root) ? root : ({} as JsonObject);
  const [list, ...others] = [usual, servers, isJsonObject(mcp) ? mcp.servers : undefined].filter(isJsonObject);
  if (list && others.length === 0) return list;
  throw new ConfigError(`${path}: expected one list of servers, as in { "mcpServers": { "<name>": { … } } }.`);
}

/** Editors allow spaces and slashes in a name, which here may become part of a tool's. */
function nameOf(written: string): string {
  return written.trim().replace(/[^\w.-]+/g, "_");
}

/** JSON as editors keep it, with comments and trailing commas. An error shows no text of it, which may be a secret. */
function parseEditorJson(bytes: Uint8Array, path: string): Json {
  const text = decodeText(bytes, path);
  const refuse = (offset: number, problem: string): ConfigError => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    return new ConfigError(`${path}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}: ${problem}`);
  };
  const errors: ParseError[] = [];
  const tree = jsonc.parseTree(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first || !tree) {
    const offset = first?.offset ?? 0;
    throw refuse(offset, `this is not valid JSON (${first ? describe(first, text[offset] ?? "") : "it is empty"}).`);
  }
  const repeated = repeatedKey(tree);
  if (repeated) throw refuse(repeated.offset, "this key is in its object twice. Remove one.");
  return jsonc.getNodeValue(tree) as Json;
}

function describe({ error }: ParseError, character: string): string {
  if (/['“”‘’]/.test(character)) return 'use straight double quotes: "';
  const code = jsonc.printParseErrorCode(error);
  if (/Escape|Unicode/.test(code)) return "write a backslash as \\\\";
  return code.replace(/(?<=.)[A-Z]/g, " $&").toLowerCase();
}

function repeatedKey({ type, children = [] }: Node): Node | undefined {
  const seen = new Set<unknown>();
  const keys = type === "object" ? children.flatMap((property) => property.children?.[0] ?? []) : [];
  return keys.find(({ value }) => seen.size === seen.add(value).size) ?? children.map(repeatedKey).find(Boolean);
}
