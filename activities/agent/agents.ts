import { ConfigError } from "../../core/base/errors.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { READ_RESULT } from "../../core/base/names.ts";
import { SIZES } from "../../core/base/sizes.ts";
import type { Agent, TurnContext } from "../../core/define/agent.ts";
import { withSubAgents } from "../../core/define/agent-tool.ts";
import type { Config } from "../../core/define/config.ts";
import { variantNames, withVariant } from "../../core/define/variants.ts";
import type { AgentSpec, ToolSpec } from "../../core/journal/spec.ts";
import type { AgentTask, CallTask, HandedBack } from "../../core/wire/activities.ts";
import type { Blobs } from "../../stores/index.ts";
import { type Caller, type McpHost, offerTools, openServers, type Servers } from "../../tools/mcp/index.ts";
import { agentSpecOf, hasServers, isDynamic, type SpecSource } from "./spec.ts";
import { AgentTools, inTime, type Offered, type ServedTool, shownOf } from "./tools.ts";

const SHOWN_WARNINGS = 10;

/** What it takes to find a tool in the middle of a turn. */
export interface ToolQuery {
  turnKey: string;
  turn(): Promise<TurnContext>;
  caller: Caller;
  signal: AbortSignal;
}

/** One agent of this worker's config. What needs no turn is worked out once, at start. */
export class ServedAgent {
  readonly agent: Agent;
  /** By variant. There is none for one whose instructions or tools are functions, or that has MCP servers. */
  readonly fixedSpecs = new Map<string | undefined, AgentSpec>();
  readonly #tools: AgentTools;
  readonly servers: Servers;
  readonly #config: Config;
  readonly #where: string;
  readonly #storage: boolean;

  constructor(config: Config, name: string, { blobs, servers }: { blobs: Blobs | undefined; servers: Servers }) {
    this.agent = config.agents[name] as Agent;
    this.servers = servers;
    this.#config = config;
    this.#where = `config.agents.${name}`;
    this.#storage = blobs !== undefined;
    this.#tools = new AgentTools(this.agent, { config, where: this.#where, blobs });
  }

  /** Throws a ConfigError for the mistakes that only compiling the schemas shows. */
  async prepare(): Promise<void> {
    const { toolChoice = "auto" } = this.agent;
    await this.#tools.prepare();
    const shown = shownOf(this.#tools.fixed);
    const variants = variantNames(this.agent);
    for (const variant of variants.length > 0 ? variants : [undefined]) {
      const agent = withVariant(this.agent, variant);
      const instructions = typeof agent.instructions === "string" ? agent.instructions : "";
      const spec = await this.#specOf({ variant, instructions, tools: shown });
      if (!isDynamic(agent)) this.fixedSpecs.set(variant, spec);
    }

    const names = shown.map(({ name }) => name).filter((name) => name !== READ_RESULT);
    const isMet =
      toolChoice === "auto" || (toolChoice === "required" ? names.length > 0 : names.includes(toolChoice.tool));
    if (isMet || !this.#tools.fixed || hasServers(this.agent)) return;
    throw new ConfigError(
      `${this.#where}.toolChoice: the agent offers no such tool. It has: ${names.join(", ") || "none"}.`,
    );
  }

  /** Runs the agent's functions afresh for a turn, and lists its servers' tools. */
  async resolve(
    turnKey: string,
    turn: TurnContext,
    { caller, known, variant, clashes = [] }: { caller: Caller } & Pick<AgentTask, "known" | "variant" | "clashes">,
  ): Promise<{ spec: AgentSpec; warnings: string[] }> {
    const { instructions = "" } = withVariant(this.agent, variant);
    this.#tools.forget(turnKey);
    const [text, offered, listings] = await Promise.all([
      typeof instructions === "string" ? instructions : inTime(turn, instructions),
      this.toolsFor(turnKey, async () => turn),
      this.servers.list(caller, turn.signal),
    ]);
    if (typeof text !== "string")
      throw new ConfigError(`${this.#where}.instructions: the function must return a string.`);
    const down = listings.flatMap((listing) => ("down" in listing ? [listing] : []));
    const instructed = withOutages(text, down);
    const own = await this.#specOf({ variant, instructions: instructed, tools: shownOf(offered) });
    if (listings.length === 0) return { spec: own, warnings: [] };

    const maxBytes = SIZES.agent - jsonBytes(own);
    const mcp = await offerTools(listings, { own: [...offered.keys()], clashes, caller, agent: this.agent, maxBytes });
    const tools = [...own.tools, ...mcp.tools];
    const spec = await this.#specOf({ variant, instructions: instructed, tools, clashes: mcp.clashes });
    const leftOut = spec.hash === known ? [] : mcp.leftOut.slice(-SHOWN_WARNINGS);
    return { spec, warnings: [...down.map((listing) => listing.down), ...leftOut] };
  }

  /** The tool that a recorded call means, if this worker has it for that caller. */
  async toolFor(name: string, { policy, hook }: CallTask, query: ToolQuery): Promise<ServedTool | undefined> {
    const found = policy.mcp
      ? await this.servers.find(policy.mcp, { ...query, recorded: policy })
      : (await this.toolsFor(query.turnKey, query.turn)).get(name);
    return found?.tool.hidden && !hook ? undefined : found;
  }

  async specForHook(name: string, query: ToolQuery): Promise<ToolSpec | undefined> {
    const own = (await this.toolsFor(query.turnKey, query.turn)).get(name);
    const origin = own ? undefined : this.servers.originOf(name);
    return (own ?? (origin && (await this.servers.find(origin, query))))?.spec;
  }

  toolsFor(turnKey: string, turn: () => Promise<TurnContext>): Promise<Offered> {
    return this.#tools.forTurn(turnKey, turn);
  }

  #specOf(own: Pick<SpecSource, "variant" | "instructions" | "tools" | "clashes">): Promise<AgentSpec> {
    return agentSpecOf({
      ...own,
      config: this.#config,
      agent: withVariant(this.agent, own.variant),
      where: this.#where,
      storage: this.#storage,
    });
  }
}

export type Agents = ReadonlyMap<string, ServedAgent>;

export async function prepareAgents(given: Config, blobs: Blobs | undefined, warn: McpHost["warn"]): Promise<Agents> {
  const config = withSubAgents(given);
  const agents = new Map<string, ServedAgent>();
  for (const [name, agent] of Object.entries(config.agents)) {
    const servers = await openServers(agent, { credentials: config.credentials, warn });
    agents.set(name, new ServedAgent(config, name, { blobs, servers }));
  }
  for (const served of agents.values()) await served.prepare();
  return agents;
}

export function noSuchAgent(agents: Agents, name: string): HandedBack {
  const names = [...agents.keys()].join(", ");
  return {
    handedBack: `No worker has an agent named "${name}". Its config has: ${names}. Use one of those, or add it.`,
  };
}

/** Tells the model which servers are down. Otherwise it would deny having those tools, or make their results up. */
function withOutages(instructions: string, down: { server: { name: string } }[]): string {
  if (down.length === 0) return instructions;
  const servers = down.map(({ server }) => server.name);
  const outage = `The tools of these services are unavailable for now: ${servers.join(", ")}. Say so if you need them.`;
  return `${instructions}\n\n${outage}`.trim();
}
