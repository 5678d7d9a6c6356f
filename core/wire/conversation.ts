import type { ConversationErrorCode, RefusalCode } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import type { StoredAttachment } from "../define/attachment.ts";
import type { Actor } from "../define/tool.ts";
import type { Entry, LateOutcome, Position } from "../journal/entries.ts";
import type { Decision, Request } from "../journal/request.ts";
import type { TurnFailure } from "../journal/turn-error.ts";
import type { Answer } from "../views/answer.ts";
import type { AttachmentInfo } from "../views/events.ts";
import type { ChildInfo, ClaimTaken, Parent, Remains, Report } from "./children.ts";
import type { SignInEnd } from "./consent.ts";
import type { ElicitReply, HeldQuestion } from "./paused.ts";
import type { Priority } from "./quota.ts";
import type { ImportPart, Line, Rename, Replaced } from "./rewind.ts";
import type { RunRecord, ScheduleDefinition } from "./schedule.ts";
import type { UndoStatus } from "./undo.ts";
import type { Wakeup } from "./wakeup.ts";

/** The version of the workflow's input, its messages and its journal, archived or not. */
export const FORMAT_VERSION = 1;

/**
 * The version of the input that a conversation gives to its next run and to its children. It only adds fields to
 * version 1. A 0.1.0 worker would pass over those, and write a history that no later one can replay, so it must refuse.
 */
export const INNER_VERSION = 2;

export const WORKFLOW_TYPE = "outlastConversation";

/** The id of the one message of a `single` conversation. */
export const RUN_MESSAGE_ID = "run";

export interface Start {
  version: number;
  agent: string;
  /** Take one message, then complete. */
  single?: boolean;
  /** The first message, where no client sends it. */
  message?: Message;
  parent?: Parent;
  /** A schedule started it, with this message. */
  schedule?: ScheduleDefinition;
  /** It takes over from a single run that has failed, and retries that turn. */
  retry?: TurnRetry;
}

/** A single run with no answer fails instead. Unless a schedule started it, this is its failure's detail. */
export interface WorkflowResult {
  ended: "ended" | "idle" | "done";
  /** The actor that it belonged to. */
  actorId?: string;
  tenant?: string;
  last?: Pick<MessageRef, "messageId" | "content"> & TurnStatus;
  schedule?: RunRecord;
}

/** The workflow's memo under MEMO_KEY. It changes at each turn's end, which is what a waiting client wakes on. */
export interface Memo {
  turns: number;
  requests: number;
  /** Those requests, unless they are large. Then the query `status` has them. */
  waiting?: Request[];
  /** When it last changed, in epoch milliseconds. */
  at: number;
}

export const MEMO_KEY = "outlast";

/** Whoever starts a conversation may put a string there, for lists. */
export const TITLE_MEMO_KEY = "outlastTitle";
/** It never has a value. Clearing it is the command of a workflow task that has no other. */
export const FILLER_MEMO_KEY = "outlastNothing";
export const TITLE_LENGTH = 200;

export type WhenBusy = "queue" | "steer" | "interrupt";

export interface Message {
  id: string;
  text: string;
  actor: Actor;
  /** The actor's, sealed. It replaces the conversation's last. */
  token?: string;
  whenBusy: WhenBusy;
  /** Default `live`. */
  priority?: Priority;
  /** The W3C `traceparent` of the span that sent it. */
  trace?: string;
  attachments?: StoredAttachment[];
  /** The id of an earlier message. That one and all after it leave the context, whatever `whenBusy` says. */
  replaces?: string;
  /** For the memo of a conversation that a cancel started, ahead of its first message. */
  title?: string;
}

