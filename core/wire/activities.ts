import type { ActorName, SealedToken } from "../base/actor.ts";
import { hashOf } from "../base/hash.ts";
import type { Json } from "../base/json.ts";
import type { ChosenFor } from "../define/choice.ts";
import type { HookName } from "../define/hooks.ts";
import type { ScheduledRun } from "../define/schedule.ts";
import type { Actor } from "../define/tool.ts";
import type { TurnEnd } from "../define/turn-end.ts";
import type { Entry, Position, RequestDetails } from "../journal/entries.ts";
import type { CallError, FailedAttempt, Outcome } from "../journal/outcome.ts";
import type { Request } from "../journal/request.ts";
import type { AgentSpec, Policy, ToolSpec } from "../journal/spec.ts";
import type { Usage } from "../journal/usage.ts";
import type { AuditBatch, AuditFact, AuditScope } from "./audit.ts";
import type { Remains } from "./children.ts";
import type { Contender, Holder, Note } from "./claim.ts";
import type { ConsentNeed, ConsentResult, ConsentTask } from "./consent.ts";
import type { Message, Segment, WorkflowResult } from "./conversation.ts";
import type { Doubt, EffectOrder, HolderRef, Serves } from "./effect.ts";
import type { Erasure, ErasureTask } from "./erasure.ts";
import type { HookResult, HookTask } from "./hooks.ts";
import type { Frame, ModelResult, ModelTask, SummaryTask } from "./model.ts";
import type { Paused } from "./paused.ts";
import type { ModelQueue } from "./quota.ts";
import type { RewindPlan, RewindTask } from "./rewind.ts";
import type { ResultTask, Retried } from "./schedule.ts";
import type { ScriptCall, ScriptResult, ScriptTask } from "./script.ts";
import type { Tagged } from "./telemetry.ts";
import type { UndoTask } from "./undo.ts";
import type { WakeWish } from "./wakeup.ts";

/** What the workflow asks of workers. Any other activity type is a tool's name, and takes a CallTask. */
export interface Activities {
  "outlast.agent"(task: AgentTask): Promise<AgentResult>;
  "outlast.tools"(task: ToolsTask): Promise<{ tools: ToolSpec[] } | HandedBack>;
  "outlast.idleTimeout"(task: { agent: string }): Promise<{ ms?: number } | HandedBack>;
  "outlast.model"(task: ModelTask): Promise<ModelResult | HandedBack>;
  "outlast.summary"(task: SummaryTask): Promise<{ summary: string; usage: Usage; warnings?: string[] } | HandedBack>;
  "outlast.hook"(task: HookTask): Promise<HookResult | HandedBack>;
  "outlast.script"(task: ScriptTask): Promise<ScriptResult | HandedBack>;
  "outlast.notify"(task: NotifyTask): Promise<{ notified: true } | HandedBack>;
  "outlast.signIn"(task: ConsentTask): Promise<ConsentResult | HandedBack>;
  "outlast.result"(task: ResultTask): Promise<{ delivered: boolean } | HandedBack>;
  "outlast.retried"(task: { workflowIds: string[]; owner: string }): Promise<Retried>;
  "outlast.remains"(task: { workflowId: string }): Promise<Remains | undefined>;
  "outlast.turnEnd"(task: TurnEnd): Promise<void>;
  "outlast.hasTurnEnd"(task: { agent: string }): Promise<boolean>;
  "outlast.claim"(task: ClaimTask): Promise<{ holder?: Holder } | HandedBack>;
  "outlast.archive"(task: ArchiveTask): Promise<void>;
  "outlast.archiveInTemporal"(task: TemporalArchiveTask): Promise<{ archived: true } | HandedBack>;
  "outlast.rewind"(task: RewindTask): Promise<RewindPlan>;
  "outlast.isGone"(task: { workflowId: string }): Promise<boolean>;
  "outlast.withdraw"(run: { workflowId: string; runId: string }): Promise<Withdrawal>;
  "outlast.join"(task: JoinTask): Promise<WorkflowResult>;
  "outlast.erase"(task: ErasureTask): Promise<Erasure | HandedBack>;
  "outlast.audit"(task: AuditBatch): Promise<void>;
}

/** This worker's config does not match, so it did nothing. Another worker may. */
export interface HandedBack {
  /** Why, for people to read. */
  handedBack: string;
  /** Set by `outlast.agent` if the worker has the agent, and lacks only this. */
  lacks?: "audit";
  /** Set if the config matches, and the model's quota has no room. The request must wait there for a permit. */
  queue?: ModelQueue;
}

