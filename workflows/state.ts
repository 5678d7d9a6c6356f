import { type CancellationScope, workflowInfo } from "@temporalio/workflow";
import type { SealedToken } from "../core/base/actor.ts";
import type { RefusalCode } from "../core/base/errors.ts";
import type { ChosenFor } from "../core/define/choice.ts";
import type { ScheduledRun } from "../core/define/schedule.ts";
import type { Actor, Effect } from "../core/define/tool.ts";
import type { EndedCall } from "../core/define/turn-end.ts";
import type { Call, Entry, EntryOf, Position, TurnTotals } from "../core/journal/entries.ts";
import type { CallStatus, Outcome } from "../core/journal/outcome.ts";
import type { AgentSpec, ModelSpec, ToolSpec } from "../core/journal/spec.ts";
import { addUsage, NO_USAGE, type Usage } from "../core/journal/usage.ts";
import type { Answer } from "../core/views/answer.ts";
import type { ChildInfo, ClaimTaken, Parent, Report } from "../core/wire/children.ts";
import type { ConsentNeed, SignInEnd } from "../core/wire/consent.ts";
import type { Message, Segment, Signals, TurnSpan, WorkflowResult } from "../core/wire/conversation.ts";
import type { Doubt, EffectOrder } from "../core/wire/effect.ts";
import type { HookCall } from "../core/wire/hooks.ts";
import type { ModelQueue, Priority } from "../core/wire/quota.ts";
import type { Forked, ImportProgress, Replaced, Replacing } from "../core/wire/rewind.ts";
import type { SearchFields } from "../core/wire/search.ts";
import type { Tagged } from "../core/wire/telemetry.ts";
import type { AuditState } from "./audit/audit.ts";
import type { Journal } from "./journal.ts";
import type { RolloverGate } from "./rollover/gate.ts";
import type { Scheduled } from "./schedule.ts";
import type { ScriptState } from "./script/script.ts";
import type { Ledger } from "./undo/ledger.ts";
import type { Wakeups } from "./wakeups.ts";

/** A conversation in one run. Each field names the module that writes it, and has a line in `AtRollover`. */
export interface Conversation {
  readonly state: State;
  readonly journal: Journal;
  readonly gate: RolloverGate;
  /** turn.ts. Cancelled to stop the running turn, and no other. */
  scope: CancellationScope;
  /** Accepted messages by id: inbox/inbox.ts adds each, and record.ts removes it once it is in the journal. */
  readonly unrecorded: Map<string, Queued>;
  /** step/model.ts. The position that a model call is answering. */
  writing?: number;
  /** children/signals.ts. Resolves once every signal queued so far is sent. */
  outbox: Promise<void>;
  /** children/children.ts. Reports by workflow id, which a reset has delivered before their calls were made again. */
  readonly earlyReports: Map<string | undefined, Partial<Report>>;
  /** calls/step-calls.ts. The ids of calls that wait for an equal call of their step to end. */
  readonly duplicates: Set<string>;
  /** calls/unknown.ts. The ids of the unknown outcomes that are being listed, and that the turn will then hold. */
  readonly nearlyHeld: Set<string>;
  /** calls/paused.ts. The MCP calls whose attempts are running, and so may bring a question, by id. */
  readonly mcpCalls: Map<string, { turn: Turn; call: Call; tool: ToolSpec }>;
  /** script/script.ts. For each script that waits: its calls that start nothing while the journal ends at `seq`. */
  readonly resting: Map<string, { seq: number; callIds: string[] }>;
  /** calls/inline.ts. The history's length at the first workflow task that this worker did not replay. */
  firstLiveTask?: number;
  /** calls/inline.ts. For each tool, how many of its calls in a row have been quick. */
  readonly quickCalls: Map<string, number>;
}

