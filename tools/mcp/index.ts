import { loadPeer } from "../../core/base/peer.ts";
import type { Agent } from "../../core/define/agent.ts";
import type { Credentials, McpOrigin } from "../../core/define/mcp.ts";
import type { Policy, ToolSpec } from "../../core/journal/spec.ts";
import { fingerprintOf } from "../../core/wire/effect.ts";
import type { ServedTool } from "../spec.ts";
import { type Listing, listAll } from "./discover.ts";
import { toolErrorOf } from "./failure.ts";
import { readResourceTool } from "./links.ts";
import type { Listed } from "./listing.ts";
import { usableName } from "./names.ts";
import { ConsentNeeded } from "./oauth/errors.ts";
import type { OAuthTokenSource } from "./oauth/tokens.ts";
import { Server } from "./server.ts";
import { toolOf } from "./tool.ts";
import type { Caller } from "./transport/bearers.ts";
import { strayOptions } from "./withhold.ts";

export interface McpHost {
  credentials: Credentials | undefined;
  /** Writes to the worker's log. */
  warn(message: string): void;
}

/** Connects to nothing yet, and loads the SDK only for an agent that has a server. */
export async function openServers(agent: Agent, host: McpHost): Promise<Servers> {
  const declared = Object.entries(agent.mcp ?? {});
  if (declared.length === 0) return new Servers(agent, [], host);
  const { connect } = await loadPeer(
    import("./transport/connection.ts"),
    "@modelcontextprotocol/client",
    "An agent with `mcp`",
  );
  const servers = declared.map(([name, options]) => new Server(name, options, { ...host, connect }));
  return new Servers(agent, servers, host);
}

/** An agent's MCP servers. */
export class Servers {
  readonly #agent: Agent;
  readonly #servers: readonly Server[];
  readonly #host: McpHost;
  readonly #checked = new Set<Server>();

  constructor(agent: Agent, servers: readonly Server[], host: McpHost) {
    this.#agent = agent;
    this.#servers = servers;
    this.#host = host;
  }

  async list(caller: Caller, signal: AbortSignal): Promise<Listing[]> {
    const listings = await listAll(this.#servers, caller, signal);
    for (const listing of listings) {
      if (!("tools" in listing) || this.#checked.has(listing.server)) continue;
      this.#checked.add(listing.server);
      for (const stray of strayOptions(listing.server, listing.tools)) this.#host.warn(stray);
    }
    return listings;
  }

  /** The tool that reads links, if one of the listed servers has resources. */
  async builtInFor(listings: readonly Listing[], caller: Caller): Promise<ToolSpec[]> {
    const hasResources = listings.some((listing) => "tools" in listing && listing.tools[0]?.hasResources);
    return hasResources ? [(await readResourceTool(this.#servers, { caller, agent: this.#agent })).spec] : [];
  }

  /**
   * Finds one tool, hidden or not, and asks only its own server. A cached list of any age is used if its tool matches
   * `recorded`, so that a server which is down fails the call itself, and not the lookup.
   */
  async find(
    origin: McpOrigin,
    { caller, signal, recorded }: { caller: Caller; signal: AbortSignal; recorded?: Policy },
  ): Promise<ServedTool | undefined> {
    if (!origin.server) return readResourceTool(this.#servers, { caller, agent: this.#agent });
    const server = this.#servers.find(({ name }) => name === origin.server);
    if (!server) return undefined;
    const pick = async (tools: Listed[]): Promise<ServedTool | undefined> => {
      const listed = tools.find(({ name }) => name === origin.tool);
      return listed && toolOf({ server, listed, name: usableName(origin) }, { caller, agent: this.#agent });
    };
    const known = await pick(server.lastList(caller)).catch(() => undefined);
    if (known && (!recorded || known.spec.policy.fingerprint === fingerprintOf(recorded))) return known;
    const tools = await server.list(caller, signal, { afresh: true }).catch((error: unknown) => {
      if (error instanceof ConsentNeeded) throw error;
      throw toolErrorOf(error, { server: server.name, mayHaveRun: false });
    });
    return pick(tools);
  }

  /** The tool that a hook means. The config alone decides, so no server can take a call by listing another's name. */
  originOf(name: string): McpOrigin | undefined {
    const named = this.#servers.find((server) => name.startsWith(`${server.name}/`));
    if (named) return { server: named.name, tool: name.slice(named.name.length + 1) };
    const [only, ...others] =
      this.#servers.length === 1 ? this.#servers : this.#servers.filter(({ options }) => options.hide?.includes(name));
    return only && others.length === 0 ? { server: only.name, tool: name } : undefined;
  }

  async oauthOf(server: string): Promise<OAuthTokenSource | undefined> {
    return this.#servers.find(({ name }) => name === server)?.oauth();
  }

  async close(): Promise<void> {
    await Promise.all(this.#servers.map((server) => server.close()));
  }
}
