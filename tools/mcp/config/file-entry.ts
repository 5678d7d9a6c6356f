import { resolve } from "node:path";
import { z } from "zod";
import { ConfigError } from "../../../core/base/errors.ts";
import { isJsonObject, type Json } from "../../../core/base/json.ts";
import { checkOptions, optionsObject } from "../../../core/checks/options.ts";
import type { McpServer } from "../../../core/define/mcp.ts";

/** These keys set an editor's own prompts, display and timers, and mean nothing to an agent. */
const EDITORS_OWN = [
  "alwaysAllow",
  "autoApprove",
  "description",
  "dev",
  "gallery",
  "name",
  "timeout",
  "trust",
  "version",
];

interface EntryContext {
  where: string;
  /** The project that the file belongs to. */
  folder: string;
  variables: Record<string, string | undefined>;
}

const value = z.union([z.string(), z.number(), z.boolean()], { error: "expected text" }).transform(String);
const values = z.record(z.string(), value).optional();
const names = z.array(z.string()).optional();
const address = z.string().optional();
const transport = z
  .string()
  .regex(/^(stdio|http|streamable[-_]?http)$/i, 'expected "stdio" or "http". The older "sse" is not supported.')
  .optional();

const entryOptions = optionsObject({
  type: transport,
  transportType: transport,
  command: z.string().optional(),
  args: z.array(value).optional(),
  env: values,
  cwd: z.string().optional(),
  url: address,
  serverUrl: address,
  httpUrl: address,
  headers: values,
  disabled: z.literal(false, { error: "expected true or false" }).optional(),
  enabled: z.literal(true, { error: "expected true or false" }).optional(),
  disabledTools: names,
  excludeTools: names,
  includeTools: names,
});

/** One server of a file, in any editor's spelling. Undefined if it is switched off. */
export function serverOf(entry: Json, context: EntryContext): McpServer | undefined {
  const { where, folder } = context;
  if (!isJsonObject(entry)) throw new ConfigError(`${where}: expected an object with "command" or "url".`);
  if (entry.disabled === true || entry.enabled === false) return undefined;
  const given = Object.entries(entry).filter(([key, item]) => item !== null && !EDITORS_OWN.includes(key));
  const read = checkOptions(entryOptions, Object.fromEntries(given), where);

  const fill = (text: string): string => withVariables(text, context);
  const fillAll = (fields: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(fields).map(([name, text]) => [name, fill(text)]));
  const { command = "", args = [], env, cwd = ".", headers, includeTools } = read;
  const hide = [...(read.disabledTools ?? []), ...(read.excludeTools ?? [])];
  const shown = { ...(hide.length > 0 && { hide }), ...(includeTools && { only: includeTools }) };
  const [url, ...others] = [read.url, read.serverUrl, read.httpUrl].filter(Boolean);
  if (!command === !url || others.length > 0) throw new ConfigError(`${where}: give it either "command" or "url".`);
  const unused = Object.entries(url ? { args, env, cwd: read.cwd } : { headers });
  const [stray] = unused.find(([, item]) => Object.keys(item ?? {}).length > 0) ?? [];
  if (stray) throw new ConfigError(`${where}: "${stray}" goes with "${url ? "command" : "url"}". Remove it.`);
  if (url) return { url: fill(url), headers: fillAll(headers), ...shown };
  return { command: fill(command), args: args.map(fill), env: fillAll(env), cwd: resolve(folder, fill(cwd)), ...shown };
}

/** `${NAME}`, `${env:NAME}` and `${NAME:-default}`. */
function withVariables(text: string, { where, variables }: EntryContext): string {
  return text.replace(/\$\{([^{}]*)\}/g, (whole, inside: string) => {
    const [, name, otherwise] = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s.exec(inside) ?? [];
    if (!name) throw new ConfigError(`${where}: only an editor can fill in ${whole}. Write \${NAME}, and set NAME.`);
    const set = Object.hasOwn(variables, name) ? variables[name] : undefined;
    const filled = otherwise === undefined ? set : set || otherwise;
    if (filled === undefined) throw new ConfigError(`${where} needs the environment variable ${name}. Set it.`);
    return filled;
  });
}