/** Names a message. Two actors may use the same id, and only the owner's message is taken. */
export interface MessageRef {
  messageId: string;
  /** Who asks. If this actor's message with that id was refused, that one is meant, and not the owner's. */
  actorId?: string;
  /** The tenant of `actorId`. A conversation of any other tenant, or of none, refuses. */
  tenant?: string;
  /** Only a message that `actorId` sent is meant, so never the owner's if that is someone else. */
  own?: true;
  /** Only a message with this `contentHashOf` is meant, and one with the same id that says something else is not. */
  content?: string;
}

/** Tells a message that is sent again from another with the same id. */
export function contentHashOf({ text, attachments = [] }: Pick<Message, "text" | "attachments">): string {
  return hashOf(text, attachments).slice(0, 12);
}

export interface TurnRetry extends MessageRef {
  /** The `to` of the failed turn. With it, a retry that arrives twice does not retry the next failure too. */
  endSeq?: number;
  /** The owner's claims and sealed token as they are now. Without them, the turn keeps those that it had. */
  actor?: Actor;
  token?: string;
  /** For a run that is started again: what became of its unknown outcomes while it was closed. */
  settled?: LateOutcome[];
  /** The W3C `traceparent` of the span that asked for it. */
  trace?: string;
}

export type RetryVerdict =
  | { type: "running" }
  | { type: "answered" }
  /** A scheduled run has its answer, which `onResult` never took. A new run has only that left to do. */
  | { type: "undelivered" }
  | { type: "refused"; code: ConversationErrorCode; message: string }
  | { type: "failed"; endSeq: number; single: boolean };

/** What the run that retries a closed one takes over, apart from the context. It is opaque to the client. */
export interface Handover {
  state: object;
  journal: object;
}

/** A refusal is an ApplicationFailure whose type is a ConversationErrorCode. */
export interface Updates {
  send: Message;
  /** With `nonce`, a resent decision is told apart from a rival one. */
  decide: Decision & { nonce: string };
  /** Gives a browser tool's call to one page. Any other page is refused with `conflict`. */
  take: { requestId: string; page: string };
  /** It does nothing to a turn that is running or has an answer. */
  retry: TurnRetry;
  /** Gives a tenant to a conversation of that actor which has none. */
  adopt: { actorId: string; tenant: string };
  /** Begins the conversation with earlier turns. A part that it has already is ignored. */
  import: ImportPart;
  rename: Rename;
  /** Has a turn's calls undone, and stops the turn if it runs. The query `undone` tells how that went. */
  undo: MessageRef;
}

export interface Signals {
  /** The same as the update, but Temporal records it with no worker. The query `turn` tells whether it was refused. */
  send: Message;
  /** With `remember`, a message that has not arrived yet is withdrawn when it does. */
  cancel: MessageRef & { remember?: true };
  cancelCall: { callId: string };
  cancelWakeup: { id: string };
  /** From a call's attempt, whose MCP server asks the user. */
  elicit: HeldQuestion;
  /** `finishSignIn` sends it. It only wakes the conversation: a worker then finds the grant, or asks again. */
  signedIn: SignInEnd;
  /** The next five pass between a conversation and its children. */
  report: Report;
  claimTaken: ClaimTaken;
  surface: { request: Request; from: string };
  relay: { decision: Decision; going: "up" | "down"; nonce?: string };
  ping: Record<string, never>;
  end: Record<string, never>;
  /** `actorId` and `tenant` keep it from another actor's conversation that has since taken the same id. */
  late: LateOutcome & {
    turn: string;
    actorId?: string;
    tenant?: string;
    /** Set if the call is that sub-agent's, and the conversation is told only because it may have to undo it. */
    subAgent?: string;
  };
}

