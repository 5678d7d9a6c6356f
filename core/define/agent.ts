import type { Duration } from "../base/time.ts";
import type { Request } from "../journal/request.ts";
import type { Choice } from "./choice.ts";
import type { HandoffsIn } from "./handoff-tool.ts";
import type { AfterTurnContext, HookContext } from "./hooks.ts";
import type { McpServer, McpServers } from "./mcp.ts";
import type { Model } from "./model.ts";
import type { ResultContext, RunResult, ScheduledRun } from "./schedule.ts";
import type { Actor, AnyTool, MaybePromise, Parsed, Schema, ToolSet, Validation } from "./tool.ts";
import type { TurnEndContext } from "./turn-end.ts";
import type { Variant } from "./variants.ts";

/** Declares an agent. It only gives the agent its type: `defineConfig` checks the options. */
export function defineAgent<
  Tools extends ToolSet = Record<never, never>,
  Output extends Schema | undefined = undefined,
  Server extends string = never,
>(
  agent: Agent<Tools, Output> & { mcp?: { readonly [Name in Server]: McpServer } },
): Agent<NoInfer<[Server] extends [never] ? Tools : WithServers<Tools>>, NoInfer<Output>> {
  // A server may offer any tool, so the answer's calls can no longer be typed.
  return agent as never;
}

/** Any tools, among which the type still shows where the agent hands over to. */
type WithServers<Tools> = [HandoffsIn<Tools>] extends [never]
  ? ToolSet
  : { readonly [name: string]: AnyTool | (AnyTool & { handoff: HandoffsIn<Tools> }) };

/** The type of the `output` that an agent with this schema gives. */
export type OutputValue<Output> = Output extends undefined ? undefined : Parsed<Output>;

