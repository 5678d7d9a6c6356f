import { WorkflowExecutionAlreadyStartedError, type WorkflowStartOptions } from "@temporalio/client";
import {
  FORMAT_VERSION,
  type Message,
  type Signals,
  type Start,
  TITLE_MEMO_KEY,
  WORKFLOW_TYPE,
} from "../core/wire/conversation.ts";
import { fairnessKeyOf, PRIORITY_KEYS } from "../core/wire/quota.ts";
import type { Address } from "./connection/link.ts";
import { retryingRpc } from "./connection/rpc.ts";

/** What a conversation is started with, by whichever request reaches Temporal first. */
export type StartArgs = Omit<Start, "version"> & { title?: string | undefined } & Pick<
    WorkflowStartOptions,
    "priority"
  >;

/** A workflow keeps its priority for life, and a conversation's later messages may be live. */
export function startFor(
  { session }: Address,
  start: StartArgs,
  first: Pick<Message, "actor" | "priority">,
): StartArgs {
  const priorityKey = PRIORITY_KEYS[(start.single && first.priority) || "live"];
  return { ...start, priority: { priorityKey, fairnessKey: fairnessKeyOf(first.actor, session.stores.names) } };
}

export function startOptions(
  { session, workflowId }: Address,
  { title, priority, ...args }: StartArgs,
): WorkflowStartOptions & { workflowIdConflictPolicy: "USE_EXISTING" } {
  return {
    workflowId,
    taskQueue: session.settings.taskQueue,
    priority,
    args: [{ version: FORMAT_VERSION, ...args } satisfies Start],
    ...(title !== undefined && { memo: { [TITLE_MEMO_KEY]: title } }),
    workflowIdConflictPolicy: "USE_EXISTING",
    // A conversation that has ended must not start afresh unnoticed.
    workflowIdReusePolicy: "REJECT_DUPLICATE",
  };
}

/** Puts a signal into the conversation's history, which needs no worker. False if the conversation has closed. */
export async function signalWithStart<Name extends keyof Signals>(
  address: Address,
  { start, name, input, signal }: { start: StartArgs; name: Name; input: Signals[Name]; signal: AbortSignal },
): Promise<boolean> {
  const { session } = address;
  const options = { ...startOptions(address, start), signal: name, signalArgs: [input] };
  const send = (): Promise<unknown> => session.temporal.workflow.signalWithStart(WORKFLOW_TYPE, options);
  try {
    await retryingRpc(session, signal, send);
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}