export interface Queries {
  /** For the attempt that sent `elicit`. Undefined while the question is open. */
  elicited(input: HeldQuestion): ElicitReply | undefined;
  turn(input: MessageRef): TurnStatus;
  queued(input: Record<string, never>): QueuedMessage[];
  status(input: Record<string, never>): Status;
  /**
   * With the `hash` of entry `after`, the page says whether this journal still has that past. With `own`, a run gives
   * only entries that it wrote itself, and not those that it was handed, which lack replaced agents. With
   * `follows`, the running turn's text goes into heartbeats for the next few seconds.
   */
  journal(input: { after: number; hash?: string; own?: true; ranges?: true; follows?: true }): JournalPage;
  /** For how many more milliseconds that turn counts as followed. */
  followed(input: { turn: string }): number;
  /** For people. Its wording may change. */
  transcript(input: Record<string, never>): string[];
  context(input: { after: Position }): ContextPage;
  line(input: { messageId?: string | undefined }): Line;
  undone(input: MessageRef): UndoStatus;
  wakeups(input: Record<string, never>): Wakeup[];
  retryVerdict(input: MessageRef): RetryVerdict;
  handover(input: Record<string, never>): Handover;
  /** `uncounted` has the workflow ids of its own sub-agents whose usage it has not heard. */
  remains(input: Record<string, never>): Remains & { uncounted: string[] };
}

export type TurnStatus =
  /** With `refusal`, the message came by signal and was not taken. */
  | { state: "unknown"; refusal?: { code: RefusalCode; message: string } }
  /** Its entries will come after `head`. */
  | { state: "queued"; head: number }
  | ({ state: "running" } & TurnSpan)
  /** Without `answer`, which may be too large or lie in earlier runs, it is read from the journal. */
  | ({ state: "ended"; to: number; answer?: Answer; error?: TurnFailure } & TurnSpan);

/** From the message that started the turn to its end. */
export interface TurnSpan {
  from: number;
  to?: number;
  /** Set if the message steered another's turn. */
  joined?: string;
  /** The entry of the turn's last retry. A `turn_end` before it is not the turn's end. */
  retried?: number;
}

/** A message that was accepted, and is not in the transcript yet. */
export interface QueuedMessage {
  messageId: string;
  text: string;
  attachments: AttachmentInfo[];
  whenBusy: WhenBusy;
  /** When the conversation took it, in ISO 8601. */
  at: string;
}

export interface Status {
  actorId?: string;
  actor?: Actor;
  /** The running turn, or else the next. */
  turn?: string;
  queued: string[];
  requests: Request[];
  children: ChildInfo[];
}

/** One run's part of a journal: from entry `from` to the next segment's. */
export interface Segment {
  runId: string;
  from: number;
}

export interface JournalPage {
  /** Empty, with `earlier` set, if this run no longer holds the entry after `after`. */
  entries: Entry[];
  /** The runs that hold the entries before `until`, oldest first. The oldest of them knows of any before it. */
  earlier?: { until: number; segments: Segment[] };
  /** With `earlier`: what the conversation's archives in Temporal are named by. */
  firstRunId?: string;
  head: number;
  headHash: string;
  /** These two are on the first page only. */
  actorId?: string;
  tenant?: string;
  /** With `ranges`: the entries that have left the current line. Unset if none has. */
  replaced?: Replaced;
  /** A reset has taken back the entry that the reader named. */
  wasReset?: true;
  /** The position that a model call is answering right now. */
  writing?: number;
  /** The calls whose activities may be running, and their turn. */
  calling?: { turn: string; callIds: string[] };
  children?: ChildInfo[];
}

/** A closed run's segment, as storage keeps it. */
export interface Archive {
  version: number;
  entries: Entry[];
  earlier: Segment[];
}

export function archiveName(runId: string): string {
  return `journal-${runId}`;
}

export interface ContextPage {
  entries: Entry[];
  /** False if `after` is not in this journal, so that the entries start the context afresh. */
  continues: boolean;
  more: boolean;
}

/** Fails a query whose answer may rest on an uncommitted workflow task. Temporal passes on no type, only this text. */
export const TASK_UNCOMMITTED = "The conversation's last workflow task has not completed. Ask again in a moment.";

export function isTaskUncommitted(error: unknown): boolean {
  return error instanceof Error && error.message.includes(TASK_UNCOMMITTED);
}
