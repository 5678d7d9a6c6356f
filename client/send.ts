import { WithStartWorkflowOperation, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { Deadline, isTimeout, resultBy, timedOut, untilAborted } from "../core/base/abort.ts";
import { ConversationError, UnavailableError } from "../core/base/errors.ts";
import { splitWorkflowId } from "../core/base/names.ts";
import { contentHashOf, type Message, type MessageRef, WORKFLOW_TYPE } from "../core/wire/conversation.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { refusalIn } from "./connection/failures.ts";
import type { Link } from "./connection/link.ts";
import { retrying, rpc, warnIfNoWorker, withTimeout } from "./connection/rpc.ts";
import { describe, unlessNotFound } from "./connection/runs.ts";
import { checkSender } from "./owner.ts";
import { noMoreMessages, notAccepted } from "./read/answer.ts";
import { type StartArgs, signalWithStart, startFor, startOptions } from "./start.ts";

/** The share of the client's timeout, 2 s by default, for which a send waits for a worker to accept or refuse it. */
const UPDATE_WAIT_SHARE = 2 / 15;
/**
 * No worker checks a signal before it is stored. Temporal terminates a run at 50 MB and takes 10,000 signals in one,
 * and a worker must read all that waits in one task. These limits are below Temporal's, and above the default rollover.
 */
const SIGNAL_LIMITS = { events: 3000, bytes: 10 * 1024 * 1024 };
const WARNING_MS = 1000;

export interface Sending {
  start: StartArgs;
  message: Message;
  /** The caller chose the message's id, so the conversation may have it already. */
  mayBeResent: boolean;
}

type Attempt = Sending & { signal: AbortSignal };

/** Resolves once the message is in the conversation's history, which it starts if need be. */
export async function sendMessage(link: Link, sending: Sending): Promise<MessageRef> {
  const { message } = sending;
  const { id: messageId } = message;
  const start = startFor(link, sending.start, message);
  try {
    const wasSignalled = await withTimeout(link.session, (signal) => deliver(link, { ...sending, start, signal }));
    // This is awaited, since a script may close its client as soon as it has sent.
    if (wasSignalled) await resultBy(Date.now() + WARNING_MS, () => warnIfNoWorker(link.session));
    return refTo(message);
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw refusalIn(error, messageId) ?? error;
    const again = start.single
      ? `Running it again with id ${JSON.stringify(splitWorkflowId(link.workflowId).id)}`
      : `Sending it again with messageId ${JSON.stringify(messageId)}`;
    const advice = `The message may still arrive. ${again} is safe.`;
    throw new ConversationError("unconfirmed", `${error.message} ${advice}`, { messageId, cause: error });
  }
}

/**
 * An update brings the worker's verdict and leaves no trace of a refusal, but is not durable until a worker takes it.
 * So if none does promptly, the message goes as a signal too. The conversation takes whichever comes first.
 * Returns whether it was signalled.
 */
async function deliver(link: Link, attempt: Attempt): Promise<boolean> {
  const { start, message, signal } = attempt;
  let isOpen = await tryUpdate(link, attempt);
  if (isOpen === false && !attempt.mayBeResent) throw noMoreMessages(link, message.id);
  if (isOpen === undefined && (await maySignal(link, attempt))) {
    isOpen = await signalWithStart(link, { start, name: "send", input: message, signal });
    if (isOpen) return true;
  }
  isOpen ??= await retrying(signal, () => updateWithStart(link, attempt, signal));
  if (!isOpen) await checkResent(link, attempt);
  return false;
}

/** Whether the conversation is open and took the message. Undefined if no worker answered the update in time. */
async function tryUpdate(link: Link, attempt: Attempt): Promise<boolean | undefined> {
  const { session, workflowId } = link;
  if (session.overdue.has(workflowId)) return undefined;
  let last: Promise<boolean> | undefined;
  const update = (): Promise<boolean> => {
    const isRetry = last !== undefined;
    // The update goes on after we stop waiting, since its answer shows that a worker is back.
    last = updateWithStart(link, attempt, undefined);
    // An earlier try may have been taken before the conversation closed.
    attempt.mayBeResent ||= isRetry;
    return last;
  };
  const isOpen = await withinUpdateWait(link, attempt, (signal) =>
    retrying(signal, () => untilAborted(signal, update())),
  );
  if (isOpen !== undefined) return isOpen;
  session.overdue.add(workflowId);
  const forget = (): boolean => session.overdue.delete(workflowId);
  Promise.resolve(last).then(forget, forget);
  return undefined;
}

/** False if the conversation has closed. */
async function updateWithStart(
  link: Link,
  { start, message }: Sending,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const { session } = link;
  const startWorkflowOperation = new WithStartWorkflowOperation(WORKFLOW_TYPE, startOptions(link, start));
  try {
    await rpc(session, signal, () =>
      session.temporal.workflow.executeUpdateWithStart("send", { args: [message], startWorkflowOperation }),
    );
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw isNotFound(error) ? timedOut("The run closed before it took the message.") : error;
  }
}

async function maySignal(link: Link, { message, signal }: Attempt): Promise<boolean> {
  const { historyLength = 0, historySize = 0, raw } = (await unlessNotFound(describe(link, signal))) ?? {};
  await checkSender(link, raw?.workflowExecutionInfo ?? undefined, message.actor);
  return historyLength < SIGNAL_LIMITS.events && historySize < SIGNAL_LIMITS.bytes;
}

/** A closed conversation still knows its messages. If no worker says promptly whether it has this one, `answer` will. */
async function checkResent(link: Link, attempt: Attempt): Promise<void> {
  const { message } = attempt;
  const status = await withinUpdateWait(link, attempt, (signal) => link.query("turn", refTo(message), { signal }));
  if (status?.state !== "unknown") return;
  throw status.refusal ? notAccepted(link, message.id, status) : noMoreMessages(link, message.id);
}

async function withinUpdateWait<T>(
  { session }: Link,
  { signal }: Attempt,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  try {
    return await new Deadline(signal).in(session.timeoutMs * UPDATE_WAIT_SHARE, () => timedOut("No answer.")).run(work);
  } catch (error) {
    if (isTimeout(error)) return undefined;
    throw error;
  }
}

function refTo(message: Message): MessageRef {
  const { id: actorId, tenant } = message.actor;
  return { messageId: message.id, actorId, tenant, own: true, content: contentHashOf(message) };
}
