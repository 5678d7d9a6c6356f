import { z } from "zod";
import { isJsonObject, isLongNumber, type Json, type JsonObject, jsonBytes } from "../../core/base/json.ts";
import { formatBytes } from "../../core/base/text.ts";
import type { McpOptions } from "../../core/define/mcp.ts";
import type { Effect } from "../../core/define/tool.ts";
import { McpFailure } from "./failure.ts";
import { headerProblem } from "./header-arguments.ts";
import type { Connection, RequestOptions } from "./transport/connection.ts";

const MOST = { pages: 200, bytes: 8 * 1024 * 1024, repeats: 3 };

/** A tool as a server lists it. Whatever else is wrong with it shows when it is made into one of ours. */
export interface Listed {
  name: string;
  description: string;
  inputSchema: JsonObject;
  /** Of what a call gives, once it is unwrapped. It only tells a script's author the type. */
  resultSchema?: JsonObject;
  readOnly: boolean;
  idempotent: boolean;
  /** FastMCP puts a result that is not an object under `result`. */
  wrapsResult: boolean;
  /** Set if a call may become a task: because Outlast asks for one, or as the server chooses. */
  task?: "asked" | "possible";
  /** Its server can be asked for the resources that it links to. */
  hasResources: boolean;
  problem?: string;
  /** Why the model may not have it, though the config does not hide it. */
  withheld?: string;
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

/** Keywords that hold values, in which `null` means itself. */
const VALUES = ["const", "default", "enum", "examples"];
/** Keywords that hold schemas by name, where a name is no keyword. */
const TABLES = ["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];
const BOUND = /^(min|max|exclusiveM|multipleOf)/;

/** Every page of a server's tools, by name, so that an order that varies does not change the prompt. */
export async function listTools(connection: Connection, sender: RequestOptions): Promise<Listed[]> {
  const tools = new Map<string, Listed>();
  const cursors = new Set<Json>();
  let cursor: Json | undefined;
  for (let [pages, bytes, repeats] = [1, 0, 0]; ; pages++) {
    const page = await connection.listPage(cursor, sender);
    const [listed, known] = [[page.tools ?? []].flat().flatMap((raw) => listedOf(raw, connection)), tools.size];
    for (const tool of listed) {
      const isTwice = tools.has(tool.name) && JSON.stringify(tools.get(tool.name)) !== JSON.stringify(tool);
      tools.set(tool.name, isTwice ? { ...tool, problem: "the server lists two tools of this name." } : tool);
    }
    cursor = page.nextCursor ?? page.next_cursor ?? "";
    bytes += jsonBytes(page);
    repeats = tools.size > known ? 0 : repeats + Math.sign(listed.length);
    // A server that ignores its cursors goes round in a circle, under the same cursors or under new ones.
    const isCircle = tools.size === known && (cursors.has(cursor) || repeats >= MOST.repeats || pages >= MOST.pages);
    if (bytes <= MOST.bytes && (cursor === "" || isCircle)) break;
    if (bytes > MOST.bytes || pages >= MOST.pages) {
      throw new McpFailure("failed", `Its tools do not end within ${MOST.pages} pages and ${formatBytes(MOST.bytes)}.`);
    }
    cursors.add(cursor);
  }
  return [...tools.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function listedOf(raw: unknown, { offers }: Connection): Listed[] {
  const { data } = listedTool.safeParse(raw);
  if (!data) return [];
  const { name, title, description, inputSchema, outputSchema, annotations, execution } = data;
  const listed: Listed = {
    name,
    description: (description || title || name).toWellFormed(),
    inputSchema: readSchema((inputSchema ?? {}) as JsonObject),
    readOnly: annotations.readOnlyHint === true,
    idempotent: annotations.idempotentHint === true,
    wrapsResult: outputSchema["x-fastmcp-wrap-result"] === true,
    hasResources: offers.resources,
  };
  if (Object.keys(outputSchema).length > 0)
    listed.resultSchema = {
      ...(outputSchema as JsonObject),
      ...(listed.wrapsResult && { $ref: "#/properties/result" }),
    };
  if (!inputSchema) listed.problem = "it has no input schema.";
  const { taskSupport } = execution;
  if (offers.tasks === "extension") listed.task = "possible";
  else if (offers.tasks && (taskSupport === "required" || taskSupport === "optional")) listed.task = "asked";
  else if (taskSupport === "required") listed.problem = "it runs only as an MCP task, and its server offers no tasks.";
  if (offers.headers) listed.problem ??= headerProblem(listed.inputSchema);
  return [listed];
}

/** A tool's effect as the config sets it, or else as the server's hints suggest. */
export function effectOfListed({ name, readOnly, idempotent }: Listed, { tools, defaults }: McpOptions): Effect {
  return tools?.[name]?.effect ?? defaults?.effect ?? (readOnly ? "read" : idempotent ? "idempotent" : "once");
}

/** A listed schema as a validator takes it: no keyword is `null`, and no long number is text where a number must be. */
function readSchema(schema: JsonObject): JsonObject {
  const keywords = Object.entries(schema).flatMap(([keyword, value]): [string, Json][] => {
    if (VALUES.includes(keyword))
      return value === null && ["enum", "examples"].includes(keyword) ? [] : [[keyword, value]];
    if (value === null) return [];
    if (BOUND.test(keyword) && isLongNumber(value)) return [[keyword, Number(value)]];
    if (!TABLES.includes(keyword) || !isJsonObject(value)) return [[keyword, inside(value)]];
    return [[keyword, Object.fromEntries(Object.entries(value).map(([name, node]) => [name, inside(node ?? {})]))]];
  });
  return withLongChoicesInWords(Object.fromEntries(keywords));
}

function inside(node: Json): Json {
  if (Array.isArray(node)) return node.map(inside);
  return isJsonObject(node) ? readSchema(node) : node;
}

/** Moves an enum of long numbers into the description, since JSON would round them. The server checks them itself. */
function withLongChoicesInWords(schema: JsonObject): JsonObject {
  const { enum: listed, const: sole, description = "", ...rest } = schema;
  const choices = [listed ?? sole ?? []].flat();
  const isNumeric = [schema.type].flat().some((type) => type === "integer" || type === "number");
  if (!isNumeric || !choices.some(isLongNumber)) return schema;
  return { ...rest, description: `${description} One of: ${choices.map(String).join(", ")}.`.trim() };
}
