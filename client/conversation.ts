import { z } from "zod";
import type { Json } from "../core/base/json.ts";
import { splitWorkflowId } from "../core/base/names.ts";
import { countOption, optionsObject } from "../core/checks/options.ts";
import type { Attachment } from "../core/define/attachment.ts";
import type { Actor } from "../core/define/tool.ts";
import type { Request } from "../core/journal/request.ts";
import type { Answer } from "../core/views/answer.ts";
import type { ConversationEvent, DurableEvent } from "../core/views/events.ts";
import type { ChildInfo } from "../core/wire/children.ts";
import type { QueuedMessage } from "../core/wire/conversation.ts";
import type { Erasure } from "../core/wire/erasure.ts";
import type { ConversationExport } from "../core/wire/export.ts";
import type { Wakeup } from "../core/wire/wakeup.ts";
import { type ActorOptions, ANONYMOUS } from "./connection/actor.ts";
import { checkInput, cursorInput, idInput, invalidInput, workflowIdFor } from "./connection/input.ts";
import { type Address, withLink } from "./connection/link.ts";
import {
  cancelCall,
  cancelRunningTurn,
  cancelWakeup,
  endConversation,
  queuedIn,
  statusOf,
  waitingIn,
  wakeupsIn,
} from "./control.ts";
import { type Approval, abandon, type Denial, type DenyOptions, decide, type Settlement } from "./decide.ts";
import { type DeleteOptions, deleteConversation } from "./erase.ts";
import { EVERYTHING, type FollowOptions, follow } from "./follow/follow.ts";
import { messageOf, type SendOptions } from "./message.ts";
import { adopt, ownerOf, withinTenant } from "./owner.ts";
import { readAttachment } from "./read/attachment.ts";
import { type Description, describeConversation } from "./read/describe.ts";
import { type ExportOptions, exportConversation } from "./read/export.ts";
import { readResult } from "./read/result.ts";
import { readLastTurns, readTranscript } from "./read/transcript.ts";
import { type LateSettlement, lateSettlementIn, type UnsettledRequest, unsettledIn } from "./read/unknown.ts";
import { rename } from "./rename.ts";
import { type ForkOptions, forkConversation, forkInput } from "./rewind/fork.ts";
import { importMessages, type PastMessage } from "./rewind/import.ts";
import { readLine } from "./rewind/line.ts";
import { messageAgain, type RegenerateOptions } from "./rewind/regenerate.ts";
import { sendMessage } from "./send.ts";
import type { StartArgs } from "./start.ts";
import { take } from "./take.ts";
import { type Turn, turnOf } from "./turn.ts";

