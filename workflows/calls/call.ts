// The path of one call, from the model's request to its outcome:
//
// 1. `runCall` refuses what the workflow can judge alone: an unknown tool, unreadable arguments, the turn's call limit.
// 2. `executeCall` runs one activity, which validates the arguments, applies the policy and runs the tool.
// 3. If the policy wants an approval, `runWithApproval` opens a request, waits, and executes the call again.
//    If an MCP server wants a sign-in, `runAfterConsent` does the same.
// 4. If the outcome is unknown, `settleUnknown` tries to find out what happened.
// 5. `noteEditedArguments` tells the model if an approver changed the arguments.
//
// A tool that runs elsewhere has `admitCall` in place of `executeCall`, and then one of `RUNNERS` in place of stage 4.

import { workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { READ_RESOURCE, READ_RESULT } from "../../core/base/names.ts";
import { clip } from "../../core/base/text.ts";
import type { Call, EntryOf } from "../../core/journal/entries.ts";
import { failure, type Outcome, refusal, withNote } from "../../core/journal/outcome.ts";
import type { Decision } from "../../core/journal/request.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import type { Admitted, CallTask } from "../../core/wire/activities.ts";
import { runInBackground } from "../children/background.ts";
import { childOf } from "../children/children.ts";
import { runForeign } from "../children/foreign.ts";
import { runSubAgent } from "../children/sub-agent.ts";
import { acceptHandoff } from "../handoff.ts";
import { openConsentOf, runAfterConsent, tellAfterConsent } from "../requests/consent.ts";
import { askUser } from "../requests/questions.ts";
import { awaitDecision, openRequest } from "../requests/requests.ts";
import { runScript } from "../script/script.ts";
import { type Conversation, type ConversationView, specOf, type Turn } from "../state.ts";
import { notFound } from "../step/found-tools.ts";
import { decisionOn, requestFor, resultLimitOf } from "../step/open-step.ts";
import { LEDGER_FULL, roomInLedger } from "../undo/ledger.ts";
import { runUndoTool } from "../undo/requests.ts";
import { admitCall, type CallEnd, executeCall, type Stage, waitForClaim } from "./attempts.ts";
import { noteDoubt } from "./doubts.ts";
import { ownOriginOf } from "./effects.ts";
import { awaitOutsideResult, outsideRequestOf, takeOutsideClaim } from "./outside.ts";
import { settleUnknown } from "./unknown.ts";

/** A call, with its place in the conversation. */
export interface PlacedCall {
  turn: Turn;
  reply: EntryOf<"reply">;
  call: Call;
  index: number;
}

/** A call of the model's or a hook's, whose tool is known. */
export interface KnownCall extends Pick<PlacedCall, "turn" | "call"> {
  tool: ToolSpec;
  place: Pick<CallTask, "at" | "seed" | "room" | "hook" | "script">;
}

/** Takes an admitted call to its outcome. `admitted` is unset when a new run picks up a call that is under way. */
type Runner = (conversation: Conversation, known: KnownCall, admitted?: Admitted) => Promise<Outcome>;

/** Each place where a tool can run, other than its own activity. */
const RUNNERS: Record<NonNullable<ToolSpec["runs"]>["in"], Runner> = {
  background: runInBackground,
  foreign: runForeign,
  agent: runSubAgent,
  undo: runUndoTool,
  outside: awaitOutsideResult,
  question: askUser,
  handoff: acceptHandoff,
  script: (conversation, known, admitted) => runScript(conversation, known, { admitted, makeCall: runKnownCall }),
};

/** Takes one call to its outcome. After a rollover it goes on from the requests that the journal has for it. */
export function runCall(conversation: Conversation, placed: PlacedCall): Promise<Outcome> {
  const { tools, search, limits } = specOf(conversation);
  const { turn, call, index } = placed;
  const tool = tools.find(({ name }) => name === call.tool);
  if (!tool) return Promise.resolve(search ? notFound(turn, call) : unknownTool(call, tools));
  if (call.problem) return Promise.resolve(failure("invalid_arguments", call.problem));
  if (turn.calls + index >= limits.calls) {
    return Promise.resolve(refusal(`this turn has used its ${limits.calls} calls. Answer with what you have.`));
  }
  return runKnownCall(conversation, { turn, call, tool, place: placeOf(placed) });
}

/** A script's calls start here. */
async function runKnownCall(conversation: Conversation, known: KnownCall): Promise<Outcome> {
  const { call, tool } = known;
  const running = tool.runs
    ? runElsewhere(conversation, known, RUNNERS[tool.runs.in])
    : runInActivity(conversation, known);
  const outcome = await running;
  if (tool.effect === "idempotent" && tool.runs?.in !== "agent")
    noteDoubt(conversation.state, known, outcome, (mark) => ownOriginOf(conversation, known, mark));
  return noteEditedArguments(
    conversation,
    call,
    outcome.consent ? await tellAfterConsent(conversation, known, outcome) : outcome,
  );
}

async function runInActivity(conversation: Conversation, known: KnownCall): Promise<Outcome> {
  const wasUnknown = requestFor(conversation, known.call.id, "unknown");
  const run = (): Promise<CallEnd> => runWithApproval(conversation, known, executeCall);
  const isSigningIn = openConsentOf(conversation, known.call.id) !== undefined;
  let ended = wasUnknown || isSigningIn ? undefined : await run();
  if (isSigningIn || ended?.outcome.consent)
    ended = await runAfterConsent(conversation, known, { refused: ended, run });
  return ended && ended.outcome.status !== "unknown" ? ended.outcome : settleUnknown(conversation, known, ended);
}

async function runElsewhere(conversation: Conversation, known: KnownCall, run: Runner): Promise<Outcome> {
  if (openConsentOf(conversation, known.call.id)) return tellAfterConsent(conversation, known, undefined);
  const isAsked = outsideRequestOf(conversation, known) ?? requestFor(conversation, known.call.id, "question");
  if (childOf(conversation, known.call.id) || isAsked || known.turn.scripts?.[known.call.id])
    return run(conversation, known);
  const first = await runWithApproval(conversation, known, admitCall);
  const { outcome } = first.outcome.takes ? await takeClaimOrWait(conversation, known, first) : first;
  return outcome.status === "running" ? run(conversation, known, outcome) : outcome;
}

/** A call that loses the claim is admitted again, which tells it whether the winner has had the effect. */
async function takeClaimOrWait(conversation: Conversation, known: KnownCall, first: CallEnd): Promise<CallEnd> {
  if (await takeOutsideClaim(conversation, known, first.outcome)) return first;
  return (await waitForClaim(known.tool, async () => {
    const again = await runWithApproval(conversation, known, admitCall);
    return (await takeOutsideClaim(conversation, known, again.outcome)) ? again : { type: "wait" };
  })) as CallEnd;
}

function placeOf({ turn, reply, index }: PlacedCall): KnownCall["place"] {
  return {
    at: { seq: reply.seq, hash: reply.hash },
    seed: hashOf(workflowInfo().firstExecutionRunId, turn.id, reply.step, index),
    room: resultLimitOf(reply),
  };
}

async function runWithApproval(conversation: Conversation, known: KnownCall, stage: Stage): Promise<CallEnd> {
  let asked = requestFor(conversation, known.call.id, "approval");
  if (!asked) {
    if (known.tool.effect !== "read" && roomInLedger(conversation) <= 0)
      return { type: "outcome", outcome: LEDGER_FULL };
    const result = await stage(conversation, known);
    if (result.type === "outcome") return result;
    asked = openRequest(conversation, known, { kind: "approval", ...result });
  }

  const { request, mends, note } = asked;
  const decision = await awaitDecision(conversation, known.turn, request);
  if (decision.verdict !== "approved") return { type: "outcome", outcome: notApproved(decision) };

  const approval = { input: decision.input ?? request.input };
  // An approved call is never sent back for approval.
  const ended = (await stage(conversation, known, approval)) as CallEnd;
  const { outcome } = ended;
  const input = outcome.input ?? approval.input;
  if (decision.input !== undefined) return { ...ended, outcome: { ...outcome, input } };
  return mends ? { ...ended, outcome: { ...(note ? withNote(outcome, note) : outcome), mends, input } } : ended;
}

function notApproved({ verdict, by, reason }: Decision): Outcome {
  if (verdict === "cancelled") return failure("cancelled", "Not run: the turn was cancelled before an approval.");
  if (verdict === "expired") return failure("not_approved", "Not run: nobody approved it in time.");
  return failure("not_approved", `Not run: ${by} denied it${reason ? `: ${reason}` : "."}`);
}

/** However the call ends, and in whichever run, the model must hear that it was not made as proposed. */
function noteEditedArguments(conversation: ConversationView, call: Call, outcome: Outcome): Outcome {
  const asked = requestFor(conversation, call.id, "approval");
  const decision = asked && decisionOn(conversation, asked.request.id);
  if (decision?.input === undefined) return outcome;
  const input = clip(JSON.stringify(outcome.input ?? decision.input), 1000);
  return withNote(outcome, `${decision.by} approved it with other arguments: ${input}`);
}

function unknownTool(call: Call, tools: readonly ToolSpec[]): Outcome {
  const names = tools.map(({ name }) => name).filter((name) => name !== READ_RESULT && name !== READ_RESOURCE);
  const list = names.length > 0 ? `The tools are: ${clip(names.join(", "), 2000)}.` : "There are no tools.";
  return failure("unknown_tool", `There is no tool named ${JSON.stringify(call.tool)}. ${list}`);
}
