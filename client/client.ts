import { randomUUID } from "node:crypto";
import { z } from "zod";
import { splitWorkflowId } from "../core/base/names.ts";
import { optionsObject } from "../core/checks/options.ts";
import type { Config } from "../core/define/config.ts";
import type { AnswerOf } from "../core/views/answer.ts";
import { RUN_MESSAGE_ID, TITLE_LENGTH } from "../core/wire/conversation.ts";
import type { Erasure } from "../core/wire/erasure.ts";
import type { Priority } from "../core/wire/quota.ts";
import type { PruneResult } from "../stores/index.ts";
import { type ActorOptions, actorInput } from "./connection/actor.ts";
import { checkInput, invalidInput, quoteArgument, workflowIdFor } from "./connection/input.ts";
import { hasWorker } from "./connection/rpc.ts";
import { type ConnectOptions, openSession, type Session } from "./connection/session.ts";
import { type Conversation, conversationAt } from "./conversation.ts";
import { type Encryption, encryptionOf } from "./encryption.ts";
import { type EraseOptions, eraseActor } from "./erase.ts";
import { type EffectKey, keyOf } from "./keys.ts";
import type { SendOptions } from "./message.ts";
import { type PruneOptions, prune } from "./prune.ts";
import { type ListOptions, listConversations } from "./read/list.ts";
import { listRequests, type OpenRequest, type RequestsOptions } from "./read/requests.ts";
import type { ConversationInfo } from "./read/visibility.ts";
import { answerOfRun } from "./run.ts";
import { type Schedules, schedulesOf } from "./schedules/index.ts";
import { finishSignIn, type SignIn, type SignInOptions } from "./sign-in.ts";

/** Connects to Temporal. Pass the config's type, as `connect<typeof config>()`, to have agents and answers typed. */
export async function connect<C extends Pick<Config, "agents"> = Config>(
  options: ConnectOptions = {},
): Promise<Client<C>> {
  return clientOf(await openSession(options)) as Client<C>;
}

export interface Client<C extends Pick<Config, "agents"> = Config> {
  conversation<Name extends keyof C["agents"] & string>(
    agent: Name,
    id: string,
    options?: ConversationOptions,
  ): Conversation<AnswerOf<C["agents"][Name], C["agents"]>>;
  /** For a workflow id from `list()`, `requests()` or `onRequest`. */
  conversationOf(workflowId: string, options?: ConversationOptions): Conversation;
  /** One turn, after which the workflow completes. In a Temporal activity, it is cancelled with that activity. */
  run<Name extends keyof C["agents"] & string>(
    agent: Name,
    text: string,
    options?: RunOptions,
  ): Promise<AnswerOf<C["agents"][Name], C["agents"]>>;
  /** This task queue's conversations. Temporal's list lags by a moment. */
  list(options?: ListOptions): Promise<ConversationInfo[]>;
  /** The open requests of all those conversations, and each unknown outcome that has not been settled. */
  requests(options?: RequestsOptions): Promise<OpenRequest[]>;
  /** Finishes a user's sign-in to an MCP server, given the URL at which their browser came back. It needs no worker. */
  finishSignIn(callbackUrl: string | URL, options: SignInOptions): Promise<SignIn>;
  /** A key of a `once` tool, as its `key` function gives it. An MCP tool is `<server>/<tool>`. */
  key(tool: string, key: string): EffectKey;
  readonly schedules: Schedules<keyof C["agents"] & string>;
  /** Removes all that an actor has on this task queue, for good, and says what it had to keep. It takes a worker. */
  erase(options: EraseOptions): Promise<Erasure>;
  /** Removes the blobs of conversations that Temporal no longer has. */
  prune(options?: PruneOptions): Promise<PruneResult>;
  /** What this task queue requires of every client and worker. */
  readonly encryption: Encryption;
  /** Whether it has storage. Without any, a message must hold its attachments itself, so they must be small. */
  readonly hasStorage: boolean;
  /** Whether a worker has polled the task queue within about a minute. */
  hasWorker(): Promise<boolean>;
  /** Stops every wait of this client. The conversations go on. */
  close(): Promise<void>;
}

export interface ConversationOptions {
  /** A conversation belongs to the actor of its first message. Default `{ id: "anonymous" }`. */
  actor?: ActorOptions | undefined;
  /** For `list()`, in up to 200 characters. It is kept only if this handle starts the conversation. */
  title?: string | undefined;
}

export interface RunOptions extends ConversationOptions, Pick<SendOptions, "attachments"> {
  /** Running an id again joins the same run. Default: a random id. */
  id?: string | undefined;
  /** Default `"batch"`, which goes after live turns. */
  priority?: Priority | undefined;
}

const conversationInput = optionsObject({
  actor: actorInput.optional(),
  title: z.string().min(1).max(TITLE_LENGTH).optional(),
});

function clientOf(session: Session): Client {
  function open(agent: string, id: string, options: ConversationOptions, single?: true): Conversation {
    const workflowId = workflowIdFor(agent, id);
    const { actor, title } = checkInput(conversationInput, options, "options");
    return conversationAt({ session, workflowId }, { agent, single, title }, actor);
  }

  return {
    conversation: (agent, id, options = {}) => open(agent, id, options) as never,
    conversationOf(workflowId, options = {}) {
      const { agent, id } = splitWorkflowId(typeof workflowId === "string" ? workflowId : "");
      if (!id) throw invalidInput(`${quoteArgument(workflowId)} is not a workflow id, which is <agent>/<id>.`);
      return open(agent, id, options);
    },
    run: async (agent, text, { id = randomUUID(), attachments, priority = "batch", ...options } = {}) => {
      const turn = await open(agent, id, options, true).send(text, {
        messageId: RUN_MESSAGE_ID,
        attachments,
        priority,
      });
      return answerOfRun(session, turn) as never;
    },
    list: (options = {}) => listConversations(session, options),
    requests: (options = {}) => listRequests(session, options),
    finishSignIn: (callbackUrl, options) => finishSignIn(session, callbackUrl, options),
    key: (tool, key) => keyOf(session, tool, key),
    schedules: schedulesOf(session),
    erase: (options) => eraseActor(session, options),
    prune: (options = {}) => prune(session, options),
    encryption: encryptionOf(session),
    hasStorage: session.stores.blobs !== undefined,
    hasWorker: () => hasWorker(session),
    close: () => session.close(),
  };
}
