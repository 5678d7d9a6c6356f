import { CancellationScope, condition, patched } from "@temporalio/workflow";
import { canonicalJson } from "../../core/base/json.ts";
import { type Call, callsOf } from "../../core/journal/entries.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { childOf } from "../children/children.ts";
import { rolloverDueInStep } from "../rollover/gate.ts";
import { rollOver } from "../rollover/rollover.ts";
import { closeScripts } from "../script/cut.ts";
import { type Conversation, type ConversationView, specOf, type Turn } from "../state.ts";
import { loadCalledTools, loadSearchedTools } from "../step/found-tools.ts";
import { openCalls, openReplyOf, stepEntries } from "../step/open-step.ts";
import { runCall } from "./call.ts";
import { CLAIMS_PATCH, endStepEffects } from "./effects.ts";
import { recordOutcome } from "./outcome.ts";

/** Gives every call of the open reply its outcome, even in a cancelled turn. While all wait, the run may roll over. */
export async function runCalls(conversation: Conversation, turn: Turn): Promise<void> {
  const { search } = specOf(conversation);
  if (search) await loadCalledTools(conversation, turn);
  const reply = openReplyOf(conversation);
  const open = openCalls(conversation);
  const running = Promise.all(
    callsOf(reply).map(async (call, index) => {
      if (!open.includes(call.id)) return;
      if (followsEqualCall(conversation, call)) await awaitEqualCalls(conversation, call);
      const placed = { turn, reply, call, index };
      recordOutcome(conversation, placed, await runCall(conversation, placed));
    }),
  );

  let finished = false;
  const finish = (): void => {
    finished = true;
  };
  running.then(finish, finish);
  await CancellationScope.nonCancellable(() => condition(() => finished || rolloverDueInStep(conversation)));
  if (!finished) await rollOver(conversation);
  await running;
  endStepEffects(turn);
  closeScripts(conversation, turn);
  if (search) await loadSearchedTools(conversation, turn);
}

function followsEqualCall(conversation: ConversationView, call: Call): boolean {
  const calls = callsOf(openReplyOf(conversation));
  const open = openCalls(conversation);
  const earlier = calls.slice(0, calls.indexOf(call)).filter(({ id }) => open.includes(id));
  // A call that an earlier run took as far as a request or a child goes on from there.
  const hasBegun = (): boolean =>
    childOf(conversation, call.id) !== undefined ||
    stepEntries(conversation, "request").some(({ request }) => request.callId === call.id);
  return earlier.some((other) => isDuplicate(specOf(conversation).tools, other, call)) && !hasBegun();
}

async function awaitEqualCalls(conversation: Conversation, call: Call): Promise<void> {
  conversation.duplicates.add(call.id);
  await CancellationScope.nonCancellable(() => condition(() => !followsEqualCall(conversation, call)));
  conversation.duplicates.delete(call.id);
}

/** Whether `later` is plainly the same `once` effect. It then goes second, and needs no approval if the first ran. */
function isDuplicate(tools: readonly ToolSpec[], earlier: Call, later: Call): boolean {
  const tool = earlier.tool === later.tool ? tools.find(({ name }) => name === later.tool) : undefined;
  if (tool?.effect !== "once" || tool.policy.repeatable || tool.runs?.in === "agent") return false;
  return canonicalJson(earlier.input) === canonicalJson(later.input) && patched(CLAIMS_PATCH);
}