/** A handle on one conversation. It holds no state, and the first message starts the workflow. */
export interface Conversation<A = Answer> {
  /** `<agent>/<id>`. */
  readonly workflowId: string;
  /** Sends a message and waits for its answer. */
  ask(text: string, options?: SendOptions): Promise<A>;
  /** Resolves once Temporal has the message, with a worker or without. */
  send(text: string, options?: SendOptions): Promise<Turn<A>>;
  /** Answers the last message again, in place of the turn that it had. That turn's effects are not repeated. */
  regenerate(options?: RegenerateOptions): Promise<Turn<A>>;
  /** Starts the conversation `id` for the same actor, with a copy of this one's context. It is safe to repeat. */
  fork(id: string, options?: ForkOptions): Promise<Conversation<A>>;
  /** Begins the conversation with turns that were held elsewhere. None of their calls runs. It is safe to repeat. */
  import(messages: readonly PastMessage[]): Promise<void>;
  /** Sets the title that `list()` shows, in up to 200 characters. */
  rename(title: string): Promise<void>;
  /** Its title, whether it is open, and whether it waits for a worker. It needs no worker. */
  describe(): Promise<Description>;
  /** The name of the agent that has the conversation now, which a handoff changes. */
  agent(): Promise<string>;
  /** The turn of a message that was sent earlier, by any process. */
  turn(messageId: string): Turn<A>;
  /** The messages that wait for a turn, the next one first. `turn(messageId).cancel()` withdraws one. */
  queued(): Promise<QueuedMessage[]>;
  /** Everything that has happened and will, until the conversation ends. */
  events(options?: FollowOptions): AsyncGenerator<ConversationEvent, void>;
  /** The durable events so far, those that compaction took from the model included, and replaced turns left out. */
  transcript(options?: TranscriptOptions): Promise<DurableEvent[]>;
  /** The whole journal so far as plain JSON, for `outlast inspect`, `outlast replay` and `recordedSteps`. */
  export(options?: ExportOptions): Promise<ConversationExport>;
  /** What a call's tool returned, before `toModel`. It rejects if only a cut copy was kept. */
  result(callId: string): Promise<Json>;
  /** An event's attachment with its bytes, by the event's cursor. Undefined if the client's storage lacks it. */
  attachment(cursor: string, index: number): Promise<Required<Attachment> | undefined>;
  /** The id of the actor that it belongs to. */
  owner(): Promise<string>;
  /** That actor in full, with the claims of its last message. */
  actor(): Promise<Actor>;
  /** Moves a conversation that this handle's actor began without a tenant into the tenant that it names now. */
  adopt(): Promise<void>;
  /** What the running turn waits for. */
  requests(): Promise<Request[]>;
  /** Its calls whose outcome is still unknown, of any turn, as requests for `settle`. The list lags by a moment. */
  unsettled(): Promise<UnsettledRequest[]>;
  /** How such a request was settled, if that was after the conversation had ended. Otherwise the transcript says. */
  lateSettlement(requestId: string): Promise<LateSettlement | undefined>;
  approve(requestId: string, approval: Approval): Promise<void>;
  deny(requestId: string, denial: DenyOptions): Promise<void>;
  /** Says what became of a call whose outcome is unknown, during its turn or at any time after it. */
  settle(requestId: string, settlement: Settlement): Promise<void>;
  /** Gives the result of a call to a tool that has no `run`. `by` defaults to this handle's actor. */
  resolve(requestId: string, result: Json, options?: Partial<Denial>): Promise<void>;
  /** Gives a browser tool's call to the page with this id of yours. False if another has it, or it no longer waits. */
  take(requestId: string, page: string): Promise<boolean>;
  /** Stops waiting for a browser tool's result, and lets the turn go on. Unless the tool only reads, its outcome is unknown. */
  abandon(requestId: string, reason: string): Promise<void>;
  /** The calls in the background and the sub-agents that are running, with their workflows' ids. */
  children(): Promise<ChildInfo[]>;
  /** Stops one of those. It does nothing to any other call. */
  cancelCall(callId: string): Promise<void>;
  /** The wake-ups that are set, the next one first. */
  wakeups(): Promise<Wakeup[]>;
  /** It needs no worker, and does nothing to a wake-up that is gone. */
  cancelWakeup(id: string): Promise<void>;
  /** Stops the running turn. Queued messages go on. */
  cancel(): Promise<void>;
  /** Takes no more messages, denies open requests, and resolves once the turns that were accepted have ended. */
  end(): Promise<void>;
  /** Stops it, and removes all of it for good. It resolves once that is done, which takes a worker. */
  delete(options?: DeleteOptions): Promise<Erasure>;
}

export interface TranscriptOptions {
  /** The cursor of the last event of the page before. */
  after?: string | undefined;
  /** Gives only the events before the one with this cursor. */
  before?: string | undefined;
  /** Begins this many turns from the end, or from `before`. The earlier turns are not read. */
  last?: number | undefined;
  /** Events in this page. Default: all. */
  limit?: number | undefined;
  /** Also gives the turns that were replaced, as `events()` does. Default false. */
  all?: boolean | undefined;
}

const transcriptInput = optionsObject({
  after: cursorInput,
  before: cursorInput,
  last: countOption.optional(),
  limit: countOption.optional(),
  all: z.boolean().optional(),
});