/** What a function that only reads is given. It can change neither the state nor the journal. */
export interface ConversationView extends Readonly<Pick<Conversation, "writing" | "firstLiveTask" | "quickCalls">> {
  readonly state: StateView;
  readonly journal: Readonly<Omit<Journal, "append" | "appendCopies" | "watch">>;
  readonly gate: Pick<RolloverGate, "hasCalls" | "hasSends" | "isClosed">;
  readonly unrecorded: ReadonlyMap<string, Queued>;
  readonly duplicates: ReadonlySet<string>;
  readonly nearlyHeld: ReadonlySet<string>;
  readonly resting: ReadonlyMap<string, { seq: number; callIds: readonly string[] }>;
}

export type StateView = { readonly [Field in keyof State]: Readonly<State[Field]> };

/**
 * What a rollover does with each field. A new field is a type error until it is listed, and only what is in `Carried`
 * can be "carried". A "rebuilt" one is made again from that. A "drained" one is empty by then, which rollover/gate.ts
 * must see to. A "dropped" one means nothing in another run.
 */
export type AtRollover = ForEachField<{
  state: "carried";
  journal: "carried";
  gate: "drained";
  scope: "rebuilt";
  unrecorded: "rebuilt";
  writing: "drained";
  outbox: "drained";
  earlyReports: "carried";
  duplicates: "rebuilt";
  resting: "rebuilt";
  mcpCalls: "drained";
  nearlyHeld: "drained";
  firstLiveTask: "dropped";
  quickCalls: "dropped";
}>;

type Treatment<Field> = Field extends keyof Carried ? "carried" : "rebuilt" | "drained" | "dropped";
type ForEachField<Table extends { [Field in keyof Conversation]-?: Treatment<Field> }> = Table;

/** All of it is carried over by a rollover, so what a feature must remember belongs here or in the journal. */
export interface State {
  /** The agent that has the conversation now. */
  agent: string;
  /** Each agent that has handed it over. The first is the one in the workflow id. */
  earlierAgents?: string[];
  /** The agent's variant, chosen at the first turn. The spec may name the base instead, while a worker lacks it. */
  variant?: string;
  single: boolean;
  schedule?: Scheduled;
  actor?: Actor;
  /** The actor's newest token, sealed. */
  token?: string;
  /** The owner's, for Temporal. A worker makes it, since under encryption it is a keyed hash. */
  fairnessKey?: string;
  inbox: Queued[];
  /** Messages that came by signal and were refused, oldest first. */
  refused?: (MessageKey & { code: RefusalCode })[];
  /** Messages that were cancelled before they arrived, oldest first. */
  earlyCancels?: MessageKey[];
  parent?: Parent;
  /** Set if a user's workflow waits for this run's result. It has the calls that the turn made in earlier runs. */
  awaited?: Pick<Answer, "calls" | "abridged">;
  /** Unset until the conversation meets a worker with audit. */
  audit?: AuditState;
  children: Child[];
  /** calls/unknown.ts. Late outcomes that wait until the journal has their calls' own. */
  overtaking?: Partial<Signals["late"]>[];
  /** children/children.ts. By its request's id, the id of each call that took over an unknown outcome after a reset. */
  adoptedCalls?: Record<string, string>;
  turn?: Turn;
  /** turn-end.ts. The calls that `onTurnEnd` has yet to hear of. */
  endedCalls?: EndedCall[];
  /** turn-end.ts. What has been spent since the last ending or reset, which no other ending can have counted. */
  unreported?: Usage;
  /** The last turn, if it failed and no other has begun. */
  failed?: FailedTurn;
  /** The conversation's first run. Set only once a retry has started it again, which Temporal takes for a new one. */
  firstRunId?: string;
  /** The turns of recent messages, oldest first, under a hash of the message id. `place` is one that it took over. */
  recent: ({ key: string; content?: string; place?: number } & TurnSpan)[];
  replaced?: Replaced;
  /** The last edit: the message that its turn serves, and when the turns that it replaced began at the earliest. */
  replacing?: Replacing;
  imported?: ImportProgress;
  forked?: Forked;
  wakeups?: Wakeups;
  /** calls/doubts.ts. Oldest first. */
  doubts?: Doubt[];
  /** requests/consent.ts. The MCP servers that the user would not sign in to at a turn's start. */
  refusedServers?: string[];
  /** undo/. Unset until an agent that can undo calls has made one with an effect. */
  undo?: Ledger;
  turns: number;
  lastMessageId?: string;
  spent: { usage: Usage; timeMs: number };
  idleSince: number;
  /** What the workers said the agent's `idleTimeout` is, in the idle spell that began at `since`. */
  idleTimeout?: { since: number; ms: number | undefined };
  /** Storage has every entry from this one on, up to the run's own. */
  storedFrom?: number;
  /** When the model was last told the time. */
  toldTimeAt: number;
  /** The last turn's worker found the search attributes in the namespace. */
  indexed?: true;
  /** The values of its search attributes, as last written. */
  published?: SearchFields & { indexed: boolean };
  /** The `actorKey` of the owner that the memo names. */
  publishedOwner?: string;
  closing?: WorkflowResult["ended"] | "cancelled";
}

