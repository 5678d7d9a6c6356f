import { LRUCache } from "lru-cache";
import { Deadline, timedOut } from "../core/abort.ts";
import type { Agent, TurnContext } from "../core/agent.ts";
import type { Config } from "../core/config.ts";
import { checkTools } from "../core/config-checks.ts";
import { ConfigError } from "../core/errors.ts";
import { READ_RESULT } from "../core/names.ts";
import type { AgentSpec, ToolSpec } from "../core/spec.ts";
import type { AnyTool, ToolSet } from "../core/tool.ts";
import type { HandedBack } from "../core/work.ts";
import type { Blobs } from "../stores/index.ts";
import { readResultTool } from "../tools/read-result.ts";
import { toolSpecOf } from "../tools/spec.ts";
import { agentSpecOf, isDynamic } from "./agent-spec.ts";

const RESOLVE_MS = 60_000;
const REMEMBERED_TURNS = 500;

/** The tools that the model may call, by name. */
export type Offered = ReadonlyMap<string, { tool: AnyTool; spec: ToolSpec }>;

/** One agent of this worker's config. What needs no turn is worked out once, at start. */
export class ServedAgent {
  readonly agent: Agent;
  /** Unset if the agent's instructions or tools are functions. */
  fixedSpec: AgentSpec | undefined;
  /** Unset if its tools are a function. */
  fixedTools: Offered | undefined;
  readonly #config: Config;
  readonly #where: string;
  readonly #builtIn: ToolSet;
  readonly #toolsByTurn = new LRUCache<string, Promise<Offered>>({ max: REMEMBERED_TURNS });

  constructor(config: Config, name: string, blobs: Blobs | undefined) {
    this.agent = config.agents[name] as Agent;
    this.#config = config;
    this.#where = `config.agents.${name}`;
    this.#builtIn = blobs ? { [READ_RESULT]: readResultTool(blobs) } : {};
  }

  /** Throws a ConfigError for the mistakes that only compiling the schemas shows. */
  async prepare(): Promise<void> {
    const { tools = {}, instructions, toolChoice = "auto" } = this.agent;
    if (typeof tools !== "function") this.fixedTools = await this.#offer(tools);
    const spec = await this.#specOf(typeof instructions === "string" ? instructions : "", this.fixedTools ?? new Map());
    if (!isDynamic(this.agent)) this.fixedSpec = spec;

    const names = spec.tools.map(({ name }) => name).filter((name) => name !== READ_RESULT);
    const isMet =
      toolChoice === "auto" || (toolChoice === "required" ? names.length > 0 : names.includes(toolChoice.tool));
    if (isMet || !this.fixedTools) return;
    throw new ConfigError(
      `${this.#where}.toolChoice: the agent offers no such tool. It has: ${names.join(", ") || "none"}.`,
    );
  }

  /** Runs the agent's functions afresh for a turn. */
  async resolve(turnKey: string, turn: TurnContext): Promise<AgentSpec> {
    const { instructions = "" } = this.agent;
    this.#toolsByTurn.delete(turnKey);
    const [text, offered] = await Promise.all([
      typeof instructions === "string" ? instructions : inTime(turn, instructions),
      this.toolsFor(turnKey, async () => turn),
    ]);
    if (typeof text !== "string")
      throw new ConfigError(`${this.#where}.instructions: the function must return a string.`);
    return this.#specOf(text, offered);
  }

  /** A turn's tools. A worker that did not see the turn start runs the function again, once. */
  toolsFor(turnKey: string, turn: () => Promise<TurnContext>): Promise<Offered> {
    const { tools } = this.agent;
    if (typeof tools !== "function") return Promise.resolve(this.fixedTools as Offered);
    const known = this.#toolsByTurn.get(turnKey);
    if (known) return known;
    const resolving = turn().then(async (context) => {
      const resolved = await inTime(context, tools);
      checkTools(resolved, `${this.#where}.tools()`);
      return this.#offer(resolved);
    });
    this.#toolsByTurn.set(turnKey, resolving);
    resolving.catch(() => this.#toolsByTurn.delete(turnKey));
    return resolving;
  }

  async #offer(tools: ToolSet): Promise<Offered> {
    const offered = new Map<string, { tool: AnyTool; spec: ToolSpec }>();
    for (const [name, tool] of Object.entries({ ...tools, ...this.#builtIn })) {
      const spec = await toolSpecOf(name, tool, this.agent, `${this.#where}.tools.${name}`);
      if (!tool.hidden) offered.set(name, { tool, spec });
    }
    return offered;
  }

  #specOf(instructions: string, offered: Offered): Promise<AgentSpec> {
    const tools = [...offered.values()].map(({ spec }) => spec);
    const storage = READ_RESULT in this.#builtIn;
    return agentSpecOf({ config: this.#config, agent: this.agent, where: this.#where, instructions, tools, storage });
  }
}

export type Agents = ReadonlyMap<string, ServedAgent>;

export async function prepareAgents(config: Config, blobs: Blobs | undefined): Promise<Agents> {
  const agents = new Map(Object.keys(config.agents).map((name) => [name, new ServedAgent(config, name, blobs)]));
  for (const served of agents.values()) await served.prepare();
  return agents;
}

export function noSuchAgent(agents: Agents, name: string): HandedBack {
  const names = [...agents.keys()].join(", ");
  return {
    handedBack: `No worker has an agent named "${name}". Its config has: ${names}. Use one of those, or add it.`,
  };
}

function inTime<T>(turn: TurnContext, resolve: (turn: TurnContext) => T | Promise<T>): Promise<T> {
  const deadline = new Deadline(turn.signal).in(RESOLVE_MS, () => timedOut("Its function took over 60 s."));
  return deadline.run((signal) => resolve({ ...turn, signal }));
}
