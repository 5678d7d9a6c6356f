import { CancellationScope, condition } from "@temporalio/workflow";
import { callsOf, type EntryOf } from "../core/journal.ts";
import { runCall } from "./call.ts";
import { rollOver, rolloverDue } from "./rollover.ts";
import type { Conversation, Turn } from "./state.ts";
import { openCalls, openRequests, openStep } from "./step.ts";

/** Gives every call of the open reply its outcome, even in a cancelled turn. While all wait, the run may roll over. */
export async function runCalls(conversation: Conversation, turn: Turn): Promise<void> {
  const reply = openStep(conversation)?.reply as EntryOf<"reply">;
  const open = openCalls(conversation);
  const running = Promise.all(
    callsOf(reply).map(async (call, index) => {
      if (!open.includes(call.id)) return;
      const outcome = await runCall(conversation, { turn, reply, call, index });
      conversation.journal.append(turn.id, { type: "outcome", callId: call.id, tool: call.tool, ...outcome });
    }),
  );

  let finished = false;
  const finish = (): void => {
    finished = true;
  };
  running.then(finish, finish);
  const onlyWaits = (): boolean => {
    const waiting = openRequests(conversation).length;
    return waiting > 0 && waiting === openCalls(conversation).length;
  };
  await CancellationScope.nonCancellable(() => condition(() => finished || (rolloverDue(conversation) && onlyWaits())));
  if (!finished) await rollOver(conversation);
  await running;
}