export interface Queued extends Message {
  sentAt: number;
  ours?: true;
  answers?: EntryOf<"message">["answers"];
}

/** Hashes of a message's id and of its actor's, which keep the state small. With no actor, it stands for anyone's. */
export interface MessageKey {
  key: string;
  actor?: string;
}

export interface Child extends ChildInfo {
  effect: Effect;
  mark: string;
  /** A claim keeps its effect from being repeated, so its mark need not. */
  claimed?: true;
  taken?: Pick<ClaimTaken, "holds" | "holder">;
  /** The user message that its turn served. */
  serves?: string;
  startedAt: number;
  /** The `unattended` and the `priority` of the turn that started it. */
  unattended: number;
  priority?: Priority;
  /** The outcome of `admitCall`, with the arguments as they were validated and repaired. */
  admitted: Outcome;
  /** It began before a reset, which may have given its call another id. */
  adopted?: true;
  /** Its step has gone on without it. */
  detached?: boolean;
  cancelled?: boolean;
  report?: Report;
}

export interface Turn extends Tagged {
  id: string;
  /** The position of its message. Unset while the agent is being resolved. */
  from?: number;
  startedAt: number;
  steps: number;
  calls: number;
  /** The calls that count against `limits.scriptCalls`. */
  scriptCalls?: number;
  /** requests/notices.ts. The ids of the open requests for which `onRequest` is to be tried again. */
  untold?: string[];
  /** Since its last retry. `usageOf` gives the whole. */
  usage: Usage;
  /** When it was last retried, and what it had come to by then. */
  retry?: TurnTotals & { at: number };
  /** It was retried, and its agent has yet to be resolved again. */
  resuming?: { trace: string | undefined };
  /** Set until `beforeTurn` has returned. */
  owesBeforeTurn?: true;
  /** The first arguments of `beforeTurn`'s calls that have a key. A retry uses them again. */
  namedInputs?: HookCall[];
  /** An index into the agent's models. */
  model: number;
  priority?: Priority;
  /** The queue that its next request to that model waits in. */
  queue?: ModelQueue & { model: number };
  /** How long it has waited in queues while the provider was up. */
  queuedMs?: number;
  /** Set if a function chose them. A message that steers brings newer claims, which must not change this turn's model. */
  chosenFor?: ChosenFor;
  /** Model activities so far, failed ones included. */
  rounds: number;
  /** The position of the reply whose calls are being run. */
  openReply?: number;
  /** The sign-ins that MCP servers want before they list their tools. */
  consents?: ConsentNeed[];
  /** Set while it waits for those. Their requests belong to no step, and come after this position. */
  asksAfter?: number;
  /** Sign-ins that ended before their requests had opened. */
  earlySignIns?: SignInEnd[];
  /** The calls that a page of the user's has taken to run. Some may have ended since. */
  taken?: { page: string; requestIds: string[] };
  /** The scripts of that reply that have begun, by call id. */
  scripts?: Record<string, ScriptState>;
  /** The position of the notice that told the model it has no steps left. 0 once a retry has lifted that. */
  answerNowSeq?: number;
  badReplies: number;
  /** Steps in a row that brought nothing new, and the calls that they are compared with. */
  repeats: number;
  seenCalls: string[];
  /** Marks of the calls that may have taken effect and have no claim, such as a sub-agent that failed. */
  unsettled: string[];
  /** Marks of the effects that a release without claims had in this turn. The same call again needs an approval. */
  unclaimed?: string[];
  /** The user message that it serves, if that is not its own. */
  serves?: string;
  /** Set once it has replaced earlier turns: the place in the journal that its message takes. */
  replaces?: { from: number };
  /** Unset until a step has had an effect. */
  order?: EffectOrder;
  /** Each tool with an effect that the turn has called, with each status that it ended in. */
  effects: `${string} ${CallStatus}`[];
  subAgents: number;
  handoffs?: number;
  /** Where the `beforeTurn` of the agent that took over began, so that a retry can start it over from there. */
  orderAtHandoff?: Turn["order"];
  /** How many turns in a row, up to this one, were started by a result from the one before. */
  unattended: number;
  /** No worker took a call, so the agent is resolved again before the next step. */
  stale?: boolean;
  cancelled?: boolean;
}

