import { workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../core/hash.ts";
import type { Call, EntryOf } from "../core/journal.ts";
import { READ_RESULT } from "../core/names.ts";
import { failure, type Outcome, withNote } from "../core/outcome.ts";
import type { ToolSpec } from "../core/spec.ts";
import { clip } from "../core/text.ts";
import type { CallTask } from "../core/work.ts";
import { attemptCall } from "./attempts.ts";
import { runInBackground } from "./background.ts";
import { childOf } from "./children.ts";
import type { Approval } from "./job.ts";
import { awaitOutsideResult } from "./outside.ts";
import { awaitDecision, openRequest, requestFor } from "./requests.ts";
import { type Conversation, specOf, type Turn } from "./state.ts";
import { decisionOn, resultRoom } from "./step.ts";
import { runSubAgent } from "./sub-agent.ts";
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
  const admitted = await runWithApproval(conversation, known, "admit");
  return admitted.status === "running" ? run(conversation, known, admitted) : admitted;
}

async function runHere(conversation: Conversation, known: KnownCall): Promise<Outcome> {
  const held = requestFor(conversation, known.call.id, "unknown");
  const outcome = held ? undefined : await runWithApproval(conversation, known);
  return outcome && outcome.status !== "unknown" ? outcome : settleUnknown(conversation, known, outcome);
}

function placeOf({ turn, reply, index }: PlacedCall): KnownCall["place"] {
  return {
    at: { seq: reply.seq, hash: reply.hash },
    seed: hashOf(workflowInfo().firstExecutionRunId, turn.id, reply.step, index),
    room: resultRoom(reply),
  };
}

async function runWithApproval(conversation: Conversation, known: KnownCall, mode?: "admit"): Promise<Outcome> {
  let asked = requestFor(conversation, known.call.id, "approval");
  if (!asked) {
    const result = await attemptCall(conversation, known, { mode });
    if (result.type === "outcome") return result.outcome;
    asked = openRequest(conversation, known, { kind: "approval", ...result });
  }

  const { request, mends } = asked;
  const { verdict, by, reason, input: edited } = await awaitDecision(conversation, known.turn, request);
  if (verdict === "cancelled") return failure("cancelled", "Not run: the turn was cancelled before an approval.");
  if (verdict === "expired") return failure("not_approved", "Not run: nobody approved it in time.");
  if (verdict !== "approved") return failure("not_approved", `Not run: ${by} denied it${reason ? `: ${reason}` : "."}`);

  const approval: Approval = { input: edited ?? request.input };
  const result = await attemptCall(conversation, known, { approval, mode });
  // An approved call is never sent back for approval.
  const { outcome } = result as Extract<typeof result, { type: "outcome" }>;
  const input = outcome.input ?? approval.input;
  if (edited !== undefined) return { ...outcome, input };
  return mends ? { ...outcome, mends, input } : outcome;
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