/** A handle with no actor is a service's or an operator's, and reaches anyone's conversation. */
export function conversationAt(address: Address, start: StartArgs, named: ActorOptions | undefined): Conversation {
  const actor = named ?? ANONYMOUS;
  const send: Conversation["send"] = (text, options = {}) =>
    withLink(address, (link) =>
      link.inOrder(async () => {
        const message = await messageOf(address, { text, actor, options, title: start.title });
        const ref = await sendMessage(link, { start, message, mayBeResent: options.messageId !== undefined });
        return turnOf(address, message.id, { ...ref, actor: named });
      }),
    );

  const handle: Conversation = {
    workflowId: address.workflowId,
    send,
    ask: async (text, options) => (await send(text, options)).answer(),
    regenerate: (options = {}) =>
      withLink(address, (link) =>
        link.inOrder(async () => {
          const message = await messageAgain(link, actor, options);
          const ref = await sendMessage(link, { start, message, mayBeResent: options.messageId !== undefined });
          return turnOf(address, message.id, { ...ref, actor: named });
        }),
      ),
    async fork(id, options = {}) {
      const { before, agent = start.agent, title } = checkInput(forkInput, options, "fork");
      const target = { session: address.session, workflowId: workflowIdFor(agent, id) };
      const own = { ...start, agent, title, single: undefined };
      const forking = { target, start: own, before, asker: named };
      const owner = await withLink(address, (link) => link.inOrder(() => forkConversation(link, forking)));
      return conversationAt(target, own, named ?? owner);
    },
    import: (messages) =>
      withLink(address, (link) => link.inOrder(() => importMessages(link, messages, { start, actor }))),
    rename: (title) => rename(address, title, named),
    describe: () => describeConversation(address),
    agent: async () => (await withLink(address, readLine)).agent ?? splitWorkflowId(address.workflowId).agent,
    turn: (messageId) =>
      turnOf(address, checkInput(idInput, messageId, "messageId"), {
        actorId: named?.id,
        tenant: named?.tenant,
        actor: named,
        start,
      }),
    queued: () => queuedIn(address),
    events: (options = {}) => follow(address, options, async () => EVERYTHING),
    async transcript(options = {}) {
      const given = checkInput(transcriptInput, options, "transcript");
      const { after: cursor, before, last: turns, limit = Infinity, all = false } = given;
      if (turns === undefined) return withLink(address, (link) => readTranscript(link, { cursor, before, limit, all }));
      if (cursor) throw invalidInput("`last` and `after` both say where a transcript begins. Give one of them.");
      return (await withLink(address, (link) => readLastTurns(link, { turns, before, all }))).slice(0, limit);
    },
    export: (options = {}) => withLink(address, (link) => exportConversation(link, options)),
    result: (callId) => withLink(address, (link) => readResult(link, callId)),
    attachment: (cursor, index) => withLink(address, (link) => readAttachment(link, cursor, index)),
    owner: async () => (await ownerOf(address)).id,
    actor: () => ownerOf(address),
    adopt: () => adopt(address, actor),
    requests: async () => (await waitingIn(address)).requests,
    unsettled: () => unsettledIn(address),
    lateSettlement: (requestId) => lateSettlementIn(address, requestId),
    approve: (requestId, approval) => decide(address, { requestId, verdict: "approved" }, approval),
    deny: (requestId, denial) => decide(address, { requestId, verdict: "denied" }, denial),
    settle: (requestId, settlement) => decide(address, { requestId, verdict: "settled" }, settlement),
    resolve: (requestId, result, options) =>
      decide(address, { requestId, verdict: "resolved" }, { ...options, by: options?.by ?? actor.id, result }),
    take: (requestId, page) => take(address, { requestId, page }),
    abandon: (requestId, reason) => abandon(address, requestId, reason),
    children: async () => (await statusOf(address)).children,
    cancelCall: (callId) => cancelCall(address, callId),
    wakeups: () => wakeupsIn(address),
    cancelWakeup: (id) => cancelWakeup(address, id),
    cancel: () => cancelRunningTurn(address),
    end: () => endConversation(address),
    delete: (options = {}) => deleteConversation(address, named, options),
  };
  return named ? withinTenant(handle, address, named) : handle;
}