export function isHandedBack(result: object): result is HandedBack {
  return "handedBack" in result;
}

export interface AgentTask extends Tagged {
  agent: string;
  actor: Actor;
  turn: string;
  message: string;
  schedule?: ScheduledRun;
  /** Where the conversation was placed among the agent's variants. Unset for a new one. */
  variant?: string;
  /** The agents that had the conversation before a handoff, oldest first. */
  earlierAgents?: string[];
  /** The hash of the spec that the journal has. */
  known?: string;
  /** That spec's own. */
  clashes?: string[];
  /** The tools that searches have found. The spec has those that the actor may still use. */
  found?: string[];
  /** The conversation is audited, so a worker without audit hands this back. */
  audited?: true;
  /** No 0.1.0 worker can go on with this run. Only then may an ordinary activity give it a spec of this release. */
  fenced?: boolean;
  token?: SealedToken;
}

/** With neither `spec` nor `needsIo`, the known spec still holds. `indexed`: the search attributes may be written. */
export type AgentResult =
  | ({
      spec?: AgentSpec;
      needsIo?: true;
      indexed?: true;
      warnings?: string[];
      /** The sign-ins that MCP servers want before they list their tools. */
      consents?: ConsentNeed[];
      audited?: true;
      fairnessKey?: string;
      /** Set if batch work is waiting for the first model's quota. */
      batchQueue?: ModelQueue | undefined;
    } & Tagged)
  | HandedBack;

/** Asks for tools of an agent that searches, by name. */
export interface ToolsTask extends Pick<AgentTask, "agent" | "actor" | "turn" | "token" | "clashes"> {
  at: Position;
  names: string[];
}

export interface NotifyTask {
  agent: string;
  actor: Actor;
  request: Request;
  /** The conversation, if another workflow asks for it. */
  workflowId?: string;
}

/** Adds a note to a claim. The result is the note's holder as the claim then has it: unset for a take that lost. */
export interface ClaimTask {
  /** The claim's workflow id, and then those that workers with other keys would give it. */
  names: string[];
  note: Exclude<Note, { type: "erase" }>;
}

/** `running` is left alone. Of the other two, which were terminated, only `interrupted` had reached a worker. */
export type Withdrawal = "running" | "untouched" | "interrupted";

/** A user's workflow asks for the result of the run that has this message. */
export interface JoinTask {
  workflowId: string;
  message: Message;
}

export interface ArchiveTask {
  from: number;
  to: number;
  earlier: Segment[];
  actor?: ActorName;
}

export interface TemporalArchiveTask {
  /** In order. */
  ranges: { from: number; to: number }[];
  firstRunId: string;
  actor: ActorName;
}

/** What every activity of one call is given. */
export interface BaseTask extends Tagged {
  input: Json;
  callId: string;
  agent: string;
  actor: Actor;
  turn: string;
  /** Where a cold worker finds the turn's message, to resolve its tools again. */
  at: Position;
  /** The idempotency key, before the tool and its final arguments are mixed in. */
  seed: string;
  policy: Policy;
  /** Set if a function chose the models, whose guardrail checks the call. */
  chosenFor?: ChosenFor;
  /** This call's share of the step's results, in bytes. */
  room: number;
  /** For an MCP tool, and for a search, which may have to list those. */
  token?: SealedToken;
  /** For an MCP tool: a user is there to answer its server's questions. */
  attended?: true;
  /** For a search: the spec's own. */
  clashes?: string[];
  /** The hook that makes the call. Without one it is the model's, which no hidden tool takes. */
  hook?: HookName;
  /** Set if a script makes the call. */
  script?: Pick<ScriptCall, "again">;
  /** Marks of calls without a claim that may have taken effect, or are running. The same call needs an approval. */
  unsettled?: string[];
  /** For a call with an effect. Unset if a release without claims scheduled it. */
  serves?: Serves;
  /** For a child's call with an effect: the conversations that it works for. If one is gone, it does not start. */
  above?: string[];
  /** For an `idempotent` call. */
  order?: EffectOrder;
  doubts?: Doubt[] | undefined;
  /** For a `once` call, unless it runs a sub-agent, whose own calls take claims. */
  claim?: {
    /** The conversation at the top. */
    root: string;
    /** The conversation's. */
    taskQueue: string;
    /** The agent has an `onRequest`. */
    notifies?: true;
  } & Pick<Contender, "repeats">;
  /** For a `once` call of an audited conversation: what its intent says beside the call itself. */
  audit?: Pick<AuditScope, "root"> & Pick<AuditFact, "approver" | "requestId">;
  /** For an undo. */
  undo?: UndoTask;
  /** For a call in the background: its conversation, and the message that its turn's tools are resolved from. */
  home?: { workflowId: string; message: string; schedule?: ScheduledRun };
}

