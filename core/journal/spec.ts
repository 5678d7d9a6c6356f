import type { JsonObject } from "../base/json.ts";
import { isBuiltIn } from "../base/names.ts";
import type { Retry } from "../base/retry.ts";
import type { Foreign } from "../define/foreign-tool.ts";
import type { HookName } from "../define/hooks.ts";
import type { McpOrigin } from "../define/mcp.ts";
import type { Prompt, PromptTool } from "../define/model.ts";
import type { Effect } from "../define/tool.ts";
import type { UndoSpec } from "../wire/undo.ts";
import type { Price } from "./usage.ts";

/**
 * An agent as plain data, with every default filled in. It is all that the workflow knows of the user's config, and
 * it holds no function and no credential.
 * @experimental
 */
export interface AgentSpec {
  hash: string;
  /** Which of the agent's `variants` the conversation is on. Unset if the agent has none. */
  variant?: string;
  instructions: string;
  /** What the system prompt says of the agent's skills. */
  skills?: string;
  /** Those on offer. With `search`, the workers have more. */
  tools: ToolSpec[];
  search?: SearchSpec;
  models: ModelSpec[];
  output?: JsonObject;
  toolChoice: Exclude<Prompt["toolChoice"], "none">;
  limits: LimitsSpec;
  onStepLimit: "error" | "summarize";
  invalidCallsMessage?: string;
  compaction: "summarize" | "window";
  timeZone: string;
  idleMs?: number;
  deployGraceMs: number;
  rolloverEvents: number;
  idleRolloverMs: number;
  /** Resolving it runs the user's functions, which may do I/O. */
  dynamic: boolean;
  notifies: boolean;
  hooks?: HookName[];
  onTurnEnd?: true;
  /** Set if that hook is not its own, but that of an agent which had the conversation before it. */
  onTurnEndOf?: string;
  /** A function chose the models, so the turn's tasks say what it chose them from. */
  choosesModel?: true;
  /** The names that MCP tools have shared in this conversation, so that they keep their prefixes. */
  clashes?: string[];
  storage: boolean;
}

export interface SearchSpec {
  /** How many of the last `tools` are there because they were found. */
  found?: number;
  /** The spec's hash without those. */
  baseHash?: string;
  /** Tools that were called, and are on offer no more. They are no part of the hash. */
  unloaded?: UnloadedTool[];
  /** The agent can hand over to one that can undo calls. */
  undoes?: true;
}

export type UnloadedTool = Pick<ToolSpec, "name" | "effect" | "runs">;

export interface ToolSpec extends PromptTool {
  effect: Effect;
  policy: Policy;
  timeoutMs: number;
  heartbeatMs: number;
  requestMs: number;
  /** How long a call waits on `policy.queue`, or on a foreign tool's. */
  queueMs?: number;
  /** Set if its MCP server may run a call as a task: how long that may take. */
  taskMs?: number;
  retry: Retry;
  reconciles: boolean;
  /** The tool has `onUnknown: "hold"`. */
  holds: boolean;
  fallsBack: boolean;
  undo?: UndoSpec;
  /** The type of its result, for an agent that runs scripts. */
  returns?: string;
  /** `wakeTool` made it. */
  wakes?: true;
  /** Its first attempt is a local activity. */
  inline?: true;
  /** Its calls run inline once a few in a row have been quick. */
  inlineIfQuick?: true;
  /** Where a call runs once it is admitted, if not in that same activity. */
  runs?:
    | { in: "background"; afterMs: number | undefined }
    | { in: "agent"; agent: string }
    | { in: "undo" }
    | OutsideSpec
    | { in: "question" }
    /** `undoes` is set if that agent can undo calls, or can hand over to one that can. */
    | { in: "handoff"; agent: string; undoes?: true }
    | ForeignSpec
    | ScriptSpec;
}

export interface ScriptSpec {
  in: "script";
  maxCalls: number;
  timeMs: number;
  /** Unset if a script may call any tool. */
  tools?: string[];
}

/** A handoff, another script and Outlast's own tools act on the model's turn, so only the model calls those. */
export function scriptMayCall({ tools }: ScriptSpec, { name, runs }: ToolSpec): boolean {
  return !isBuiltIn(name) && runs?.in !== "handoff" && runs?.in !== "script" && (tools?.includes(name) ?? true);
}

export interface OutsideSpec {
  in: "outside";
  /** The kind of request that a call opens. Unset for `result`. */
  request?: "browser";
}

export interface ForeignSpec extends Foreign {
  in: "foreign";
  /** Unset unless the activity heartbeats. */
  heartbeatMs?: number;
  /** Unset unless the call may go on in the background. */
  afterMs?: number;
}

/** What a call takes with it, so that a worker with another config can never be laxer than the recorded one. */
export interface Policy {
  /** Of the schema and the effect. */
  fingerprint: string;
  strict?: true;
  approval?: "always" | "sometimes";
  checked?: true;
  rateLimited?: true;
  /** The tool has a `key`. */
  keyed?: true;
  repeatable?: true;
  /** The tool's own task queue. */
  queue?: string;
  mcp?: McpOrigin;
  /** The call is the undo of a call to this tool. */
  undoes?: string;
}

export interface ModelSpec {
  label: string;
  contextWindow: number;
  maxTokens: number;
  priced: boolean;
  /** Unset in a spec of an earlier release, even if `priced`. */
  price?: Price;
  timeoutMs: number;
  retry: Retry;
  /** How long an outage is waited out, past its attempts. Zero if the model has its own `retry`. Unset in 0.1.0. */
  outageMs?: number;
}

export interface LimitsSpec {
  steps: number;
  calls: number;
  /** Set if the calls of a turn's scripts count against this, and not against `calls`. */
  scriptCalls?: number;
  parallelCalls: number;
  invalidCalls: number;
  repeatedCalls: number;
  argumentBytes: number;
  argumentDepth: number;
  backgroundCalls: number;
  subAgents: number;
  depth: number;
  /** These three are unset unless the agent sets them. */
  wakeups?: number;
  wakeTurns?: number;
  wakeAheadMs?: number;
  turn: BudgetSpec;
  conversation: BudgetSpec;
}

export interface BudgetSpec {
  tokens?: number;
  cost?: number;
  timeMs?: number;
}
