// A2A's methods on one task.
import type { Task as A2aTask, GetTaskRequest, SendMessageRequest, StreamResponse } from "@a2a-js/sdk";
import { TaskState } from "@a2a-js/sdk";
import { TaskNotCancelableError, UnsupportedOperationError } from "@a2a-js/sdk/errors";
import { mayGrant } from "../tasks/prompts.ts";
import type { Task } from "../tasks/task.ts";
import { type AgentContext, glanceAt, readTask, stopTask, taskAt, waitFor } from "../tasks/tasks.ts";
import { receive } from "./receive.ts";
import { answerUpdate, askedIn, stateOf, statusOf, taskOf } from "./shapes.ts";

export async function sendMessage(context: AgentContext, params: SendMessageRequest): Promise<A2aTask> {
  const { returnImmediately, historyLength } = params.configuration ?? {};
  if (!returnImmediately) context.limiter.checkStream(context.caller);
  const task = await receive(context, params);
  if (returnImmediately) await glanceAt(context, task);
  else
    await waitFor(context, async (signal) => {
      for await (const state of task.follow(signal)) if (askedIn(state)) return;
    });
  return taskOf(context, task, historyLength);
}

export async function* streamMessage(
  context: AgentContext,
  params: SendMessageRequest,
  signal: AbortSignal,
): AsyncGenerator<StreamResponse, void> {
  context.limiter.checkStream(context.caller);
  const task = await receive(context, params);
  await glanceAt(context, task);
  yield* updatesOf(context, task, { signal, historyLength: params.configuration?.historyLength });
}

export async function* subscribe(
  context: AgentContext,
  id: string,
  signal: AbortSignal,
): AsyncGenerator<StreamResponse, void> {
  const task = await taskAt(context, id);
  await waitFor(context, (own) => task.readWhenAble(own));
  if (task.state.end) throw new UnsupportedOperationError("The task has ended. Get it to read its answer.");
  yield* updatesOf(context, task, { signal, waitsForOthers: true });
}

export async function getTask(context: AgentContext, { id, historyLength }: GetTaskRequest): Promise<A2aTask> {
  return taskOf(context, await readTask(context, id), historyLength);
}

export async function cancelTask(context: AgentContext, id: string): Promise<A2aTask> {
  const task = await readTask(context, id);
  await stopTask(context, task);
  if (stateOf(task.state) !== TaskState.TASK_STATE_CANCELED)
    throw new TaskNotCancelableError("The task has already ended.");
  return taskOf(context, task);
}

/** The task, and then each change until it ends or needs input. A sign-in happens elsewhere, so it ends no stream. */
async function* updatesOf(
  context: AgentContext,
  task: Task,
  { signal, historyLength, waitsForOthers }: { signal: AbortSignal; historyLength?: number; waitsForOthers?: true },
): AsyncGenerator<StreamResponse, void> {
  const { state } = task;
  const ids = { taskId: task.id, contextId: task.conversation, metadata: undefined };
  const first = taskOf(context, task, historyLength);
  yield { payload: { $case: "task", value: first } };
  if (state.end) return;
  let shown = { text: state.text, status: first.status?.message?.messageId };
  for await (const _ of task.follow(signal)) {
    const [update, status, asked] = [answerUpdate(task, shown.text), statusOf(context, task), askedIn(state)];
    const stops = asked && status.state === TaskState.TASK_STATE_INPUT_REQUIRED && (!waitsForOthers || mayGrant(asked));
    if (update) yield { payload: { $case: "artifactUpdate", value: { ...ids, ...update } } };
    if (stops || state.end || status.message?.messageId !== shown.status)
      yield { payload: { $case: "statusUpdate", value: { ...ids, status } } };
    if (stops) return;
    shown = { text: state.text, status: status.message?.messageId };
  }
}
