// Waits for a user to sign in to an MCP server: for a call that the server turned away, or before the model is asked,
// if the server will not even list its tools.
import { CancellationScope, condition, isCancellation, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { clip } from "../../core/base/text.ts";
import type { RequestDetails } from "../../core/journal/entries.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import type { Decision, Request } from "../../core/journal/request.ts";
import { isHandedBack } from "../../core/wire/activities.ts";
import type { ConsentNeed, SignInEnd } from "../../core/wire/consent.ts";
import { requestIdOf } from "../../core/wire/unknown.ts";
import { activityFailure, DEADLINE_SLACK_MS, offerActivity } from "../activities.ts";
import type { CallEnd } from "../calls/attempts.ts";
import type { KnownCall } from "../calls/call.ts";
import { CANCELLED, TurnStop } from "../errors.ts";
import { summaryOf } from "../operator/summaries.ts";
import { recordWarnings } from "../record.ts";
import { rolloverDue } from "../rollover/gate.ts";
import { rollOver } from "../rollover/rollover.ts";
import { actorOf, type Conversation, type ConversationView, isAttended, specOf, type Turn } from "../state.ts";
import { refreshAgent } from "../step/agent.ts";
import { openRequests, requestFor, stepEntries } from "../step/open-step.ts";
import { awaitDecision, recordDecision, recordRequest } from "./requests.ts";

/** A server that still wants a sign-in after this many will not be satisfied by another. */
const MOST_SIGN_INS = 3;
const REMEMBERED_ENDS = 16;
const STILL_REFUSED: Missing = { kind: "failed", why: `It still wants a sign-in after ${MOST_SIGN_INS}.` };
export const NOBODY_THERE: Missing = {
  kind: "not_approved",
  why: "Nobody is there to sign in. The user must do so in a conversation first.",
};

/** Why there is no grant. */
export interface Missing {
  kind: "not_approved" | "cancelled" | "failed";
  why: string;
  isRefusal?: true;
}

interface Asking extends Pick<Request, "callId" | "tool"> {
  need: ConsentNeed;
  waitMs?: number;
  details?: RequestDetails;
}

/** The sign-in that a call was waiting for when the last run ended, unless its server had begun the call. */
export function openConsentOf(conversation: ConversationView, callId: string): Request | undefined {
  const open = openRequests(conversation).find(
    (each) => each.kind === "consent" && each.callId === callId && !each.agent,
  );
  const isPaused = stepEntries(conversation, "request").some(
    ({ request, paused }) => paused && request.id === open?.id,
  );
  return isPaused ? undefined : open;
}

/** Makes a call again after each sign-in. That is safe for any effect, since the server turned it away unread. */
export async function runAfterConsent(
  conversation: Conversation,
  known: KnownCall,
  { refused, run }: { refused: CallEnd | undefined; run(): Promise<CallEnd> },
): Promise<CallEnd> {
  let ended = refused;
  for (let round = 0; !ended || ended.outcome.consent; round++) {
    const missing = round < MOST_SIGN_INS ? await consentFor(conversation, known, ended?.outcome) : STILL_REFUSED;
    if (missing) return { ...ended, type: "outcome", outcome: notRun(known, missing, ended?.outcome) };
    ended = await run();
  }
  return ended;
}

/** A call in a workflow of its own cannot be started twice, so the model is told to make it again. */
export async function tellAfterConsent(
  conversation: Conversation,
  known: KnownCall,
  refused: Outcome | undefined,
): Promise<Outcome> {
  const missing = await consentFor(conversation, known, refused);
  if (missing) return notRun(known, missing, refused);
  return notRun(known, { kind: "failed", why: "The user has now signed in, so make the call again." }, refused);
}

/**
 * Asks for the sign-ins that servers want before they list their tools, and then resolves the agent again. After a
 * rollover it goes on from the requests that the journal has.
 */
export async function signInFirst(conversation: Conversation, turn: Turn): Promise<void> {
  const { state, journal } = conversation;
  const givenUp = new Set<string>();
  for (let round = 0; turn.consents; round++) {
    const needs = turn.consents.filter(({ server }) => !givenUp.has(server));
    turn.consents = needs;
    turn.asksAfter ??= journal.head.seq;
    const ask = async (need: ConsentNeed): Promise<Missing | undefined> =>
      round < MOST_SIGN_INS ? consentToList(conversation, turn, need) : STILL_REFUSED;
    const answers = await withRollover(conversation, Promise.all(needs.map(ask)));
    turn.consents = undefined;
    turn.asksAfter = undefined;
    if (turn.cancelled) throw new TurnStop(CANCELLED.reason, CANCELLED.message);
    for (const [index, { server, required }] of needs.entries()) {
      const missing = answers[index];
      if (!missing) continue;
      if (required) throw new TurnStop("agent_failed", `MCP server "${server}" is required. ${missing.why}`);
      if (missing.isRefusal) state.refusedServers = [...(state.refusedServers ?? []), server];
      givenUp.add(server);
      recordWarnings(journal, turn, [`MCP server "${server}" is left out of this turn. ${missing.why}`]);
    }
    turn.stale ||= answers.includes(undefined);
    await refreshAgent(conversation, turn);
  }
}

/** The callback may be quicker than the activity that made its link, so an end with no open request is kept. */
export function acceptSignInEnd(
  conversation: Conversation,
  { requestId, verdict, by, reason }: Partial<SignInEnd>,
): void {
  const { turn } = conversation.state;
  if (!turn || typeof requestId !== "string" || typeof by !== "string") return;
  const end: SignInEnd = {
    requestId: clip(requestId, 100),
    verdict: verdict === "resolved" ? verdict : "denied",
    by: clip(by, 200),
    reason: typeof reason === "string" ? clip(reason, 200) : undefined,
  };
  const isOpen = openRequests(conversation).some(({ id, kind }) => id === requestId && kind === "consent");
  if (isOpen) recordDecision(conversation, end);
  else turn.earlySignIns = [...(turn.earlySignIns ?? []), end].slice(-REMEMBERED_ENDS);
}

async function consentToList(conversation: Conversation, turn: Turn, need: ConsentNeed): Promise<Missing | undefined> {
  const callId = `sign_in_${turn.asksAfter}_${need.server}`;
  const asked = requestFor(conversation, callId, "consent");
  if (asked) return awaitSignIn(conversation, turn, asked.request);
  // A turn that can do without the server does not ask a user who has said no.
  if (!need.required && conversation.state.refusedServers?.includes(need.server))
    return { kind: "not_approved", why: "The user has not signed in to it." };
  return askConsent(conversation, turn, { need, callId, tool: need.server });
}

/** Lets the conversation roll over while it waits for `answers`. */
async function withRollover<T>(conversation: Conversation, answers: Promise<T>): Promise<T> {
  let isOver = false;
  const end = (): void => {
    isOver = true;
  };
  answers.then(end, end);
  const isDue = (): boolean => rolloverDue(conversation) && openRequests(conversation).length > 0;
  await CancellationScope.nonCancellable(() => condition(() => isOver || isDue()));
  if (!isOver) await rollOver(conversation);
  return answers;
}

async function consentFor(
  conversation: Conversation,
  { turn, call, tool }: KnownCall,
  refused: Outcome | undefined,
): Promise<Missing | undefined> {
  const open = openConsentOf(conversation, call.id);
  if (open) return awaitSignIn(conversation, turn, open);
  const need = refused?.consent;
  return need && askConsent(conversation, turn, { need, callId: call.id, tool: tool.name, waitMs: tool.requestMs });
}

/** Undefined once the user has signed in. */
export async function askConsent(conversation: Conversation, turn: Turn, asking: Asking): Promise<Missing | undefined> {
  const { state, journal, gate } = conversation;
  const { need, callId, tool, waitMs, details } = asking;
  if (!isAttended(conversation) && !isNotified(conversation)) return NOBODY_THERE;
  const requestId = requestIdOf(hashOf(workflowInfo().firstExecutionRunId, callId, "consent", journal.head.seq));
  const task = { agent: state.agent, actor: actorOf(conversation), need, requestId, waitMs };
  const options = {
    graceMs: specOf(conversation).deployGraceMs,
    summary: summaryOf(need.server),
    startToCloseTimeout: 2 * DEADLINE_SLACK_MS,
    retry: { maximumAttempts: 3 },
  };
  let link: Awaited<ReturnType<typeof offerActivity<"outlast.signIn">>>;
  try {
    link = await gate.inSlot(Infinity, () => offerActivity("outlast.signIn", task, options));
  } catch (error) {
    if (isCancellation(error)) return missingAfter({ verdict: "cancelled" });
    return { kind: "failed", why: activityFailure(error).message };
  }
  if (isHandedBack(link)) return { kind: "failed", why: link.handedBack };
  if ("signedIn" in link) return undefined;
  const early = turn.earlySignIns?.find((each) => each.requestId === requestId);
  if (early) return missingAfter(early);
  const input = { server: need.server, scopes: link.scopes };
  const expiresAt = new Date(Date.now() + link.waitMs).toISOString();
  const request: Request = { id: requestId, kind: "consent", callId, tool, input, url: link.url, expiresAt };
  recordRequest(conversation, turn, { request, ...details });
  return awaitSignIn(conversation, turn, request);
}

/** Whether an `onRequest` hook hears of this conversation's requests, and so can send a link to a user who is away. */
export function isNotified(conversation: ConversationView): true | undefined {
  return specOf(conversation).notifies || conversation.state.parent?.notifies;
}

/** Undefined once the user has signed in. */
export async function awaitSignIn(
  conversation: Conversation,
  turn: Turn,
  request: Request,
): Promise<Missing | undefined> {
  return missingAfter(await awaitDecision(conversation, turn, request));
}

function missingAfter({
  verdict,
  reason,
  forNow,
}: Pick<Decision, "verdict" | "reason" | "forNow">): Missing | undefined {
  if (verdict === "resolved") return undefined;
  if (verdict === "cancelled") return { kind: "cancelled", why: "The turn was cancelled before the user signed in." };
  if (verdict === "expired") return { kind: "not_approved", why: "The user did not sign in in time." };
  if (forNow) return { kind: "not_approved", why: "The user has not signed in yet, and can do so in a later turn." };
  return { kind: "not_approved", why: `The user did not sign in${reason ? `: ${reason}` : "."}`, isRefusal: true };
}

/** It keeps what the refused attempt had to say, such as that an earlier one may have taken effect. */
function notRun({ tool }: KnownCall, { kind, why }: Missing, refused: Outcome | undefined): Outcome {
  const message = `Not run: MCP server "${tool.policy.mcp?.server}" needs a sign-in. ${why}`;
  return { ...refused, ...failure(kind, message), consent: undefined };
}
