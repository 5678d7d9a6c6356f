import { randomUUID } from "node:crypto";
import { ConfigError, ToolError } from "../../core/base/errors.ts";
import type { Agent, Models } from "../../core/define/agent.ts";
import { subAgentOf } from "../../core/define/agent-tool.ts";
import type { BedrockOptions } from "../../core/define/bedrock.ts";
import type { Config } from "../../core/define/config.ts";
import { foreignOf } from "../../core/define/foreign-tool.ts";
import type { Model } from "../../core/define/model.ts";
import type { AnyTool, ToolSet } from "../../core/define/tool.ts";
import { BASE, variantNames, withVariant } from "../../core/define/variants.ts";
import type { Replacements, TestAgentOptions } from "./types.ts";

/** Stands in for a model of the user's own provider, whose wire the mock does not speak. */
const STAND_IN = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const CREDENTIALS = { accessKeyId: "mock", secretAccessKey: "mock" };
const NO_BACKOFF = { delay: "1ms", maxDelay: "1ms" } as const;

/** The mock that plays a sub-agent's script, or with no name that of the agent under test. */
type MockFor = (whose?: string) => Promise<string>;

/** The user's config with every model pointed at a mock, and the name in it of the agent under test. */
export async function scriptedConfig(
  agent: Agent,
  { config = {}, tools = {}, variant = BASE, address = process.env.OUTLAST_TEST_ADDRESS }: TestAgentOptions,
  mockFor: MockFor,
): Promise<{ config: Config; name: string }> {
  checkNames("variant", [variant], [BASE, ...variantNames(agent).slice(1)]);
  if (typeof agent.tools !== "function") checkNames("tools", Object.keys(tools), Object.keys(agent.tools ?? {}));
  const given = Object.entries(config.agents ?? {});
  const name = given.find(([, each]) => each === agent)?.[0] ?? "tested";
  const keyScope = randomUUID();
  const made = new Map<Agent, Promise<Agent>>();

  const scripted = (original: Agent, whose: string | undefined): Promise<Agent> => {
    if (!made.has(original)) made.set(original, rebuild(original, whose));
    return made.get(original) as Promise<Agent>;
  };
  async function rebuild(original: Agent, whose: string | undefined): Promise<Agent> {
    const url = await mockFor(whose);
    const { variants: _, tools: own = {}, model, ...rest } = withVariant(original, original === agent ? variant : BASE);
    // What is no model is left for the worker to refuse.
    const mocked = (models: Models): Models =>
      [models].flat().map((each) => (each?.options ? onMock(each, url) : each));
    const replaced = (set: ToolSet): Promise<ToolSet> =>
      withTools(withForeign(withOwnKeys(set, keyScope), tools, address), tools, scripted);
    return {
      ...rest,
      model: typeof model === "function" ? async (turn) => mocked(await model(turn)) : mocked(model),
      tools: typeof own === "function" ? async (turn) => replaced(await own(turn)) : await replaced(own),
    };
  }

  const named = [[name, agent] as const, ...given.filter(([each]) => each !== name)];
  const agents = await Promise.all(
    named.map(async ([each, original]) => [each, await scripted(original, each === name ? undefined : each)]),
  );
  return { name, config: { ...config, schedules: {}, agents: Object.fromEntries(agents) } };
}

/** Tests share a namespace, where a key that one had taken would stop the next one's call. */
function withOwnKeys(tools: ToolSet, scope: string): ToolSet {
  const scoped = Object.entries(tools).map(([name, tool]): [string, AnyTool] => {
    const { key, effect } = tool;
    if (!key || effect !== "once") return [name, tool];
    const own: typeof key = async (input, context) => {
      const given: unknown = await key(input, context);
      return (typeof given === "string" && given ? `${scope}/${given}` : given) as string;
    };
    return [name, { ...tool, key: own }];
  });
  return Object.fromEntries(scoped);
}

/** Makes an ordinary tool of each foreign one that the test replaces, or whose worker cannot know the test's server. */
function withForeign(tools: ToolSet, replacements: Replacements<ToolSet>, address: string | undefined): ToolSet {
  const rebuilt = Object.entries(tools).map(([name, tool]): [string, AnyTool] => {
    const foreign = foreignOf(tool);
    if (!foreign || (address && !Object.hasOwn(replacements, name))) return [name, tool];
    const { [foreign.type]: _, timeout, ...plain } = tool as AnyTool & { activity?: string; workflow?: string };
    const fix = `Give testAgent a function for it in tools.${name}, or the address of the server that your worker polls.`;
    const run = () => Promise.reject(new ToolError(`No worker serves the ${foreign.type} ${foreign.name}. ${fix}`));
    return [name, { ...(plain as AnyTool), timeout: foreign.type === "activity" ? timeout : undefined, run }];
  });
  return Object.fromEntries(rebuilt);
}

async function withTools(
  tools: ToolSet,
  replacements: Replacements<ToolSet>,
  scripted: (agent: Agent, whose: string) => Promise<Agent>,
): Promise<ToolSet> {
  const rebuilt = Object.entries(tools).map(async ([name, given]) => {
    if (foreignOf(given)) return [name, given];
    // The test's one worker runs every tool. On a tool's own queue, it would take other tests' calls.
    const { taskQueue: _queue, queueTimeout: _wait, ...tool } = given;
    const { agent: _, ...plain } = tool as AnyTool & { agent?: unknown };
    if (Object.hasOwn(replacements, name)) return [name, { ...plain, run: replacements[name] }];
    const agent = subAgentOf(tool);
    return [name, typeof agent === "object" ? { ...plain, agent: await scripted(agent, name) } : tool];
  });
  return Object.fromEntries(await Promise.all(rebuilt));
}

/** The model keeps its id and options, so that the test goes through its provider's code and its profile. */
function onMock({ provider, id, options: given, generate }: Model, url: string): Model {
  const options = { ...given, quota: undefined, retry: { ...given.retry, ...NO_BACKOFF } };
  if (provider === "openai" && !generate) {
    const reached = { ...options, baseURL: `${url}/v1`, apiKey: undefined, headers: undefined };
    return { provider, id, options: reached };
  }
  const reached: BedrockOptions = { ...options, endpoint: url, region: "us-east-1", credentials: CREDENTIALS };
  return { provider: "bedrock", id: generate ? STAND_IN : (reached.baseModel ?? id), options: reached };
}

export function checkNames(option: string, given: string[], known: string[]): void {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const choices = known.length > 0 ? `It has: ${known.join(", ")}.` : "It has none.";
  throw new ConfigError(`testAgent.${option}: the agent has no "${unknown}". ${choices}`);
}
