import { clip } from "../../../core/base/text.ts";
import type { Listed } from "../listing.ts";
import type { Server } from "../server.ts";

/** The options that name nothing in a list. They are for the log, since another actor may have that tool. */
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
  return [...ofTools, ...ofArguments];
}
