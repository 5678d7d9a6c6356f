import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { ConfigError } from "../core/base/errors.ts";
import { causeOf } from "../core/base/text.ts";
import type { Agent } from "../core/define/agent.ts";
import { subAgentOf } from "../core/define/agent-tool.ts";
import type { Config } from "../core/define/config.ts";

export const CONFIG_NAMES = ["outlast.config.ts", "outlast.config.js", "outlast.config.mjs"];

/**
 * Imports a config file, in TypeScript or JavaScript, and returns its default export. `path` is the file or its
 * folder, by default the current one. A process imports each file once, so later edits are not seen.
 */
export async function loadConfig(path?: string): Promise<Config> {
  const file = findConfig(path);
  const name = shortPath(file);
  if (!isUtf8(readFileSync(file))) throw new ConfigError(`${name} is not UTF-8 text. Save it as UTF-8.`);

  let exports: { default?: unknown };
  try {
    const { createJiti } = await import("jiti");
    // The cache on disk is off: it would put code in a shared temporary folder, and trust what it finds there.
    const jiti = createJiti(file, { tsconfigPaths: true, interopDefault: false, fsCache: false });
    exports = await jiti.import(file);
    const config = await (exports.default ?? ("agents" in exports && isCommonJs(file) ? exports : undefined));
    if (typeof config === "object" && config !== null && "agents" in config)
      return withFullSkillPaths(config as Config, file);
  } catch (error) {
    throw new ConfigError(explain(error, name), { cause: error });
  }
  const found = exports.default === undefined ? "has no default export" : "has a default export that is not a config";
  throw new ConfigError(`${name} ${found}. End it with: export default defineConfig({ agents: { … } });`);
}

/** The absolute path of the config file that `loadConfig(path)` would load. */
export function findConfig(path = "."): string {
  const target = resolve(path);
  if (!existsSync(target)) throw new ConfigError(`There is no config at ${target}. Check the path.`);
  if (!statSync(target).isDirectory()) return target;
  const [name, ...others] = CONFIG_NAMES.filter((candidate) => existsSync(join(target, candidate)));
  if (!name) {
    throw new ConfigError(
      `There is no outlast.config.ts, .js or .mjs in ${target}. Name one with --config, or write one with "outlast init".`,
    );
  }
  if (others.length > 0) {
    throw new ConfigError(`${target} has both ${name} and ${others[0]}. Remove one, or choose with --config.`);
  }
  return join(target, name);
}

/** A skill's relative path starts at the config file, wherever the process was started. The config is not checked yet. */
function withFullSkillPaths(config: Config, file: string): Config {
  const full = (path: unknown): unknown =>
    path && typeof path === "string" && !path.startsWith("file:") ? resolve(dirname(file), path) : path;
  const agents = new Set<Agent | string | undefined>(Object.values(config.agents ?? {}));
  for (const agent of agents) {
    if (!agent || typeof agent !== "object") continue;
    if (agent.skills)
      Reflect.set(agent, "skills", Array.isArray(agent.skills) ? agent.skills.map(full) : full(agent.skills));
    for (const tool of Object.values(agent.tools ?? {})) agents.add(tool && subAgentOf(tool));
  }
  return config;
}

function isCommonJs(file: string): boolean {
  return /\bmodule\.exports\s*=/.test(readFileSync(file, "utf8"));
}

function explain(error: unknown, name: string): string {
  const { message = "", stack = "", name: kind } = error instanceof Error ? error : ({} as Partial<Error>);
  if (kind === "ConfigError") return `${name} has a mistake:\n${message}`;

  const [, problem, file, position] = /^ParseError: (.*?)\s*\n\s*(.+?)(:\d+:\d+)/s.exec(message) ?? [];
  if (file) return `${shortPath(file)}${position}: syntax error: ${problem}`;

  const missing = /^Cannot find (?:module|package) '([^']+)'/.exec(message)?.[1];
  if (missing) {
    const fix = /^[./]|^\w:/.test(missing) ? "Check the path." : "Install the project's dependencies with npm install.";
    return `${name} could not be loaded: "${missing}" was not found. ${fix}`;
  }
  return `${name} could not be loaded: ${causeOf(error)}${whereThrown(stack)}`;
}

/** The innermost place in the user's own code. */
function whereThrown(stack: string): string {
  const ours = dirname(dirname(new URL(import.meta.url).pathname));
  const places = [...stack.matchAll(/^\s+at (?:.*? \()?(?:file:\/\/)?((?:\/|\w:\\).+?):(\d+):\d+\)?$/gm)];
  const [, file, line] = places.find(([, path = ""]) => !path.includes("node_modules") && !path.startsWith(ours)) ?? [];
  return file ? ` (at ${shortPath(file)}:${line})` : "";
}

function shortPath(file: string): string {
  const short = relative(process.cwd(), file);
  return short.startsWith("..") ? file : short;
}
