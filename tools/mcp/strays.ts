import { clip } from "../../core/text.ts";
import { withoutArguments } from "./inject.ts";
import type { Listed } from "./listing.ts";
import type { Server } from "./server.ts";

const TOP_ONLY = "`inject` fills only top-level arguments, so the model chooses this one.";

/** The options that name nothing in a list. A misspelt `hide` hides nothing, but another actor may have that tool. */
export function strayOptions(
  { name: server, options }: Pick<Server, "name" | "options">,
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
  const ofNested = tools.flatMap((tool) =>
    Object.keys({ ...inject, ...overrides[tool.name]?.inject })
      .filter((name) => isOnlyNested(tool, name))
      .map((name) => `mcp.${server}: "${name}" is nested in the arguments of ${clip(tool.name, 128)}. ${TOP_ONLY}`),
  );
  return [...ofTools, ...ofArguments, ...ofNested];
}

function isOnlyNested({ inputSchema }: Listed, name: string): boolean {
  try {
    const isTop = withoutArguments(inputSchema, [name]).found.length > 0;
    return !isTop && JSON.stringify(inputSchema).includes(`${JSON.stringify(name)}:{`);
  } catch {
    // Such a tool is left out, with a warning of its own.
    return false;
  }
}