export interface FailedTurn {
  turn: Turn;
  /** The position of its `turn_end`. */
  endSeq: number;
}

export interface CarriedJournal {
  context: Entry[];
  head: Position;
  /** The first entry of the new run's own segment. */
  from: number;
  earlier: Segment[];
}

export interface Carried {
  state: State;
  journal: CarriedJournal;
  earlyReports?: Partial<Report>[];
}

export function newTurn({ id, priority }: Pick<Message, "id" | "priority">): Turn {
  return {
    id,
    priority,
    startedAt: Date.now(),
    steps: 0,
    calls: 0,
    usage: NO_USAGE,
    model: 0,
    rounds: 0,
    badReplies: 0,
    repeats: 0,
    seenCalls: [],
    unsettled: [],
    effects: [],
    subAgents: 0,
    unattended: 0,
  };
}

export function usageOf({ usage, retry }: Turn): Usage {
  return retry ? addUsage(retry.usage, usage) : usage;
}

/** A turn's clock starts again at a retry, or an outage that used up its time would have failed it for good. */
export function runningSince({ startedAt, retry }: Turn): number {
  return retry?.at ?? startedAt;
}

/** Names the conversation for its whole life: through rollovers, resets and retries. */
export function firstRunIdOf({ state }: ConversationView): string {
  return state.firstRunId ?? workflowInfo().firstExecutionRunId;
}

/** Whether a user is there to answer a question. A run of one turn takes no second message. */
export function isAttended({ state }: Pick<ConversationView, "state">): true | undefined {
  return state.parent ? state.parent.attended : (!state.single && !state.schedule) || undefined;
}

/** For code that runs inside a turn, whose start has resolved the agent. */
export function specOf({ journal }: Pick<ConversationView, "journal">): AgentSpec {
  return journal.spec as AgentSpec;
}

/** For code that runs after the first message, which names the actor. */
export function actorOf({ state }: Pick<ConversationView, "state">): Actor {
  return state.actor as Actor;
}

export function modelOf(conversation: ConversationView, turn: Pick<Turn, "model">): ModelSpec {
  return specOf(conversation).models[turn.model] as ModelSpec;
}

/** What the model and the agent's functions are told of a scheduled run. A backfilled one hears of no later time. */
export function scheduledRunOf({ schedule }: StateView): ScheduledRun | undefined {
  if (!schedule) return undefined;
  const { definition, scheduledAt, memory } = schedule;
  const earlier = memory.filter((run) => run.scheduledAt <= scheduledAt);
  return { name: definition.name, scheduledAt, timeZone: definition.timeZone, earlier };
}

/** The newest token that a message brought, for an activity that may reach an MCP server. */
export function tokenOf({ state }: ConversationView): SealedToken | undefined {
  return state.token === undefined
    ? undefined
    : { sealed: state.token, root: state.parent?.root ?? workflowInfo().workflowId };
}
