import type { ActorOptions } from "../../client/connection/actor.ts";
import type { Conversation } from "../../client/index.ts";
import type { Json } from "../../core/base/json.ts";
import type { Agent } from "../../core/define/agent.ts";
import type { Config } from "../../core/define/config.ts";
import type { MaybePromise, Schema, ToolContext, ToolInput, ToolSet, Unparsed } from "../../core/define/tool.ts";
import type { Request } from "../../core/journal/request.ts";
import type { MockFault, MockGuardrail, MockReplyParts, MockRequest } from "../mock/types.ts";

export interface TestAgentOptions<Tools extends ToolSet = ToolSet, Output = Schema | undefined> {
  /** The model's replies, in order, over all turns. Each must be asked for, and no more. */
  script: Script<Tools, Output>;
  /** Functions that run in place of these tools' own, in sub-agents too. The schema, checks, approval and retries stay. */
  tools?: Replacements<Tools>;
  /** Answers each request that opens during `ask`. */
  decide?: (request: Request) => MaybePromise<Verdict>;
  /** A script for each sub-agent, under the name of its tool, or its name in `config.agents`. */
  subAgents?: { readonly [name: string]: Script };
  /** The rest of the config, for an agent that needs it: the agents that `agentTool` names, or `credentials`. */
  config?: Partial<Config>;
  /** One of the agent's `variants`. Default: the agent as it is written. */
  variant?: string;
  actor?: ActorOptions;
  /** What the model's guardrail, if it has one, blocks and masks. */
  guardrail?: MockGuardrail;
  /** A Temporal server. Default: `OUTLAST_TEST_ADDRESS`, else one that this process starts and shares. */
  address?: string;
}

export type Script<Tools extends ToolSet = ToolSet, Output = Schema | undefined> = readonly (
  | ScriptedReply<Tools, Output>
  | ((sent: MockRequest) => MaybePromise<ScriptedReply<Tools, Output>>)
)[];

export type ScriptedReply<Tools extends ToolSet = ToolSet, Output = Schema | undefined> =
  | string
  | (Pick<MockReplyParts, "text" | "stream" | "reasoning" | "stop" | "usage"> & {
      calls?: readonly ScriptedCall<Tools>[];
      /** The answer of an agent with an `output` schema. */
      output?: Output extends undefined ? never : Unparsed<Output>;
      /** Fails this attempt, so the next reply serves its retry. `"restart"` replaces the worker in mid-call. */
      fault?: MockFault | "restart";
    });

/** `arguments` is raw text that nothing checks, for the calls that a bad model makes. */
export type ScriptedCall<Tools extends ToolSet = ToolSet> =
  | { tool: string; arguments: string; input?: never }
  | (string extends keyof Tools
      ? { tool: string; input?: unknown }
      : { [Name in keyof Tools & string]: { tool: Name } & InputOf<Tools[Name]["input"]> }[keyof Tools & string]);

type InputOf<S, Input = Unparsed<S, { [key: string]: unknown }>> =
  Record<never, never> extends Input ? { input?: Input } : { input: Input };

export type Replacements<Tools extends ToolSet> = {
  readonly [Name in keyof Tools]?: (input: ToolInput<Tools[Name]["input"]>, context: ToolContext) => unknown;
};

/** `approve` may give other arguments, `result` answers a tool with no `run`, and `happened` settles a held call. */
export type Verdict =
  "approve" | "deny" | { approve: Json } | { deny: string } | { result: Json } | { happened: boolean; result?: Json };

/** One conversation with the agent under test. */
export interface AgentTest<A> extends Conversation<A> {
  /** What the agent's model was sent, a request for each attempt. */
  readonly sent: readonly MockRequest[];
  /** Waits until a request is open, and gives the oldest. For use after `send`. */
  nextRequest(): Promise<Request>;
  /** Stops the worker with no grace, and starts another that has nothing of it in memory. */
  restartWorker(): Promise<void>;
  /** Stops everything. It throws a ScriptError if a script was overrun or not used up. */
  close(): Promise<void>;
}

export type ToolsOf<A> = A extends Agent<infer Tools, infer _> ? Tools : ToolSet;
export type OutputOf<A> = A extends Agent<infer _, infer Output> ? Output : undefined;
