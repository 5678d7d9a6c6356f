import { LRUCache } from "lru-cache";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { ConfigError } from "../../core/base/errors.ts";
import { READ_RESULT } from "../../core/base/names.ts";
import { checkTools } from "../../core/checks/config.ts";
import type { Agent, TurnContext } from "../../core/define/agent.ts";
import { subAgentOf } from "../../core/define/agent-tool.ts";
import type { Config } from "../../core/define/config.ts";
import type { AnyTool, ToolSet } from "../../core/define/tool.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import type { Blobs } from "../../stores/index.ts";
import { readResultTool } from "../../tools/results/read-result.ts";
import { toolSpecOf } from "../../tools/spec.ts";

const RESOLVE_MS = 60_000;
const REMEMBERED_TURNS = 500;

export interface ServedTool {
  tool: AnyTool;
  spec: ToolSpec;
}

/** The agent's own tools by name, the hidden ones included. */
export type Offered = ReadonlyMap<string, ServedTool>;

/** An agent's own tools, compiled once at start or, if they are a function, once for each turn. */
export class AgentTools {
  /** Unset if they are a function. */
  fixed: Offered | undefined;
  readonly #agent: Agent;
  readonly #config: Config;
  readonly #where: string;
  readonly #builtIn: ToolSet;
  readonly #byTurn = new LRUCache<string, Promise<Offered>>({ max: REMEMBERED_TURNS });

  constructor(agent: Agent, { config, where, blobs }: { config: Config; where: string; blobs: Blobs | undefined }) {
    this.#agent = agent;
    this.#config = config;
    this.#where = where;
    this.#builtIn = blobs ? { [READ_RESULT]: readResultTool(blobs) } : {};
  }

  async prepare(): Promise<void> {
    const { tools = {} } = this.#agent;
    if (typeof tools !== "function") this.fixed = await this.#offer(tools);
  }

  forget(turnKey: string): void {
    this.#byTurn.delete(turnKey);
  }

  /** A turn's tools. A worker that did not see the turn start runs the function again, once. */
  forTurn(turnKey: string, turn: () => Promise<TurnContext>): Promise<Offered> {
    const { tools } = this.#agent;
    if (typeof tools !== "function") return Promise.resolve(this.fixed as Offered);
    const known = this.#byTurn.get(turnKey);
    if (known) return known;
    const resolving = turn().then(async (context) => {
      const resolved = await inTime(context, tools);
      checkTools(resolved, `${this.#where}.tools()`);
      return this.#offer(resolved);
    });
    this.#byTurn.set(turnKey, resolving);
    resolving.catch(() => this.#byTurn.delete(turnKey));
    return resolving;
  }

  async #offer(tools: ToolSet): Promise<Offered> {
    const offered = new Map<string, ServedTool>();
    for (const [name, tool] of Object.entries({ ...tools, ...this.#builtIn })) {
      const where = `${this.#where}.tools.${name}`;
      const spec = await toolSpecOf(name, tool, this.#agent, where);
      const subAgent = subAgentOf(tool);
      if (subAgent !== undefined) spec.runs = { in: "agent", agent: nameIn(this.#config, subAgent, where) };
      offered.set(name, { tool, spec });
    }
    return offered;
  }
}

export function shownOf(offered: Offered = new Map()): ToolSpec[] {
  return [...offered.values()].filter(({ tool }) => !tool.hidden).map(({ spec }) => spec);
}

/** Runs one of the agent's functions. */
export function inTime<T>(turn: TurnContext, resolve: (turn: TurnContext) => T | Promise<T>): Promise<T> {
  const deadline = new Deadline(turn.signal).in(RESOLVE_MS, () => timedOut("Its function took over 60 s."));
  return deadline.run((signal) => resolve({ ...turn, signal }));
}

function nameIn({ agents }: Config, agent: Agent | string, where: string): string {
  const names = Object.keys(agents);
  const name = names.find((each) => each === agent || agents[each] === agent);
  if (name !== undefined) return name;
  throw new ConfigError(`${where}: its agent is not in config.agents, which has: ${names.join(", ")}. Add it there.`);
}
