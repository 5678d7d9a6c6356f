import type { Duration } from "../base/time.ts";
import type { Request } from "../journal/request.ts";
import type { Choice } from "./choice.ts";
import type { AfterTurnContext, HookContext } from "./hooks.ts";
import type { McpServer, McpServers } from "./mcp.ts";
import type { Model } from "./model.ts";
import type { ResultContext, RunResult, ScheduledRun } from "./schedule.ts";
import type { Actor, MaybePromise, Parsed, Schema, ToolSet, Validation } from "./tool.ts";
import type { TurnEndContext } from "./turn-end.ts";
import type { Variant } from "./variants.ts";

/** Declares an agent. It only gives the agent its type: `defineConfig` checks the options. */
export function defineAgent<
  Tools extends ToolSet = Record<never, never>,
  Output extends Schema | undefined = undefined,
  Server extends string = never,
>(
  agent: Agent<Tools, Output> & { mcp?: { readonly [Name in Server]: McpServer } },
): Agent<NoInfer<[Server] extends [never] ? Tools : ToolSet>, NoInfer<Output>> {
  // A server may offer any tool, so the answer's calls can no longer be typed.
  return agent as never;
}

export interface Agent<Tools extends ToolSet = ToolSet, Output extends Schema | undefined = Schema | undefined> {
  /** A model, a list of them, or a function. It runs when a turn starts, and on each worker that joins it. */
  model: Choice<Models>;
  /** The system prompt, or a function that returns it for each turn. */
  instructions?: string | ((turn: TurnContext) => MaybePromise<string>);
  /** Other models or instructions to try, each on a share of new conversations. The rest use the `"base"` variant. */
  variants?: { readonly [name: string]: Variant };
  /** Tools by name, or a function that returns them. It runs when a turn starts, and on each worker that joins it. */
  tools?: Tools | ((turn: TurnContext) => MaybePromise<Tools>);
  /** MCP servers whose tools the agent also gets. Each turn lists their tools for its actor. */
  mcp?: McpServers;
  /** The model gets a search in place of its tools, but for those in `always`. Default: only if the tools do not fit. */
  toolSearch?: boolean | { always?: readonly string[] };
  /** Folders with a SKILL.md, or folders of those. A relative path starts at the config file's folder. */
  skills?: string | URL | readonly (string | URL)[];
  /** A schema that the final answer must match. The parsed value is in `answer.output`. */
  output?: Output;
  /** Makes the model call some tool, or a named one, before it answers in each turn. Default `"auto"`. */
  toolChoice?: "auto" | "required" | { tool: string };
  /** A function runs when a turn starts. */
  limits?: Choice<Limits | undefined>;
  /** At `limits.steps`, fail the turn (`"error"`, the default) or ask the model to answer with what it has. */
  onStepLimit?: "error" | "summarize";
  /** The TurnError's message once `limits.invalidCalls` is reached. */
  invalidCallsMessage?: string;
  /** `"lenient"`, the default, repairs small mistakes in a call's arguments. `"strict"` refuses the call. */
  validation?: Validation;
  /** When the context is full, summarize the older messages (the default) or drop them (`"window"`). */
  compaction?: "summarize" | "window";
  /** The IANA zone in which the model is told the time. Default `"UTC"`. */
  timeZone?: string;
  /** A conversation with no message for this long ends. Default: it stays open. */
  idleTimeout?: Duration;
  /** How long a request, such as an approval, waits for its answer. Default `"7d"`. */
  requestTimeout?: Duration;
  /** Tells someone that a request, such as an approval, has opened. It runs at least once for each. */
  onRequest?: (request: Request, context: RequestContext) => unknown;
  /** Runs durably before each turn's first step. The model reads the text that it returns. */
  beforeTurn?: (context: HookContext) => MaybePromise<string | undefined | null> | MaybePromise<void>;
  /** Runs durably once a turn has its answer or has failed, and before the caller hears of it. */
  afterTurn?(context: AfterTurnContext<Output extends undefined ? undefined : Parsed<Output>>): unknown;
  /** Hears of every turn's end and of what it used, at least once. It is tried until it returns, and no turn waits. */
  onTurnEnd?: (end: TurnEndContext) => unknown;
  /** Delivers, durably, the answer or failure of each scheduled run whose schedule has no `onResult` of its own. */
  onResult?(result: RunResult<Output extends undefined ? undefined : Parsed<Output>>, context: ResultContext): unknown;
}

/** When a model in the list stays throttled or down, the next takes over for the rest of the turn. */
export type Models = Model | readonly Model[];

export interface TurnContext {
  actor: Actor;
  /** The text of the message that started the turn. */
  message: string;
  /** Set in a scheduled run. */
  schedule?: ScheduledRun;
  workflowId: string;
  signal: AbortSignal;
}

export interface RequestContext {
  actor: Actor;
  workflowId: string;
  signal: AbortSignal;
}

export interface Limits {
  /** Model calls in a turn. Default 30. */
  steps?: number;
  /** Tool calls in a turn, those of scripts included. Default: 10 for each of `steps`, and 10,000 for scripts. */
  calls?: number;
  /** Calls of one reply that run at once. Default 8. */
  parallelCalls?: number;
  /** How many unusable replies in a row fail the turn. Default 3. */
  invalidCalls?: number;
  /** Times that a model may make the same calls for the same results before its turn is stopped. Default 5. */
  repeatedCalls?: number;
  /** The most bytes in one call's arguments. Default 65,536. */
  argumentBytes?: number;
  /** How deeply one call's arguments may be nested. Default 16. */
  argumentDepth?: number;
  /** Calls of a conversation that run in the background at once. Default 8. */
  backgroundCalls?: number;
  /** Sub-agents that a turn starts. Default 10. */
  subAgents?: number;
  /** Levels of sub-agents below this agent. Default 3. */
  depth?: number;
  /** Wake-ups that are set at once. Default 20, and at most 50. */
  wakeups?: number;
  /** Turns that wake-ups start with no message from the user in between. Default 20. */
  wakeTurns?: number;
  /** How far ahead a wake-up may be. Default `"365d"`. */
  wakeAhead?: Duration;
  turn?: Budget;
  conversation?: Budget;
}

/** What a turn or a conversation may spend. It is checked before each model call, so the last call may exceed it. */
export interface Budget {
  tokens?: number;
  /** In the currency of the models' `price`. With this set, every model needs a `price`. */
  cost?: number;
  /** Wall time spent in turns, waits for approval included. */
  time?: Duration;
}

/** Empty if a function chooses them. */
export function modelsOf({ model }: Pick<Agent, "model">): readonly Model[] {
  return typeof model === "function" ? [] : [model].flat();
}

/** Empty if a function chooses them. */
export function limitsOf({ limits }: Pick<Agent, "limits">): Limits {
  return typeof limits === "object" ? limits : {};
}
