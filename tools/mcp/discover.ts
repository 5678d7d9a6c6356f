import { ConfigError } from "../../core/base/errors.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import type { Agent } from "../../core/define/agent.ts";
import type { AnyTool } from "../../core/define/tool.ts";
import type { ConsentNeed } from "../../core/wire/consent.ts";
import { typeOf } from "../script/declarations.ts";
import { resultTypeOf } from "../script/result-type.ts";
import type { Candidate } from "../search/catalogue.ts";
import { isFinal } from "./failure.ts";
import type { Listed } from "./listing.ts";
import { type Naming, nameTools } from "./names.ts";
import { ConsentNeeded } from "./oauth/errors.ts";
import type { Server } from "./server.ts";
import { toolOf } from "./tool.ts";
import type { Caller } from "./transport/bearers.ts";
import { isHidden } from "./withhold.ts";

/** What one server gave a turn. */
export type Listing = { server: Server } & ({ tools: Listed[] } | { down: string; consent?: ConsentNeed });

interface Discovered {
  candidates: Candidate[];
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
        if (error instanceof ConsentNeeded)
          return { server, down: error.message, consent: { ...error.need, required: server.options.required } };
        const [about, cause] = [`MCP server "${server.name}" is`, causeOf(error)];
        if (!server.options.required) return { server, down: `${about} left out of this turn. ${cause}` };
        throw new (isFinal(error) ? ConfigError : Error)(`${about} required. ${cause}`);
      }
    }),
  );
}

/** The tools that the model may be shown. Whether one's schema and options can be used shows only when it is loaded. */
export function candidatesOf(
  listings: readonly Listing[],
  options: Naming & { caller: Caller; agent: Agent; runsScripts?: boolean },
): Discovered {
  const shown = listings.flatMap(({ server, ...listing }) =>
    ("tools" in listing ? listing.tools : [])
      .filter((listed) => !isHidden(server.options, listed))
      .map((listed) => ({ server, listed })),
  );
  const origins = shown.map(({ server, listed }) => ({ server: server.name, tool: listed.name }));
  const { names, clashes } = nameTools(origins, options);
  const [candidates, leftOut]: [Candidate[], string[]] = [[], []];
  for (const [index, { server, listed }] of shown.entries()) {
    const name = names[index] as string;
    const warning = (cause: string): string =>
      `The tool ${JSON.stringify(clip(listed.name, 128))} of MCP server "${server.name}" is left out: ${cause}`;
    const load: Candidate["load"] = () =>
      toolOf({ server, listed, name }, options).then(
        ({ tool, spec }) => (options.runsScripts ? { ...spec, returns: listedTypeOf(tool, listed) } : spec),
        (error: unknown) => Promise.reject(new Error(warning(causeOf(error)))),
      );
    const description = server.options.tools?.[listed.name]?.description ?? listed.description;
    const origin = { server: server.name, path: `${server.name}/${listed.name}` };
    if (listed.problem) leftOut.push(warning(listed.problem));
    else candidates.push({ name, description, schema: listed.inputSchema, ...origin, load });
  }
  leftOut.push(...listings.flatMap((listing) => ("tools" in listing ? whyWithheld(listing.tools) : [])));
  return { candidates, clashes, leftOut };
}

function listedTypeOf(tool: AnyTool, { resultSchema }: Listed): string | undefined {
  return resultTypeOf(tool) ?? (resultSchema && !tool.toModel ? typeOf(resultSchema) : undefined);
}

function whyWithheld(tools: readonly Listed[]): string[] {
  return [...new Set(tools.flatMap(({ withheld }) => withheld ?? []))];
}
