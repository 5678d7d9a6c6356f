import { setImmediate as pause } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { hashOf } from "../../core/base/hash.ts";
import { FIND_TOOLS, isBuiltIn, isLookUp, READ_RESULT, READ_SKILL } from "../../core/base/names.ts";
import { clip } from "../../core/base/text.ts";
import { checkTools } from "../../core/checks/config.ts";
import type { Agent, TurnContext } from "../../core/define/agent.ts";
import { subAgentOf, withSubAgents } from "../../core/define/agent-tool.ts";
import type { ChosenFor } from "../../core/define/choice.ts";
import { scriptOptionsOf } from "../../core/define/code-tool.ts";
import type { Config } from "../../core/define/config.ts";
import { handoffTargetOf } from "../../core/define/handoff-tool.ts";
import type { AnyTool, ToolSet } from "../../core/define/tool.ts";
import { variantNames, withVariant } from "../../core/define/variants.ts";
import type { AgentSpec, ToolSpec } from "../../core/journal/spec.ts";
import { UNDO_TOOL } from "../../core/journal/undo.ts";
import type { AgentTask, CallTask, HandedBack } from "../../core/wire/activities.ts";
import type { ConsentNeed } from "../../core/wire/consent.ts";
import type { Blobs } from "../../stores/index.ts";
import { candidatesOf, type Listing } from "../../tools/mcp/discover.ts";
import { type McpHost, openServers, type Servers } from "../../tools/mcp/index.ts";
import type { Caller } from "../../tools/mcp/transport/bearers.ts";
import { readResultTool } from "../../tools/results/read-result.ts";
import { resultTypeOf } from "../../tools/script/result-type.ts";
import { type Candidate, Catalogue, candidateOf } from "../../tools/search/catalogue.ts";
import { loadSkills, skillsText } from "../../tools/skills/index.ts";
import { readSkillTool, type Skill } from "../../tools/skills/read-skill.ts";
import { type ServedTool, toolSpecOf } from "../../tools/spec.ts";
import { hasUndo, leadsToUndo, undoTool } from "../../tools/undo.ts";
import { withChoices } from "./choose.ts";
import { alwaysOffered, offerOf, servedFindTool } from "./offer.ts";
import { agentSpecOf, hasChoices, hasServers, isDynamic, type SpecSource } from "./spec.ts";

const SHOWN_WARNINGS = 10;

/** What it takes to find a tool in the middle of a turn. */
export interface ToolQuery {
  turnKey: string;
  turn(): Promise<TurnContext>;
  caller: Caller;
  signal: AbortSignal;
}

const RESOLVE_MS = 60_000;
const REMEMBERED_TURNS = 500;
/** Of all remembered turns together, since one turn may have thousands. */
const REMEMBERED_TOOLS = 50_000;
const COMPILED_AT_ONCE = 16;

interface Parts {
  blobs: Blobs | undefined;
  servers: Servers;
  skills: Skill[];
  warn: McpHost["warn"];
}

type Resolved = { spec: AgentSpec; warnings: string[]; consents: ConsentNeed[]; chosen: Agent; catalogue: Catalogue };

/** The agent's own tools by name, the hidden ones included. */
type Offered = ReadonlyMap<string, ServedTool>;

/** One agent of this worker's config. What needs no turn is worked out once, at start. */
export class ServedAgent {
  readonly agent: Agent;
  /** By variant. There is none for one that has a function to run for each turn, or that has MCP servers. */
  readonly fixedSpecs = new Map<string | undefined, AgentSpec>();
  /** Unset if the tools are a function, or if there are MCP servers. */
  fixedCatalogue: Catalogue | undefined;
  readonly servers: Servers;
  readonly #config: Config;
  readonly #where: string;
  readonly #storage: boolean;
  readonly #builtIn: ToolSet;
  readonly #skills: string | undefined;
  readonly #warn: Parts["warn"];
  /** The agent's own tools, compiled at start. Unset if they are a function, which is run once for each turn. */
  #fixedTools: Offered | undefined;
  readonly #toolsByTurn = new LRUCache<string, Promise<Offered>>({ max: REMEMBERED_TURNS, maxSize: REMEMBERED_TOOLS });
  readonly #cataloguesByTurn = new LRUCache<string, Catalogue>({ max: REMEMBERED_TURNS, maxSize: REMEMBERED_TOOLS });
  readonly #choicesByTurn = new LRUCache<string, Promise<Agent>>({ max: REMEMBERED_TURNS });

