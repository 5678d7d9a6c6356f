import { type Agents, prepareAgents } from "../../activities/agent/agents.ts";
import { ConfigError, UnavailableError } from "../../core/base/errors.ts";
import { hashOf } from "../../core/base/hash.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Agent } from "../../core/define/agent.ts";
import { codeTool, scriptOptionsOf } from "../../core/define/code-tool.ts";
import type { Config } from "../../core/define/config.ts";
import type { Actor, AnyTool, Schema } from "../../core/define/tool.ts";
import { BASE, withVariant } from "../../core/define/variants.ts";
import type { AgentSpec, ToolSpec } from "../../core/journal/spec.ts";

/** What an agent shows its model in one turn. It holds no function of any tool, so nothing can be run through it. */
export interface ResolvedAgent extends Pick<AgentSpec, "instructions" | "skills" | "output" | "toolChoice"> {
  /** With those that only a search would offer. */
  tools: OfferedTool[];
  /** Set if the agent searches: the tools that it starts with. */
  always: ToolSpec[] | undefined;
  /** What its `model` and `limits` come to for this actor. */
  chosen: Pick<Agent, "model" | "limits">;
}

export interface OfferedTool extends ToolSpec {
  /** The tool's own schema, since a zod schema may check more than its JSON Schema says. */
  input: Schema;
  maxResultBytes: number | undefined;
  /** For a `codeTool`: the same tool without its gates. Its scripts run, and their calls get canned results. */
  script?: AnyTool | undefined;
}

interface ResolveQuery {
  agent: string;
  variant: string | undefined;
  actor: Actor;
  message: string;
}

/** If one of the agent's functions throws, `failure` opens the error's message. */
export type Resolver = (query: ResolveQuery, failure: string) => Promise<ResolvedAgent>;

/** Lets `use` resolve agents as a worker does: it runs their `instructions` and `tools`, and lists MCP tools. */
export async function withResolver<T>(
  { config, token }: { config: Config; token?: string | undefined },
  use: (resolve: Resolver) => Promise<T>,
): Promise<T> {
  const agents = await prepareAgents(config, undefined, (message) => process.emitWarning(message));
  const known = new Map<string, Promise<ResolvedAgent>>();
  try {
    return await use((query, failure) => {
      const resolved = known.get(hashOf(query)) ?? resolveAgent(agents, query, token);
      known.set(hashOf(query), resolved);
      return resolved.catch((cause: unknown) => {
        throw cause instanceof UnavailableError ? cause : new ConfigError(`${failure}: ${causeOf(cause)}`, { cause });
      });
    });
  } finally {
    await Promise.all([...agents.values()].map(({ servers }) => servers.close()));
  }
}

async function resolveAgent(agents: Agents, query: ResolveQuery, token: string | undefined): Promise<ResolvedAgent> {
  const { agent, actor, message, variant = BASE } = query;
  const served = agents.get(agent);
  if (!served) throw new TypeError(`${agent} was not checked against the config.`);
  const key = hashOf(query);
  const turn = { actor, message, workflowId: `${agent}/eval`, signal: new AbortController().signal };
  const caller = { actor, openToken: token === undefined ? undefined : () => token };
  // A model that was tried without some of its tools would be blamed for not calling them.
  const [down] = (await served.servers.list(caller, turn.signal)).flatMap((each) => ("down" in each ? each.down : []));
  if (down) throw new UnavailableError(`Agent ${agent} cannot be tried without all of its tools. ${down}`);
  const { spec, chosen, catalogue } = await served.resolve(key, turn, { caller, variant });
  const own = await served.toolsFor(key, async () => turn);
  const isOffered = (name: string): boolean => spec.tools.some((tool) => tool.name === name);
  const others = spec.search ? catalogue.candidates.flatMap(({ name }) => (isOffered(name) ? [] : name)) : [];
  const tools = await Promise.all(
    [...spec.tools, ...(await catalogue.load(others))].map(async (each) => {
      const { mcp } = each.policy;
      const found = mcp ? await served.servers.find(mcp, { caller, signal: turn.signal }) : own.get(each.name);
      const { input = each.schema, maxResultBytes, description = "" } = found?.tool ?? {};
      const options = found && scriptOptionsOf(found.tool);
      const script = options && { ...codeTool({ ...options, maxResultBytes }), description };
      return { ...each, input, maxResultBytes, script };
    }),
  );
  const { model, limits } = withVariant(chosen, variant);
  return {
    instructions: spec.instructions,
    skills: spec.skills,
    always: spec.search && spec.tools,
    output: spec.output,
    toolChoice: spec.toolChoice,
    tools,
    chosen: { model, limits },
  };
}