export interface CallTask extends BaseTask {
  /**
   * For a call that runs elsewhere, `admit` only validates and applies the policy, and `deliver` only checks `result`.
   * `guard` only checks the error message in `result`. `fallback` and `reconcile` run those functions in place of the tool.
   * `follow` and `stop` are for the MCP task in `resume`.
   */
  mode?: "admit" | "deliver" | "guard" | "fallback" | "reconcile" | "follow" | "stop";
  /** An MCP call goes on from here. It has passed its gates, and the workflow has its claim. */
  resume?: Paused;
  result?: Json;
  approved?: true;
  /** The tool has an effect, so the attempt writes a mark ahead of it. */
  marks?: true;
  /** What earlier activities for this call came to. */
  before?: Attempts;
  /** This inline attempt must be handed back without running the tool. */
  declined?: true;
}

/** How long an inline call may hold its conversation's workflow task. */
export const INLINE_MS = 1000;

export interface Attempts {
  failures: FailedAttempt[];
  /** An attempt passed every gate and began its effect. */
  mark?: string;
  checkpoint?: Json;
}

/** The outcome of `admit` has what the workflow needs to hand the call on. No journal entry keeps these fields. */
export interface Admitted extends Outcome {
  /** For its child's workflow id. Set under encryption, where a plain hash would let the arguments be guessed. */
  childKey?: string;
  /** For a call whose result comes from outside: the claim that the workflow takes for it. */
  takes?: { holds: HolderRef; names: string[] };
}

/** A call to a foreign tool has passed its gates and taken its claim, and the workflow is to start it. */
export interface HandOver {
  /** After the schema's defaults and transforms. */
  input: Json;
  idempotencyKey: string;
  /** The only run that may start it. */
  runId: string;
  /** Its errors must pass a guardrail. */
  guarded?: true;
}

export type CallResult =
  /**
   * `mark` is set if an `idempotent` call may have had its effect, or a `once` call without a claim may have had it
   * although it is not `ok`. With a claim, such a call has `holds`. `quick` says that a read's attempt ended quickly.
   */
  | {
      type: "outcome";
      outcome: Admitted;
      mark?: string;
      holds?: HolderRef;
      reconciled?: true;
      orphaned?: true;
      quick?: true;
      handOver?: HandOver;
      /** Set if an MCP call is `running`, and the workflow is to go on with it. */
      paused?: Paused;
    }
  | ({ type: "approval"; input: Json; reason?: string } & Pick<RequestDetails, "mends" | "note" | "repeats">)
  /** Another call has the same effect under way, or had until just now. This one has cost no attempt. */
  | { type: "wait" }
  /** Another attempt is safe. */
  | ({ type: "retry"; error: CallError; retryAfterMs?: number } & Pick<Outcome, "input" | "mends"> & Attempts)
  | ({ type: "handed_back" } & HandedBack & Attempts);

export type CallResultOf<Type extends CallResult["type"]> = Extract<CallResult, { type: Type }>;

/** A call that failed is thrown as this type, with its CallResult as the detail, so that the Temporal UI shows it red. */
export const CALL_FAILURE = "CallFailure";

/** For the activities that a turn needs besides its replies and calls. */
export const ATTEMPTS = {
  /** Of an agent's functions, if they throw. */
  agent: 3,
  /** In all, with those that were lost along with a worker or its network. */
  withLost: 10,
} as const;

/** A short hash of a call. An attempt heartbeats it just before its effect, and the workflow compares calls by it. */
export function markOf(tool: string, input: Json): string {
  return hashOf(tool, input).slice(0, 16);
}

/** The details of every heartbeat. */
export interface Envelope extends Partial<Attempts> {
  progress?: string;
  frame?: Frame;
  /** Comes with a `once` call's mark: the claim that the attempt goes on to take. */
  holds?: HolderRef;
  /** The wake-ups that a `once` call has asked for, in case its worker is lost. */
  wishes?: WakeWish[];
}

/** The workflow feeds each worker's context cache through this sink. */
export interface ContextSink {
  seed(context: Entry[]): void;
  append(previous: Position, entry: Entry): void;
}
