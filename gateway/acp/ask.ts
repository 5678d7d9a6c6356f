// Puts an open request to the client, and gives its answer under the gateway's policy.
import { setTimeout as delay } from "node:timers/promises";
import type {
  CreateElicitationRequest,
  CreateElicitationResponse,
  ElicitationSchema,
  PermissionOption,
  RequestPermissionRequest,
} from "@agentclientprotocol/sdk";
import { type Conversation, ConversationError, UnavailableError } from "../../client/index.ts";
import type { Json } from "../../core/base/json.ts";
import { inertLine } from "../../core/base/text.ts";
import { consentIn, elicitationIn } from "../../core/journal/request.ts";
import { answerFromMessages } from "../answers.ts";
import { refusalFor } from "../route.ts";
import type { RequestAnswer } from "../schemas.ts";
import { type Waiting, waitingCall } from "./calls.ts";
import { said } from "./content.ts";
import { type SessionPeer, show } from "./peer.ts";

/** There is no "always": the policy judges each call by its arguments, and each approval goes on record. */
const ALLOW_OR_REJECT: PermissionOption[] = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "reject", name: "Reject", kind: "reject_once" },
];
const DONE_OR_DECLINE: PermissionOption[] = [
  { optionId: "allow", name: "I have done it", kind: "allow_once" },
  { optionId: "reject", name: "Decline", kind: "reject_once" },
];
const DENIED: RequestAnswer = { verdict: "denied" };
/** How often a form is shown whose answers do not fit its schema. */
const FORM_TRIES = 3;
const RETRY_MS = 1000;

/** The reason with which an `Asking`'s signal aborts once its request is answered, here or elsewhere. */
export const ANSWERED = Symbol("answered");

export interface Asking extends Waiting {
  peer: SessionPeer;
  chat: Conversation;
  /** Also aborts when the client no longer follows the session. */
  signal: AbortSignal;
}

/** It never rejects. Whatever goes wrong, the request stays open, and loading the session asks again. */
export async function ask(asking: Asking, triesLeft = FORM_TRIES): Promise<void> {
  const { peer, request, signal } = asking;
  const tell = (text: string) => signal.aborted || show(peer, [said(`${request.id}:note`, text)]).catch(() => {});
  const answer = await answerTo(asking).catch(() => void tell("*(This client could not ask you, so the call waits.)*"));
  if (!answer || signal.aborted) return;
  try {
    await give(asking, answer);
  } catch (error) {
    if (signal.aborted) return;
    const { code, message } = refusalFor(peer.context, error).problem;
    await tell(`Your answer was not taken. ${inertLine(message)}`);
    if (code === "invalid_input" && triesLeft > 1) await ask(asking, triesLeft - 1);
  }
}

/** Undefined if this client has no answer to give. */
async function answerTo(asking: Asking): Promise<RequestAnswer | undefined> {
  const { request } = asking;
  if (request.kind === "approval" && request.verdicts.includes("approved")) {
    return choose(asking, ALLOW_OR_REJECT, { verdict: "approved" });
  }
  if (request.kind === "consent" && request.url) {
    // Only the server's callback can say that the user has signed in.
    return openLink(asking, { message: `Sign in to ${consentIn(request).server}.`, url: request.url });
  }
  if (request.kind !== "elicitation") return undefined;
  const asked = elicitationIn(request);
  const message = `${asked.server} asks: ${asked.message}`;
  if (asked.mode === "form") return fillIn(asking, { message, schema: asked.schema as ElicitationSchema });
  return openLink(asking, { message, url: asked.url, done: { verdict: "resolved", result: null } });
}

async function choose(asking: Asking, options: PermissionOption[], yes: RequestAnswer) {
  const { peer, chat, turn, signal } = asking;
  const params: RequestPermissionRequest = { sessionId: peer.sessionId, toolCall: waitingCall(asking), options };
  const { outcome } = await peer.client.request("session/request_permission", params, untilAnswered(signal));
  // The protocol gives this outcome only for a turn that the user has stopped.
  if (outcome.outcome === "cancelled") return void (await chat.turn(turn).cancel());
  if (outcome.optionId === "allow") return yes;
  if (outcome.optionId === "reject") return DENIED;
  throw new Error("The client chose an option that was not offered.");
}

async function fillIn(asking: Asking, { message, schema }: { message: string; schema: ElicitationSchema }) {
  const { peer, request, toolCallId, signal } = asking;
  if (!peer.capabilities.elicitation?.form) {
    const text = `${inertLine(message)}\n\nThis client shows no forms. Answer on the chat page, or stop the turn.`;
    return void (await show(peer, [said(request.id, text)]));
  }
  const params: CreateElicitationRequest = {
    mode: "form",
    sessionId: peer.sessionId,
    toolCallId,
    message,
    requestedSchema: schema,
  };
  const reply = await peer.client.request("elicitation/create", params, untilAnswered(signal));
  return answerIn(reply, { verdict: "resolved", result: (reply as { content?: Json }).content ?? {} });
}

/** `done` is the answer of a user who has been there. */
async function openLink(
  asking: Asking,
  { message, url, done }: { message: string; url: string; done?: RequestAnswer },
) {
  const { peer, request, toolCallId, signal } = asking;
  const { client, capabilities, sessionId } = peer;
  if (!capabilities.elicitation?.url) {
    await show(peer, [said(request.id, `${inertLine(message)}\n\n<${new URL(url).href}>`)]);
    return done && choose(asking, DONE_OR_DECLINE, done);
  }
  const elicitationId = request.id;
  signal.addEventListener("abort", () => {
    if (signal.reason === ANSWERED) client.notify("elicitation/complete", { elicitationId }).catch(() => {});
  });
  const params: CreateElicitationRequest = { mode: "url", sessionId, toolCallId, message, elicitationId, url };
  return answerIn(await client.request("elicitation/create", params, untilAnswered(signal)), done);
}

function answerIn({ action }: CreateElicitationResponse, yes: RequestAnswer | undefined): RequestAnswer | undefined {
  // Only a sign-in has no `yes`. A user who closes its dialog has not said no.
  if (action === "cancel" && !yes) return { verdict: "denied", forNow: true };
  return action === "accept" ? yes : DENIED;
}

/** Has the client take its dialog away if someone else answers first. */
function untilAnswered(cancellationSignal: AbortSignal) {
  return { cancellationSignal, stopWaitingOnCancel: true };
}

/** The user has clicked and will not be asked again, so this waits out a worker or a server that is down. */
async function give({ peer, chat, request, signal }: Asking, answer: RequestAnswer): Promise<void> {
  for (;;) {
    try {
      return void (await answerFromMessages(peer.context, chat, ({ id }) => (id === request.id ? answer : undefined)));
    } catch (error) {
      const isUnconfirmed = error instanceof ConversationError && error.code === "unconfirmed";
      if (!isUnconfirmed && !(error instanceof UnavailableError)) throw error;
      await delay(RETRY_MS, undefined, { signal });
    }
  }
}