export interface Agent<Tools extends ToolSet = ToolSet, Output extends Schema | undefined = Schema | undefined> {
  /**
   * A model, a list of models for failover, or a function that chooses. A function runs when a turn starts, and on each
   * worker that joins the turn.
   * @see docs/reference/models.md
   */
  model: Choice<Models>;
  /**
   * The system prompt, or a function of `{ actor, message, schedule, workflowId, signal }` that returns it for each
   * turn.
   */
  instructions?: string | ((turn: TurnContext) => MaybePromise<string>);
  /**
   * Other models or instructions to try, each on the share of new conversations that its `weight` gives. The rest use
   * the `"base"` variant.
   * @see docs/reference/testing.md#canary
   */
  variants?: { readonly [name: string]: Variant };
  /**
   * Tools by name, or a function that returns them within 60 s. A function runs when a turn starts, and on each worker
   * that joins the turn.
   * @see docs/reference/tools.md#tools-that-depend-on-the-user
   */
  tools?: Tools | ((turn: TurnContext) => MaybePromise<Tools>);
  /**
   * MCP servers by name, whose tools the agent also gets. Each turn lists their tools for its actor.
   * @see docs/reference/mcp.md
   */
  mcp?: McpServers;
  /**
   * Lets the model search for its tools, and shows it only those in `always`. Default: on if the tools do not fit.
   * @see docs/reference/tool-search-and-skills.md#tool-search
   */
  toolSearch?: boolean | { always?: readonly string[] };
  /**
   * Folders with a SKILL.md that the model may read, or folders of those. A relative path starts at the config file's
   * folder.
   * @see docs/reference/tool-search-and-skills.md#skills
   */
  skills?: string | URL | readonly (string | URL)[];
  /** A schema that the final answer must match. The parsed value is in `answer.output`. */
  output?: Output;
  /**
   * `"required"` makes the model call some tool in each turn's first step, and `{ tool }` makes it call that tool.
   * Default `"auto"`.
   */
  toolChoice?: "auto" | "required" | { tool: string };
  /**
   * The agent's limits, or a function of the actor that returns them when a turn starts. Default: each limit's own.
   * @see docs/reference/plans.md
   */
  limits?: Choice<Limits | undefined>;
  /**
   * What to do at `limits.steps`. `"error"` fails the turn. `"summarize"` adds one step, in which the model answers
   * from what it has. Default `"error"`.
   */
  onStepLimit?: "error" | "summarize";
  /** The `TurnError`'s message when a turn reaches `limits.invalidCalls`. */
  invalidCallsMessage?: string;
  /**
   * `"lenient"` repairs small mistakes in a call's arguments, and `"strict"` refuses the call. Default `"lenient"`.
   * @see docs/reference/tools.md#repairs
   */
  validation?: Validation;
  /**
   * When the context is full, `"summarize"` replaces the older messages with a summary, and `"window"` drops them.
   * Default `"summarize"`.
   * @see docs/reference/conversations.md#compaction
   */
  compaction?: "summarize" | "window";
  /**
   * The IANA zone in which the model is told the time. It is told with each message, and again after a wait of 10
   * minutes. Default `"UTC"`.
   */
  timeZone?: string;
  /** Ends the conversation after this long with no message. Without it, the conversation stays open. */
  idleTimeout?: Duration;
  /** How long a request, such as an approval, waits for its answer. Default `"7d"`. */
  requestTimeout?: Duration;
  /**
   * Tells someone that a request, such as an approval, has opened. It runs at least once for each request.
   * @see docs/reference/tools.md#finding-open-requests
   */
  onRequest?: (request: Request, context: RequestContext) => unknown;
  /**
   * Runs before each turn's first step, and can call hidden tools. The model reads the text that it returns.
   * @see docs/reference/identity.md#hooks
   */
  beforeTurn?: (context: HookContext) => MaybePromise<string | undefined | null> | MaybePromise<void>;
  /**
   * Runs once a turn has its answer or has failed, and before the caller hears of that. It can call hidden tools.
   * @see docs/reference/identity.md#hooks
   */
  afterTurn?(context: AfterTurnContext<OutputValue<Output>>): unknown;
  /**
   * Gets each turn's outcome and usage, at least once. It is retried until it returns, and no turn waits for it.
   * @see docs/reference/plans.md#onturnend
   */
  onTurnEnd?: (end: TurnEndContext) => unknown;
  /**
   * Delivers the answer or failure of each scheduled run whose schedule has no `onResult` of its own.
   * @see docs/reference/schedules.md#results
   */
  onResult?(
    result: RunResult<[HandoffsIn<Tools>] extends [never] ? OutputValue<Output> : unknown>,
    context: ResultContext,
  ): unknown;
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
  /** Replies from the model in one turn. Default 30. */
  steps?: number;
  /**
   * Tool calls in one turn, including those that scripts make. Default: 10 for each of `steps`, and 10,000 more with
   * scripts.
   */
  calls?: number;
  /** Calls of one reply that run at once. Default 8. */
  parallelCalls?: number;
  /** How many replies in a row with nothing usable fail the turn. Default 3. */
  invalidCalls?: number;
  /** Times that a model may make the same calls for the same results before its turn is stopped. Default 5. */
  repeatedCalls?: number;
  /** The most bytes in one call's arguments. Default 65,536. */
  argumentBytes?: number;
  /** How deeply one call's arguments may be nested. Default 16. */
  argumentDepth?: number;
  /** Calls of a conversation that run in the background at once. Default 8. @see docs/reference/long-tools.md */
  backgroundCalls?: number;
  /** Sub-agents that a turn starts. Default 10. */
  subAgents?: number;
  /** Levels of sub-agents below this agent. Default 3. */
  depth?: number;
  /** Wake-ups that are set at once, up to 50. Default 20. @see docs/reference/wake-ups.md#limits */
  wakeups?: number;
  /** Turns that wake-ups start with no message from the user in between. Default 20. */
  wakeTurns?: number;
  /** How far ahead a wake-up may be. Default `"365d"`. */
  wakeAhead?: Duration;
  /** What one turn may spend, as `{ tokens, cost, time }`. @see docs/reference/models.md#budgets */
  turn?: Budget;
  /** What the whole conversation may spend, in the same form as `turn`. */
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
