// A call to `ask` that is no task: it sends its message or joins an earlier one, and waits for the result.
import type { CallToolResult, InputRequiredResult } from "@modelcontextprotocol/server";
import { ConversationError } from "../../client/index.ts";
import { Deadline, untilAborted } from "../../core/base/abort.ts";
import { hashOf } from "../../core/base/hash.ts";
import { Refusal } from "../refusal.ts";
import type { Task } from "../tasks/task.ts";
import { type AgentContext, type TaskMessage, taskAt } from "../tasks/tasks.ts";
import { awaitResult, resultOf, sendAsk, type Waiting } from "./ask.ts";
import type { OpenCall } from "./calls.ts";
import { earlierIdOf, isMadeId, newIdFor, noteAnswered, noteUnanswered } from "./repeats.ts";

export const SESSION = "mcp-session-id";
/** Under the 60 s after which the official clients give up. */
const WORKING_MS = 45_000;
const LATE = new Refusal("unavailable", "No worker has answered, so the message was not sent. Try again.");

/** `resumes` is the task of a call whose stream broke. */
export async function askAndWait(
  args: unknown,
  waiting: Waiting,
  resumes: string | undefined,
): Promise<CallToolResult | InputRequiredResult> {
  const { context, call } = waiting;
  const caller = new Deadline(call.mcpReq.signal);
  const patience = new Deadline(caller.signal).in(WORKING_MS, () => LATE);
  const open: OpenCall = {
    key: callKeyOf(context, call.mcpReq.id),
    abandon: () => caller.abort(new Refusal("ended", "The call was cancelled. Its turn goes on.")),
  };
  let isRepeat = false;
  let sent: Pick<Task, "conversation" | "messageId"> | undefined;
  const idFor = async (message: Pick<TaskMessage, "text" | "conversation">): Promise<string> => {
    const earlier = await untilAborted(patience.signal, earlierIdOf(context, message, patience.signal));
    isRepeat = earlier !== undefined;
    open.messageId = earlier ?? newIdFor(message);
    sent = { conversation: message.conversation ?? open.messageId, messageId: open.messageId };
    return open.messageId;
  };
  context.mcpCalls.open.add(open);
  let task: Task | undefined;
  try {
    task = await (resumes ? taskAt(context, resumes) : sendAsk(context, args, { call, idFor }));
    sent = task;
    // A caller who chose the id can repeat the call safely, and so may wait for as long as it likes.
    if (!isMadeId(task.messageId)) patience.hold();
    const result = await awaitResult(task, { ...waiting, patience, isRepeat }).catch(async (error: unknown) => {
      if (patience.signal.reason !== LATE || !task) throw error;
      if (task.state.end) await task.readAnswer(caller.signal);
      return resultOf(task, { isRepeat });
    });
    caller.signal.throwIfAborted();
    // A model may repeat the call without the ids that `working` gave it. A result that asks for a form has none.
    if (!task.state.end && patience.signal.reason === LATE) noteUnanswered(context, task);
    else if ("structuredContent" in result) noteAnswered(context, task);
    return result;
  } catch (error) {
    const mayRun = error instanceof ConversationError ? error.code === "unconfirmed" : task !== undefined;
    if (sent && mayRun) noteUnanswered(context, sent);
    throw error;
  } finally {
    context.mcpCalls.open.delete(open);
    patience.clear();
    caller.clear();
  }
}

/** Before 2026, a client that times out says so in a POST of its own, which names the call by its JSON-RPC id. */
export function callKeyOf({ caller, request }: AgentContext, id: unknown): string | undefined {
  const session = request.headers.get(SESSION);
  return session ? hashOf(caller.prefix, session, id ?? null) : undefined;
}
