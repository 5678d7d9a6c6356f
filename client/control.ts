import { Deadline } from "../core/base/abort.ts";
import { ConversationError } from "../core/base/errors.ts";
import { seqOfCallId } from "../core/base/names.ts";
import type { MessageRef, Queries, QueuedMessage, Signals, Status } from "../core/wire/conversation.ts";
import type { Wakeup } from "../core/wire/wakeup.ts";
import { noConversation } from "./connection/failures.ts";
import { checkInput, idInput, notACallId } from "./connection/input.ts";
import { type Address, withLink } from "./connection/link.ts";
import { request, withTimeout } from "./connection/rpc.ts";
import { exists, unlessNotFound } from "./connection/runs.ts";
import { type StartArgs, signalWithStart } from "./start.ts";

/**
 * How long `end` waits before it checks for a worker. A query sent at once would outlast a quick end, and a deletion
 * could overtake it. Nobody answers such a query, and it holds up the others in its partition of the task queue.
 */
const END_CHECK_MS = 1000;

type Waiting = Pick<Status, "requests" | "actorId" | "actor">;

export function statusOf(address: Address): Promise<Status> {
  return query(address, "status");
}

export function queuedIn(address: Address): Promise<QueuedMessage[]> {
  return orIfNotBegun(query(address, "queued"), []);
}

export function wakeupsIn(address: Address): Promise<Wakeup[]> {
  return orIfNotBegun(query(address, "wakeups"), []);
}

export async function cancelWakeup(address: Address, id: string): Promise<void> {
  await signalIfOpen(address, "cancelWakeup", { id: checkInput(idInput, id, "id") });
}

export function waitingIn(address: Address): Promise<Waiting> {
  return orIfNotBegun<Waiting>(statusOf(address), { requests: [] });
}

/** With `start`, it starts the conversation if need be, since the message may be the first and still on its way. */
export async function cancelMessage(address: Address, ref: MessageRef, start: StartArgs | undefined): Promise<void> {
  const input = { ...ref, remember: true } as const;
  if (!start) return void (await signalIfOpen(address, "cancel", input));
  await withTimeout(address.session, (signal) => signalWithStart(address, { start, name: "cancel", input, signal }));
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
    const lifetime = new Deadline(session.closing);
    // The remaining turns may take long, so only this query, which shows that a worker is there, has a timeout.
    const check = setTimeout(() => statusOf(address).catch((error: unknown) => lifetime.abort(error)), END_CHECK_MS);
    await lifetime
      .run(async (signal) => {
        while (!watcher.closed) await watcher.wait(watcher.milestones, watcher.milestones.count, signal);
      })
      .finally(() => clearTimeout(check));
  });
}

function query<Name extends "status" | "queued" | "wakeups">(
  address: Address,
  name: Name,
): Promise<ReturnType<Queries[Name]>> {
  return withLink(address, (link) => withTimeout(address.session, (signal) => link.query(name, {}, { signal })));
}

async function signalIfOpen<Name extends keyof Signals>(
  address: Address,
  name: Name,
  input: Signals[Name],
): Promise<boolean> {
  const { session, workflowId } = address;
  const handle = session.temporal.workflow.getHandle(workflowId);
  if (await unlessNotFound(request(session, () => handle.signal(name, input).then(() => true)))) return true;
  if (await exists(address)) return false;
  throw noConversation(workflowId);
}

function orIfNotBegun<T>(read: Promise<T>, empty: NoInfer<T>): Promise<T> {
  return read.catch((error: unknown) => {
    if (error instanceof ConversationError && error.code === "not_found") return empty;
    throw error;
  });
}
