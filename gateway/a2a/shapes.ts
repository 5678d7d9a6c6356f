// A turn in A2A's shapes.
import { Task as A2aTask, Artifact, Message, Role, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { hashOf } from "../../core/base/hash.ts";
import type { RouteContext } from "../route.ts";
import type { GatewayRequest } from "../schemas.ts";
import { mayGrant, promptOf } from "../tasks/prompts.ts";
import type { Task } from "../tasks/task.ts";
import type { TurnState } from "../tasks/turn-state.ts";

const HOW_TO_REPLY: Partial<Record<GatewayRequest["kind"], string>> = {
  approval: ' Reply "approve" or "deny".',
  elicitation: '\nReply with the data part { "verdict": "resolved", "result": { ... } }, or with "deny".',
};

/** The request that the status shows, and so the one that a reply in words answers. */
export function askedIn({ requests }: TurnState): GatewayRequest | undefined {
  return requests.find(mayGrant) ?? requests.find(({ verdicts }) => verdicts.length > 0);
}

export function stateOf(state: TurnState): TaskState {
  const [asked, reason] = [askedIn(state), state.end?.error?.reason];
  if (reason === "cancelled") return TaskState.TASK_STATE_CANCELED;
  if (reason === "blocked") return TaskState.TASK_STATE_REJECTED;
  if (state.end) return reason ? TaskState.TASK_STATE_FAILED : TaskState.TASK_STATE_COMPLETED;
  if (asked) return asked.kind === "consent" ? TaskState.TASK_STATE_AUTH_REQUIRED : TaskState.TASK_STATE_INPUT_REQUIRED;
  return state.cursor === undefined ? TaskState.TASK_STATE_SUBMITTED : TaskState.TASK_STATE_WORKING;
}

export function taskOf(context: RouteContext, task: Task, historyLength = Infinity): A2aTask {
  const { messages, text } = task.state;
  return {
    ...A2aTask.fromJSON({ id: task.id, contextId: task.conversation }),
    status: statusOf(context, task),
    artifacts: text || task.output !== undefined ? [answerOf(task, text)] : [],
    history: messages
      .slice(Math.max(0, messages.length - historyLength))
      .map(({ id, role, text }) => messageOf(task, { id, role, parts: [{ text }] })),
  };
}

/**
 * The status to send, whose request then counts as shown unless the caller has gone. Its message's id follows from its
 * content, so the id changes only when the status does.
 */
export function statusOf({ shownRequests, request }: RouteContext, task: Task): TaskStatus {
  if (!request.signal.aborted) shownRequests.note(task, askedIn(task.state)?.id);
  const [state, parts] = [stateOf(task.state), statusParts(task.state)];
  const message = parts && messageOf(task, { id: hashOf(task.id, state, parts), role: "agent", parts });
  return { state, message, timestamp: task.state.changedAt };
}

/** What brings a client that has `shown` up to date. Text that was withdrawn, or that a later step follows, is replaced. */
export function answerUpdate(
  task: Task,
  shown: string,
): { artifact: Artifact; append: boolean; lastChunk: boolean } | undefined {
  const { text, end } = task.state;
  const isLast = end !== undefined && (text !== "" || task.output !== undefined);
  if (text === shown && !isLast) return undefined;
  const append = shown !== "" && text.startsWith(shown);
  return { artifact: answerOf(task, append ? text.slice(shown.length) : text), append, lastChunk: end !== undefined };
}

function answerOf({ output }: Task, text: string): Artifact {
  const data = output === undefined || output === null ? [] : [{ data: output, mediaType: "application/json" }];
  const parts = text || data.length === 0 ? [{ text }, ...data] : data;
  return Artifact.fromJSON({ artifactId: "answer", name: "answer", parts });
}

function statusParts(state: TurnState): object[] | undefined {
  const { end, requests, activity } = state;
  if (end) return end.error && [{ text: end.error.message }, { data: { error: end.error } }];
  const asked = askedIn(state);
  if (!asked) return [{ text: requests[0] ? promptOf(requests[0]) : activity }];
  const how = (mayGrant(asked) && HOW_TO_REPLY[asked.kind]) || "";
  return [{ text: promptOf(asked) + how }, { data: { requests } }];
}

function messageOf(task: Task, { id, role, parts }: { id: string; role: "user" | "agent"; parts: object[] }): Message {
  const from = role === "user" ? Role.ROLE_USER : Role.ROLE_AGENT;
  return Message.fromJSON({ messageId: id, taskId: task.id, contextId: task.conversation, role: from, parts });
}
