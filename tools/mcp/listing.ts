import { z } from "zod";
import { type JsonObject, jsonBytes } from "../../core/json.ts";
import type { McpOptions } from "../../core/mcp.ts";
import { formatBytes } from "../../core/text.ts";
import type { Effect } from "../../core/tool.ts";
import type { Connection, Sender } from "./connection.ts";
import { Failure } from "./failure.ts";

const MOST = { pages: 200, bytes: 8 * 1024 * 1024 };

/** A tool as a server lists it. Whatever else is wrong with it shows when it is made into one of ours. */
export interface Listed {
  name: string;
  description: string;
  inputSchema: JsonObject;
  readOnly: boolean;
  idempotent: boolean;
  /** FastMCP puts a result that is not an object under `result`. */
  wrapsResult: boolean;
  problem?: string;
}

const text = z.string().trim().catch("");
const fields = z.record(z.string(), z.unknown()).catch({});
const listedTool = z.object({
  name: z.string(),
  title: text,
  description: text,
  inputSchema: z.record(z.string(), z.unknown()).optional().catch(undefined),
  outputSchema: fields,
  annotations: fields,
  execution: fields,
});

/** Every page of a server's tools, by name, so that an order that varies does not change the prompt. */
export async function listTools(connection: Connection, sender: Sender): Promise<Listed[]> {
  const tools = new Map<string, Listed>();
  const cursors = new Set<string>();
  let [cursor, bytes]: [string | undefined, number] = [undefined, 0];
  do {
    const page = await connection.listPage(cursor, sender);
    for (const tool of page.tools.flatMap(listedOf)) {
      const isTwice = tools.has(tool.name) && JSON.stringify(tools.get(tool.name)) !== JSON.stringify(tool);
      tools.set(tool.name, isTwice ? { ...tool, problem: "the server lists two tools of this name." } : tool);
    }
    bytes += jsonBytes(page);
    cursor = page.nextCursor || undefined;
    if (bytes > MOST.bytes || (cursor && (cursors.has(cursor) || cursors.add(cursor).size >= MOST.pages))) {
      throw new Failure("failed", `Its tools do not end within ${MOST.pages} pages and ${formatBytes(MOST.bytes)}.`);
    }
  } while (cursor);
  return [...tools.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function listedOf(raw: unknown): Listed[] {
  const { data } = listedTool.safeParse(raw);
  if (!data) return [];
  const { name, title, description, inputSchema, outputSchema, annotations, execution } = data;
  const listed: Listed = {
    name,
    description: (description || title || name).toWellFormed(),
    inputSchema: (inputSchema ?? {}) as JsonObject,
    readOnly: annotations.readOnlyHint === true,
    idempotent: annotations.idempotentHint === true,
    wrapsResult: outputSchema["x-fastmcp-wrap-result"] === true,
  };
  if (!inputSchema) listed.problem = "it has no input schema.";
  if (execution.taskSupport === "required") listed.problem = "it runs only as an MCP task, which is not supported.";
  return [listed];
}

/** The config's word on a tool's effect, or else the server's hints. */
export function effectOf({ name, readOnly, idempotent }: Listed, { tools, defaults }: McpOptions): Effect {
  return tools?.[name]?.effect ?? defaults?.effect ?? (readOnly ? "read" : idempotent ? "idempotent" : "once");
}
