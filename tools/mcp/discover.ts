import { ConfigError } from "../../core/base/errors.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { causeOf, clip, formatBytes } from "../../core/base/text.ts";
import type { Agent } from "../../core/define/agent.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { isFinal } from "./failure.ts";
import type { Listed } from "./listing.ts";
import { type Naming, nameTools } from "./names.ts";
import type { Server } from "./server.ts";
import { toolOf } from "./tool.ts";
import type { Caller } from "./transport/bearers.ts";
import { isHidden } from "./withhold.ts";

/** What one server gave a turn. */
export type Listing = { server: Server } & ({ tools: Listed[] } | { down: string });

interface Discovered {
  tools: ToolSpec[];
  clashes: string[];
  /** Why some tools are not offered. These warnings stay the same until the tools change. */
  leftOut: string[];
}

/** Asks all servers at once. It throws only for one that is `required`. */
export function listAll(servers: readonly Server[], caller: Caller, signal: AbortSignal): Promise<Listing[]> {
  return Promise.all(
    servers.map(async (server) => {
      try {
        const tools = await server.list(caller, signal);
        const [reason] = whyWithheld(tools);
        if (reason && tools.every((tool) => isHidden(server.options, tool))) throw new ConfigError(reason);
        return { server, tools };
      } catch (error) {
        signal.throwIfAborted();
        const [about, cause] = [`MCP server "${server.name}" is`, causeOf(error)];
        if (!server.options.required) return { server, down: `${about} left out of this turn. ${cause}` };
        throw new (isFinal(error) ? ConfigError : Error)(`${about} required. ${cause}`);
      }
    }),
  );
}

/** The tools that the model is shown, in at most `maxBytes` bytes. A tool that cannot be used is left out. */
export async function offerTools(
  listings: readonly Listing[],
  options: Naming & { caller: Caller; agent: Agent; maxBytes: number },
): Promise<Discovered> {
  const shown = listings.flatMap(({ server, ...listing }) =>
    ("tools" in listing ? listing.tools : [])
      .filter((listed) => !isHidden(server.options, listed))
      .map((listed) => ({ server, listed })),
  );
  const origins = shown.map(({ server, listed }) => ({ server: server.name, tool: listed.name }));
  const { names, clashes } = nameTools(origins, options);
  const [tools, leftOut]: [ToolSpec[], string[]] = [[], []];
  for (const [index, { server, listed }] of shown.entries()) {
    try {
      tools.push((await toolOf({ server, listed, name: names[index] as string }, options)).spec);
    } catch (error) {
      const name = JSON.stringify(clip(listed.name, 128));
      leftOut.push(`The tool ${name} of MCP server "${server.name}" is left out: ${causeOf(error)}`);
    }
  }
  leftOut.push(...listings.flatMap((listing) => ("tools" in listing ? whyWithheld(listing.tools) : [])));
  const dropped = largestBeyond(options.maxBytes - jsonBytes(clashes), tools);
  if (dropped.size > 0) leftOut.push(tooLarge([...dropped]));
  return { tools: tools.filter((tool) => !dropped.has(tool)), clashes, leftOut };
}

function whyWithheld(tools: readonly Listed[]): string[] {
  return [...new Set(tools.flatMap(({ withheld }) => withheld ?? []))];
}

function largestBeyond(maxBytes: number, tools: readonly ToolSpec[]): Set<ToolSpec> {
  const sized = tools.map((tool) => ({ tool, bytes: jsonBytes(tool) + 1 })).sort((a, b) => a.bytes - b.bytes);
  let used = 0;
  const beyond = sized.filter(({ bytes }) => {
    used += bytes;
    return used > maxBytes;
  });
  return new Set(beyond.map(({ tool }) => tool));
}

function tooLarge(tools: readonly ToolSpec[]): string {
  const names = clip(tools.map(({ name }) => name).join(", "), 300);
  const limit = `An agent's instructions and tools may take ${formatBytes(SIZES.agent)}`;
  return `${limit}, so the largest MCP tools are left out (${tools.length}): ${names}. Choose with \`only\` or \`hide\`.`;
}
