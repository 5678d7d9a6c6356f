import { WithStartWorkflowOperation, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { timedOut } from "../core/abort.ts";
import { ConversationError, UnavailableError } from "../core/errors.ts";
import { splitWorkflowId } from "../core/names.ts";
import { FORMAT_VERSION, type Message, type Start, TITLE_MEMO_KEY, WORKFLOW_TYPE } from "../core/wire.ts";
import { hasEnded } from "./control.ts";
import { isNotFound, refusalIn } from "./failures.ts";
import type { Link } from "./link.ts";
import { inTime, patiently, rpc } from "./rpc.ts";

export type Opening = Omit<Start, "version"> & { title?: string | undefined };

/** Resolves once the message is in the conversation's history, which it starts if need be. */
export async function sendMessage(link: Link, opening: Opening, message: Message): Promise<void> {
  const { id: messageId } = message;
  try {
    await inTime(link.session, async (signal) => {
      const isOpen = await patiently(signal, () => updateWithStart(link, { opening, message, signal }));
      if (!isOpen) await checkResent(link, message, signal);
    });
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw refusalIn(error, messageId) ?? error;
    const again = opening.single
      ? `Running it again with id ${JSON.stringify(splitWorkflowId(link.workflowId).id)}`
      : `Sending it again with messageId ${JSON.stringify(messageId)}`;
    const advice = `The message may still arrive. ${again} is safe.`;
    throw new ConversationError("unconfirmed", `${error.message} ${advice}`, { messageId, cause: error });
  }
}

/** False if the conversation has closed. */
async function updateWithStart(
  { session, workflowId }: Link,
  { opening, message, signal }: { opening: Opening; message: Message; signal: AbortSignal },
): Promise<boolean> {
  const { title, ...start } = opening;
  const startWorkflowOperation = new WithStartWorkflowOperation(WORKFLOW_TYPE, {
    workflowId,
    taskQueue: session.settings.taskQueue,
    args: [{ version: FORMAT_VERSION, ...start } satisfies Start],
    ...(title !== undefined && { memo: { [TITLE_MEMO_KEY]: title } }),
    workflowIdConflictPolicy: "USE_EXISTING",
    // A conversation that has ended must not start afresh unnoticed.
    workflowIdReusePolicy: "REJECT_DUPLICATE",
  });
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

/** A closed conversation still knows its messages, so sending one again finds its turn. */
async function checkResent(link: Link, { id: messageId, actor }: Message, signal: AbortSignal): Promise<void> {
  const { state } = await link.query("turn", { messageId }, { signal });
  if (state === "unknown") throw hasEnded(link, "It takes no more messages: use a new conversation id.", messageId);
  const { actorId } = await link.query("status", {}, { signal });
  if (actorId === actor.id) return;
  const message = `${link.workflowId} belongs to another actor. Send as that actor, or use a new conversation id.`;
  throw new ConversationError("wrong_actor", message, { messageId });
}
