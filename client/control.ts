import type { WorkflowExecutionDescription } from "@temporalio/client";
import { Deadline } from "../core/base/abort.ts";
import { ConversationError } from "../core/base/errors.ts";
import { seqOfCallId } from "../core/base/names.ts";
import type { MessageRef, QueuedMessage, Signals, Status } from "../core/wire/conversation.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { noConversation } from "./connection/failures.ts";
import { notACallId } from "./connection/input.ts";
import { type Address, type Link, withLink } from "./connection/link.ts";
import { inTime, patiently, request, rpc } from "./connection/rpc.ts";
import { type Opening, signalWithStart } from "./start.ts";

export function statusOf(address: Address): Promise<Status> {
  return withLink(address, (link) => inTime(address.session, (signal) => link.query("status", {}, { signal })));
}

export function queuedIn(address: Address): Promise<QueuedMessage[]> {
  const read = (link: Link) => inTime(address.session, (signal) => link.query("queued", {}, { signal }));
  return withLink(address, read).catch((error: unknown) => {
    if (error instanceof ConversationError && error.code === "not_found") return [];
    throw error;
  });
}

/** With `opening`, it starts the conversation if need be, since the message may be the first and still on its way. */
export async function cancelMessage(address: Address, ref: MessageRef, opening: Opening | undefined): Promise<void> {
  const input = { ...ref, remember: true } as const;
  if (!opening) await signalIfOpen(address, "cancel", input);
  else await inTime(address.session, (signal) => signalWithStart(address, { opening, name: "cancel", input, signal }));
}

/** The turn is named first, so that a cancel which arrives late cannot hit the next one. */
export async function cancelRunningTurn(address: Address): Promise<void> {
  const { turn } = await statusOf(address);
  if (turn !== undefined) await signalIfOpen(address, "cancel", { messageId: turn });
}

export async function cancelCall(address: Address, callId: string): Promise<void> {
  if (seqOfCallId(callId) === undefined) throw notACallId(callId);
  await signalIfOpen(address, "cancelCall", { callId });
}

export async function endConversation(address: Address): Promise<void> {
  if (!(await signalIfOpen(address, "end", {}))) return;
  await withLink(address, async ({ watcher, session }) => {
    const life = new Deadline(session.closing);
    // The turns that are left may take long, so the only wait with a limit is the one for a sign of a worker.
    statusOf(address).catch((error: unknown) => life.abort(error));
    await life.run(async (signal) => {
      while (!watcher.closed) await watcher.wait(watcher.milestones, watcher.milestones.count, signal);
    });
  });
}

/** Whether Temporal has the conversation, open or closed. */
export async function exists({ session, workflowId }: Address): Promise<boolean> {
  const handle = session.temporal.workflow.getHandle(workflowId);
  return unlessNotFound(request(session, () => handle.describe()));
}

export function newestRun(
  { session, workflowId }: Address,
  signal: AbortSignal,
): Promise<WorkflowExecutionDescription> {
  const describe = () => session.temporal.workflow.getHandle(workflowId).describe();
  return patiently(signal, () => rpc(session, signal, describe)).catch((error: unknown) => {
    throw isNotFound(error) ? noConversation(workflowId) : error;
  });
}

export function isOpen({ status }: WorkflowExecutionDescription): boolean {
  return status.name === "RUNNING" || status.name === "CONTINUED_AS_NEW";
}

export function hasEnded({ workflowId }: Address, fix: string, messageId?: string): ConversationError {
  return new ConversationError("ended", `${workflowId} has ended. ${fix}`, { messageId });
}

async function signalIfOpen<Name extends keyof Signals>(
  address: Address,
  name: Name,
  input: Signals[Name],
): Promise<boolean> {
  const { session, workflowId } = address;
  const handle = session.temporal.workflow.getHandle(workflowId);
  if (await unlessNotFound(request(session, () => handle.signal(name, input)))) return true;
  if (await exists(address)) return false;
  throw noConversation(workflowId);
}

async function unlessNotFound(work: Promise<unknown>): Promise<boolean> {
  try {
    await work;
    return true;
  } catch (error) {
    if (isNotFound(error)) return false;
    throw error;
  }
}
