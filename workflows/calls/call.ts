import { workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { READ_RESULT } from "../../core/base/names.ts";
import { clip } from "../../core/base/text.ts";
import type { Call, EntryOf } from "../../core/journal/entries.ts";
import { failure, type Outcome, withNote } from "../../core/journal/outcome.ts";
import type { Decision } from "../../core/journal/request.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import type { CallTask } from "../../core/wire/activities.ts";
import { runInBackground } from "../children/background.ts";
import { childOf } from "../children/children.ts";
import { runSubAgent } from "../children/sub-agent.ts";
import { awaitDecision, openRequest, requestFor } from "../requests/requests.ts";
import { type Conversation, specOf, type Turn } from "../state.ts";
import { decisionOn, resultRoom } from "../step/open-step.ts";
import { attemptCall, type Ended, waitForClaim } from "./attempts.ts";
import type { Approval } from "./job.ts";
import { awaitOutsideResult, takeOutsideClaim } from "./outside.ts";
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
  place: Pick<CallTask, "at" | "seed" | "room" | "hook">;
}

/** Takes one call to its outcome. After a rollover it goes on from the requests that the journal has for it. */
export async function runCall(conversation: Conversation, placed: PlacedCall): Promise<Outcome> {
  const { tools, limits } = specOf(conversation);
  const { turn, call, index } = placed;
  const tool = tools.find(({ name }) => name === call.tool);
  if (!tool) return unknownTool(call, tools);
  if (call.problem) return failure("invalid_arguments", call.problem);
  if (turn.calls + index >= limits.calls) {
    return failure("refused", `Not run: this turn has used its ${limits.calls} calls. Answer with what you have.`);
  }

  const known = { turn, call, tool, place: placeOf(placed) };
  const running = tool.runs ? runElsewhere(conversation, known, RUNNERS[tool.runs.in]) : runHere(conversation, known);
  return withEdit(conversation, call, await running);
}

const RUNNERS = { background: runInBackground, agent: runSubAgent, outside: awaitOutsideResult };

/** One activity takes the call through its gates, and then the workflow hands it on. */
async function runElsewhere(conversation: Conversation, known: KnownCall, run: typeof runSubAgent): Promise<Outcome> {
  const { id } = known.call;
  if (childOf(conversation, id) || requestFor(conversation, id, "result")) return run(conversation, known);
  const first = await runWithApproval(conversation, known, "admit");
  const { outcome } = first.outcome.takes ? await takeClaimOrWait(conversation, known, first) : first;
  return outcome.status === "running" ? run(conversation, known, outcome) : outcome;
}

/** A call that loses the claim passes its gates again, which say what the winner's outcome means for it. */
async function takeClaimOrWait(conversation: Conversation, known: KnownCall, first: Ended): Promise<Ended> {
  if (await takeOutsideClaim(conversation, known, first.outcome)) return first;
  return (await waitForClaim(known.tool, async () => {
    const again = await runWithApproval(conversation, known, "admit");
    return (await takeOutsideClaim(conversation, known, again.outcome)) ? again : { type: "wait" };
  })) as Ended;
}

async function runHere(conversation: Conversation, known: KnownCall): Promise<Outcome> {
  const held = requestFor(conversation, known.call.id, "unknown");
  const ended = held ? undefined : await runWithApproval(conversation, known);
  return ended && ended.outcome.status !== "unknown" ? ended.outcome : settleUnknown(conversation, known, ended);
}

function placeOf({ turn, reply, index }: PlacedCall): KnownCall["place"] {
  return {
    at: { seq: reply.seq, hash: reply.hash },
    seed: hashOf(workflowInfo().firstExecutionRunId, turn.id, reply.step, index),
    room: resultRoom(reply),
  };
}

async function runWithApproval(conversation: Conversation, known: KnownCall, mode?: "admit"): Promise<Ended> {
  let asked = requestFor(conversation, known.call.id, "approval");
  if (!asked) {
    const result = await attemptCall(conversation, known, { mode });
    if (result.type === "outcome") return result;
    asked = openRequest(conversation, known, { kind: "approval", ...result });
  }

  const { request, mends, note } = asked;
  const decision = await awaitDecision(conversation, known.turn, request);
  if (decision.verdict !== "approved") return { type: "outcome", outcome: notApproved(decision) };

  const approval: Approval = { input: decision.input ?? request.input };
  // An approved call is never sent back for approval.
  const ended = (await attemptCall(conversation, known, { approval, mode })) as Ended;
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
function withEdit(conversation: Conversation, call: Call, outcome: Outcome): Outcome {
  const asked = requestFor(conversation, call.id, "approval");
  const decision = asked && decisionOn(conversation, asked.request.id);
  if (decision?.input === undefined) return outcome;
  const input = clip(JSON.stringify(outcome.input ?? decision.input), 1000);
  return withNote(outcome, `${decision.by} approved it with other arguments: ${input}`);
}

function unknownTool(call: Call, tools: readonly ToolSpec[]): Outcome {
  const names = tools.map(({ name }) => name).filter((name) => name !== READ_RESULT);
  const list = names.length > 0 ? `The tools are: ${clip(names.join(", "), 2000)}.` : "There are no tools.";
  return failure("unknown_tool", `There is no tool named ${JSON.stringify(call.tool)}. ${list}`);
}