  constructor(config: Config, name: string, { blobs, servers, skills, warn }: Parts) {
    this.agent = config.agents[name] as Agent;
    this.servers = servers;
    this.#config = config;
    this.#where = `config.agents.${name}`;
    this.#storage = blobs !== undefined;
    this.#builtIn = {
      ...(skills.length > 0 && { [READ_SKILL]: readSkillTool(skills) }),
      ...(blobs && { [READ_RESULT]: readResultTool(blobs) }),
    };
    this.#skills = skillsText(skills);
    this.#warn = warn;
  }

  /** Throws a ConfigError for the mistakes that only compiling the schemas shows. */
  async prepare(): Promise<void> {
    const { tools = {}, toolChoice = "auto" } = this.agent;
    if (typeof tools !== "function") this.#fixedTools = await this.#compile(tools);
    const shown = shownOf(this.#fixedTools);
    if (this.#fixedTools && !hasServers(this.agent)) this.fixedCatalogue = this.#catalogueOf(shown, []);
    const variants = variantNames(this.agent);
    for (const variant of variants.length > 0 ? variants : [undefined]) {
      const agent = this.#declared(variant);
      const instructions = typeof agent.instructions === "string" ? agent.instructions : "";
      const { spec } = await this.#offer(this.agent, { variant, instructions }, { own: shown, mcp: [] });
      if (spec.search) await this.fixedCatalogue?.ranking();
      if (!isDynamic(agent)) this.fixedSpecs.set(variant, spec);
    }
    if (!this.fixedCatalogue) return;

    const names = shown.map(({ name }) => name).filter((name) => !isLookUp(name));
    const has = `It has: ${clip(names.join(", "), 2000) || "none"}.`;
    const stray = alwaysOffered(this.agent).find((name) => !names.includes(name));
    if (stray) throw new ConfigError(`${this.#where}.toolSearch.always: the agent offers no tool "${stray}". ${has}`);
    for (const { name, runs } of shown) {
      const unknown = runs?.in === "script" && runs.tools?.find((each) => !names.includes(each));
      if (unknown) throw new ConfigError(`${this.#where}.tools.${name}: the agent offers no tool "${unknown}". ${has}`);
    }
    const isMet =
      toolChoice === "auto" || (toolChoice === "required" ? names.length > 0 : names.includes(toolChoice.tool));
    if (!isMet) throw new ConfigError(`${this.#where}.toolChoice: the agent offers no such tool. ${has}`);
  }

  /** Runs the agent's functions afresh for a turn, and lists its servers' tools. */
  async resolve(
    turnKey: string,
    turn: TurnContext,
    { caller, known, variant, clashes = [] }: { caller: Caller } & Pick<AgentTask, "known" | "variant" | "clashes">,
  ): Promise<Resolved> {
    const { instructions = "" } = withVariant(this.agent, variant);
    this.#toolsByTurn.delete(turnKey);
    const [text, offered, listings, chosen] = await Promise.all([
      typeof instructions === "string" ? instructions : inTime(turn, instructions),
      this.toolsFor(turnKey, async () => turn),
      this.servers.list(caller, turn.signal),
      this.chosen({ actor: turn.actor, variant }, { turnKey, turn: async () => turn, afresh: true }),
    ]);
    if (typeof text !== "string")
      throw new ConfigError(`${this.#where}.instructions: the function must return a string.`);
    const down = listings.flatMap((listing) => ("down" in listing ? [listing] : []));
    const instructed = withOutages(text, down);
    const own = [...shownOf(offered), ...(await this.servers.builtInFor(listings, caller))];
    const mcp = this.#candidatesOf(listings, { offered, clashes, caller });
    const source = { variant, instructions: instructed, clashes: listings.length > 0 ? mcp.clashes : undefined };
    const { spec, leftOut } = await this.#offer(chosen, source, { own, mcp: mcp.candidates });
    const catalogue = this.fixedCatalogue ?? this.#catalogueOf(own, mcp.candidates);
    this.#cataloguesByTurn.delete(turnKey);
    // The index is built now, so that no search waits for it.
    if (spec.search) await this.#remember(turnKey, catalogue).ranking();
    const warnings = spec.hash === known ? [] : [...mcp.leftOut, ...leftOut].slice(-SHOWN_WARNINGS);
    const outages = down.flatMap((listing) => (listing.consent ? [] : listing.down));
    const consents = down.flatMap(({ consent }) => consent ?? []);
    return { spec, warnings: [...outages, ...warnings], consents, chosen, catalogue };
  }

  /** All that a turn's model may use, but for Outlast's own tools. A worker that joins the turn lists them again. */
  async catalogueFor(query: ToolQuery, clashes: readonly string[] = []): Promise<Catalogue> {
    const { turnKey, turn, caller, signal } = query;
    const known = this.fixedCatalogue ?? this.#cataloguesByTurn.get(turnKey);
    if (known) return known;
    const [offered, listings] = await Promise.all([this.toolsFor(turnKey, turn), this.servers.list(caller, signal)]);
    const { candidates } = this.#candidatesOf(listings, { offered, clashes, caller });
    return this.#remember(turnKey, this.#catalogueOf(shownOf(offered), candidates));
  }

  /** The agent with a turn's models and limits in place. A worker that did not see the turn start chooses them again. */
  chosen(
    { actor, variant }: ChosenFor,
    { turnKey, turn, afresh }: Pick<ToolQuery, "turnKey" | "turn"> & { afresh?: boolean },
  ): Promise<Agent> {
    if (!hasChoices(this.agent)) return Promise.resolve(this.agent);
    const key = hashOf(turnKey, actor, variant ?? "");
    const known = afresh ? undefined : this.#choicesByTurn.get(key);
    if (known) return known;
    const choosing = turn().then((context) =>
      inTime({ ...context, actor }, (timed) => withChoices(this.agent, { turn: timed, variant, where: this.#where })),
    );
    this.#choicesByTurn.set(key, choosing);
    choosing.catch(() => this.#choicesByTurn.delete(key));
    return choosing;
  }

  /** The tool that a recorded call means, if this worker has it for that caller. */
  async toolFor(name: string, { policy, hook, clashes }: CallTask, query: ToolQuery): Promise<ServedTool | undefined> {
    if (name === FIND_TOOLS) return servedFindTool(this.agent, () => this.catalogueFor(query, clashes));
    const found = policy.mcp
      ? await this.servers.find(policy.mcp, { ...query, recorded: policy.undoes ? undefined : policy })
      : (await this.toolsFor(query.turnKey, query.turn)).get(name);
    return found?.tool.hidden && !hook ? undefined : found;
  }

  async specForHook(name: string, query: ToolQuery): Promise<ToolSpec | undefined> {
    const own = (await this.toolsFor(query.turnKey, query.turn)).get(name);
    const origin = own ? undefined : this.servers.originOf(name);
    return (own ?? (origin && (await this.servers.find(origin, query))))?.spec;
  }

  /** A turn's tools. A worker that did not see the turn start runs the function again, once. */
  toolsFor(turnKey: string, turn: () => Promise<TurnContext>): Promise<Offered> {
    const { tools } = this.agent;
    if (typeof tools !== "function") return Promise.resolve(this.#fixedTools as Offered);
    const known = this.#toolsByTurn.get(turnKey);
    if (known) return known;
    const resolving = turn().then(async (context) => {
      const resolved = await inTime(context, tools);
      checkTools(resolved, `${this.#where}.tools()`);
      return this.#compile(resolved);
    });
    this.#toolsByTurn.set(turnKey, resolving, { size: 1 });
    resolving.then(
      (offered) => this.#toolsByTurn.set(turnKey, Promise.resolve(offered), { size: offered.size + 1 }),
      () => this.#toolsByTurn.delete(turnKey),
    );
    return resolving;
  }

  async #compile(tools: ToolSet): Promise<Offered> {
    const offered = new Map<string, ServedTool>();
    const runsScripts = Object.values(tools).some(scriptOptionsOf);
    const undoes = hasUndo({ ...this.agent, tools }, this.#config) && { [UNDO_TOOL]: undoTool };
    const waiting = Object.entries({ ...tools, ...undoes, ...this.#builtIn });
    while (waiting.length > 0) {
      // Thousands of schemas would otherwise keep this worker from its heartbeats.
      if (offered.size > 0) await pause();
      // Side by side, since a schema with a default waits a moment to see whether that changes.
      const batch = waiting.splice(0, COMPILED_AT_ONCE).map(([name, tool]) => this.#serve(name, tool, runsScripts));
      for (const served of await Promise.all(batch)) offered.set(served.spec.name, served);
    }
    return offered;
  }

  async #serve(name: string, tool: AnyTool, runsScripts: boolean): Promise<ServedTool> {
    const where = `${this.#where}.tools.${name}`;
    const spec = await toolSpecOf(name, tool, this.agent, where);
    if (runsScripts) spec.returns = resultTypeOf(tool);
    const subAgent = subAgentOf(tool);
    if (subAgent !== undefined) spec.runs = { in: "agent", agent: nameIn(this.#config, subAgent, where) };
    if (tool === undoTool) spec.runs = { in: "undo" };
    const target = handoffTargetOf(tool);
    if (target !== undefined) {
      const agent = nameIn(this.#config, target, where);
      spec.runs = { in: "handoff", agent, ...(leadsToUndo(agent, this.#config) && { undoes: true }) };
    }
    return { tool, spec };
  }

  /** The variant's model stays apart, since the base's guardrail binds the variant too. */
  #declared(variant: string | undefined): Agent {
    return { ...withVariant(this.agent, variant), model: this.agent.model };
  }

  #candidatesOf(
    listings: readonly Listing[],
    { offered, ...rest }: { offered: Offered; clashes: readonly string[]; caller: Caller },
  ): ReturnType<typeof candidatesOf> {
    const runsScripts = [...offered.values()].some(({ tool }) => scriptOptionsOf(tool));
    return candidatesOf(listings, { ...rest, own: [...offered.keys()], agent: this.agent, runsScripts });
  }

  #catalogueOf(own: ToolSpec[], mcp: Candidate[]): Catalogue {
    return new Catalogue([...own.filter(({ name }) => !isBuiltIn(name)).map(candidateOf), ...mcp], this.#warn);
  }

  #remember(turnKey: string, catalogue: Catalogue): Catalogue {
    this.#cataloguesByTurn.set(turnKey, catalogue, { size: catalogue.candidates.length + 1 });
    return catalogue;
  }

  async #offer(
    chosen: Agent,
    turn: Pick<SpecSource, "variant" | "instructions" | "clashes">,
    available: { own: ToolSpec[]; mcp: Candidate[] },
  ): Promise<{ spec: AgentSpec; leftOut: string[] }> {
    const source = {
      ...turn,
      config: this.#config,
      agent: withVariant(chosen, turn.variant),
      declared: this.#declared(turn.variant),
      where: this.#where,
      skills: this.#skills,
      storage: this.#storage,
    };
    const { leftOut, ...offer } = await offerOf(this.agent, await agentSpecOf({ ...source, tools: [] }), available);
    return { spec: await agentSpecOf({ ...source, ...offer }), leftOut };
  }
}

export type Agents = ReadonlyMap<string, ServedAgent>;

export async function prepareAgents(given: Config, blobs: Blobs | undefined, warn: McpHost["warn"]): Promise<Agents> {
  const config = withSubAgents(given);
  const agents = new Map<string, ServedAgent>();
  for (const [name, agent] of Object.entries(config.agents)) {
    const servers = await openServers(agent, { credentials: config.credentials, warn });
    const skills = await loadSkills(agent.skills, `config.agents.${name}.skills`);
    agents.set(name, new ServedAgent(config, name, { blobs, servers, skills, warn }));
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

function shownOf(offered: Offered = new Map()): ToolSpec[] {
  return [...offered.values()].filter(({ tool }) => !tool.hidden).map(({ spec }) => spec);
}

/** Runs one of the agent's functions. */
function inTime<T>(turn: TurnContext, resolve: (turn: TurnContext) => T | Promise<T>): Promise<T> {
  const deadline = new Deadline(turn.signal).in(RESOLVE_MS, () => timedOut("Its function took over 60 s."));
  return deadline.run((signal) => resolve({ ...turn, signal }));
}

function nameIn({ agents }: Config, agent: Agent | string, where: string): string {
  const names = Object.keys(agents);
  const name = names.find((each) => each === agent || agents[each] === agent);
  if (name !== undefined) return name;
  const which = typeof agent === "string" ? JSON.stringify(agent) : "it";
  throw new ConfigError(
    `${where}: its agent is not in config.agents, which has: ${names.join(", ")}. Add ${which} there.`,
  );
}
