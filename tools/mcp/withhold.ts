import { distance } from "fastest-levenshtein";
import { isJsonObject, type Json } from "../../core/base/json.ts";
import { clip } from "../../core/base/text.ts";
import type { McpOptions } from "../../core/define/mcp.ts";
import { withoutArguments } from "./inject.ts";
import type { Listed } from "./listing.ts";

/** Options that a tool is no less safe without. */
const HARMLESS = ["background", "cache", "description", "fallback", "maxResultBytes", "repeatable", "timeout"];

/** A name in the config that should protect a tool, and does not. */
interface Misspelling {
  problem: string;
  /** The tools that it may have been meant for. */
  suspects: Listed[];
}

/**
 * Sets `withheld` on each tool that a misspelt name in the config may have left unprotected. Those are the tools that
 * resemble a name which matches nothing. If no tool resembles it, any may have been meant, so all are withheld.
 */
export function withholdUnprotected(server: string, options: McpOptions, listed: readonly Listed[]): Listed[] {
  const shown = listed.filter((tool) => !isHidden(options, tool));
  const misspellings = [...misspeltTools(server, options, listed), ...misspeltArguments(options, listed)];
  const reasons = new Map<string, string>();
  for (const { problem, suspects } of misspellings) {
    const costsAll = suspects.length === 0;
    const names = (costsAll ? shown : suspects.filter((tool) => !isHidden(options, tool))).map(({ name }) => name);
    const cost = `Until then the model is offered ${costsAll ? "none of its tools" : `no ${clip(names.join(", "), 300)}`}.`;
    for (const name of names) reasons.set(name, `mcp.${server}.${problem} ${cost}`);
  }
  return listed.map((tool) => (reasons.has(tool.name) ? { ...tool, withheld: reasons.get(tool.name) } : tool));
}

export function isHidden({ hide, only }: McpOptions, { name, withheld }: Listed): boolean {
  return withheld !== undefined || hide?.includes(name) === true || only?.includes(name) === false;
}

type Known = Listed & { arguments: { top: string[]; all: string[] } };

function misspeltTools(
  server: string,
  { hide = [], only, tools: own = {} }: McpOptions,
  tools: readonly Listed[],
): Misspelling[] {
  const protecting = Object.keys(own).filter((name) =>
    Object.keys(own[name] ?? {}).some((key) => !HARMLESS.includes(key)),
  );
  // `only` hides all that it does not name, so it vouches for a spelling, and makes `hide` needless.
  const named = {
    hide: only ? hide.filter((name) => only.some((each) => resembles(name, each))) : hide,
    tools: protecting,
  };
  return Object.entries(named).flatMap(([option, names]) =>
    names
      .filter((name) => !only?.includes(name) && !tools.some((tool) => tool.name === name))
      .map((name) => ({
        problem: `${option} names "${name}", which the server does not list. Correct it, or list the tools in \`only\`, with this one.`,
        suspects: tools.filter((tool) => mayMean(name, tool.name, server)),
      })),
  );
}

function misspeltArguments({ inject = {}, tools: own = {} }: McpOptions, listed: readonly Listed[]): Misspelling[] {
  const injectedInto = ({ name }: Listed): string[] => Object.keys({ ...inject, ...own[name]?.inject });
  const tools = listed.flatMap((tool) =>
    injectedInto(tool).length > 0 ? { ...tool, arguments: argumentsOf(tool) } : [],
  );
  // A tool with a `check` of its own is taken to check what the model chooses.
  const chosen = (tool: Known): string[] =>
    own[tool.name]?.check ? [] : tool.arguments.all.filter((name) => !isFilled(tool, name));
  const isFilled = (tool: Known, name: string): boolean =>
    tool.arguments.top.includes(name) && injectedInto(tool).includes(name);
  const hasAlike = (tool: Known, name: string): boolean =>
    chosen(tool).some((each) => resembles(name, each) || withoutId(each) === withoutId(name));

  const unknown = Object.keys(inject)
    .filter((name) => !tools.some((tool) => tool.arguments.all.includes(name)))
    .map((name) => ({
      problem: `inject names "${name}", which is no argument of any tool. Correct it, or move it under \`tools\`.`,
      suspects: tools.filter((tool) => hasAlike(tool, name)),
    }));
  const missed = tools.flatMap((tool) =>
    injectedInto(tool)
      .filter((name) => !tool.arguments.top.includes(name))
      .filter((name) =>
        own[tool.name]?.inject?.[name] ? hasAlike(tool, name) : chosen(tool).some((each) => fold(each) === fold(name)),
      )
      .map((name) => ({
        problem:
          `inject cannot fill "${name}" in ${clip(tool.name, 128)}, which nests it or spells it otherwise. ` +
          "Inject it as it is spelt there, or give that tool a `check`.",
        suspects: [tool],
      })),
  );
  return [...missed, ...unknown];
}

function argumentsOf({ inputSchema }: Listed): Known["arguments"] {
  const namesIn = (node: Json | undefined): string[] => {
    if (!isJsonObject(node)) return Array.isArray(node) ? node.flatMap(namesIn) : [];
    const { properties, required, ...rest } = node;
    const table = isJsonObject(properties) ? properties : {};
    const declared = [...Object.keys(table), ...(Array.isArray(required) ? required.map(String) : [])];
    return [...declared, ...namesIn(Object.values(table)), ...namesIn(Object.values(rest))];
  };
  const all = [...new Set(namesIn(inputSchema))];
  try {
    return { all, top: withoutArguments(inputSchema, all).found };
  } catch {
    // Such a tool is left out, with a warning of its own.
    return { all, top: all };
  }
}

/** A tool's name may also be written with words left out, as in `admin_*`, or with its server's name in front. */
function mayMean(written: string, tool: string, server: string): boolean {
  const words = written.split(/[^\p{L}\p{N}]+/u).map(fold);
  const isPart = words.every((word) => fold(tool).includes(word));
  return (
    isPart ||
    [server, `mcp${server}`].some((prefix) => fold(written) === fold(prefix + tool)) ||
    resembles(written, tool)
  );
}

/** The same but for case and separators, the order of letters or words, or a typo or two. */
function resembles(written: string, real: string): boolean {
  const [one, other] = [fold(written), fold(real)];
  const sorted = (text: string): string => [...text].sort().join("");
  return sorted(one) === sorted(other) || distance(one, other) <= (one.length < 6 ? 1 : 2);
}

function withoutId(name: string): string {
  return fold(name).replace(/id$/, "");
}

function fold(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}

/** Warnings about options that name no listed tool or argument. They are no errors: another actor may have that tool. */
export function strayOptions(
  { name: server, options }: { name: string; options: McpOptions },
  tools: readonly Listed[],
): string[] {
  const names = tools.map(({ name }) => name);
  const schemas = JSON.stringify(tools.map(({ inputSchema }) => inputSchema));
  const { hide = [], only = [], tools: overrides = {}, inject = {} } = options;
  const ofTools = Object.entries({ hide, only, tools: Object.keys(overrides) }).flatMap(([option, named]) =>
    named
      .filter((name) => !names.includes(name))
      .map((name) => `mcp.${server}.${option} names "${name}", but its tools are: ${clip(names.join(", "), 500)}`),
  );
  const ofArguments = Object.keys(inject)
    .filter((name) => !schemas.includes(JSON.stringify(name)))
    .map((name) => `mcp.${server}.inject names "${name}", but none of its tools has that argument.`);
  return [...ofTools, ...ofArguments];
}
