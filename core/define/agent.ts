import type { Duration } from "../base/time.ts";
import type { Request } from "../journal/request.ts";
import type { AfterTurnContext, HookContext } from "./hooks.ts";
import type { McpServer, McpServers } from "./mcp.ts";
import type { Model } from "./model.ts";
import type { ResultContext, RunResult, ScheduledRun } from "./schedule.ts";
import type { Actor, MaybePromise, Parsed, Schema, ToolSet, Validation } from "./tool.ts";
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
  /** With several, the next takes over for the rest of a turn when one stays throttled or down. */
  model: Model | readonly Model[];
  instructions?: string | ((turn: TurnContext) => MaybePromise<string>);
  /** Other models or instructions, each for a share of new conversations. The rest are on `"base"`. */
  variants?: { readonly [name: string]: Variant };
  /** A function runs at each turn's start, and again on any worker that joins the turn later. */
  tools?: Tools | ((turn: TurnContext) => MaybePromise<Tools>);
  /** Servers whose tools join the agent's own. Each turn lists them for its actor. */
  mcp?: McpServers;
  /** Makes the answer a validated value, in `answer.output`. */
  output?: Output;
  /** Applies to the first step of each turn. Default `"auto"`. */
  toolChoice?: "auto" | "required" | { tool: string };
  limits?: Limits;
  /** `"summarize"` asks for an answer from what the model has so far. Default `"error"`. */
  onStepLimit?: "error" | "summarize";
  /** The TurnError's message once `limits.invalidCalls` is reached. */
  invalidCallsMessage?: string;
  /** Default `"lenient"`. */
  validation?: Validation;
  /** How old context makes room. Default `"summarize"`. */
  compaction?: "summarize" | "window";
  /** The IANA zone in which the model is told the time. Default `"UTC"`. */
  timeZone?: string;
  /** A conversation with no message for this long ends. Default: it stays open. */
  idleTimeout?: Duration;
  /** How long a request waits for its answer. Default `"7d"`. */
  requestTimeout?: Duration;
  /** Runs durably, at least once, for each request that opens. */
  onRequest?: (request: Request, context: RequestContext) => unknown;
  /** Runs durably before each turn's first step. The model reads the text that it returns. */
  beforeTurn?: (context: HookContext) => MaybePromise<string | undefined | null> | MaybePromise<void>;
  /** Runs durably once a turn has its answer or has failed, and before the caller hears of it. */
  afterTurn?(context: AfterTurnContext<Output extends undefined ? undefined : Parsed<Output>>): unknown;
  /** Delivers, durably, the answer or failure of each scheduled run whose schedule has no `onResult` of its own. */
  onResult?(result: RunResult<Output extends undefined ? undefined : Parsed<Output>>, context: ResultContext): unknown;
}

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
  /** Model calls in a turn. Default 10. */
  steps?: number;
  /** Tool calls in a turn. Default: 10 for each of `steps`. */
  calls?: number;
  /** Calls of one reply that run at once. Default 8. */
  parallelCalls?: number;
  /** Replies in a row with nothing usable in them. Default 3. */
  invalidCalls?: number;
  /** Times that a model may make the same calls for the same results before its turn is stopped. Default 5. */
  repeatedCalls?: number;
  /** Default 65,536. */
  argumentBytes?: number;
  /** Default 16. */
  argumentDepth?: number;
  /** Calls of a conversation that run in the background at once. Default 8. */
  backgroundCalls?: number;
  /** Sub-agents that a turn starts. Default 10. */
  subAgents?: number;
  /** Levels of sub-agents below this agent. Default 3. */
  depth?: number;
  turn?: Budget;
  conversation?: Budget;
}

/** Checked before each model call, so the last call may pass it. */
export interface Budget {
  tokens?: number;
  /** In the currency of the models' `price`, which every model then needs. */
  cost?: number;
  /** Wall time spent in turns, waits for approval included. */
  time?: Duration;
}

export function modelsOf(agent: Pick<Agent, "model">): readonly Model[] {
  return "provider" in agent.model ? [agent.model] : agent.model;
}
