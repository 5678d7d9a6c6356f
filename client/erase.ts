import { randomUUID } from "node:crypto";
import { WorkflowExecutionAlreadyStartedError, WorkflowFailedError } from "@temporalio/client";
import { ActivityFailure, ApplicationFailure } from "@temporalio/common";
import { Deadline } from "../core/base/abort.ts";
import { type ActorName, nameOf } from "../core/base/actor.ts";
import { ConversationError, OutlastError } from "../core/base/errors.ts";
import { optionsObject } from "../core/checks/options.ts";
import { FORMAT_VERSION } from "../core/wire/conversation.ts";
import { ERASE_WORKFLOW_TYPE, type Erasure, type ErasureStart, type ErasureTarget } from "../core/wire/erasure.ts";
import { actorInput } from "./connection/actor.ts";
import { checkInput, signalInput } from "./connection/input.ts";
import type { Address } from "./connection/link.ts";
import { LONG_POLL_MS, request, retryingRpc, withNoWorkerWarning } from "./connection/rpc.ts";
import type { Session } from "./connection/session.ts";

export interface DeleteOptions {
  /** Stops the wait. The deletion goes on. */
  signal?: AbortSignal | undefined;
}

export interface EraseOptions extends DeleteOptions {
  /** With no `issuer`, it is refused if users of two issuers have that id. */
  actor: ActorName;
}

const deleteInput = optionsObject({ signal: signalInput });
const eraseInput = optionsObject({ actor: actorInput, signal: signalInput });

/** With `actor`, the conversation is deleted only if that actor owns it. */
export async function deleteConversation(
  { session, workflowId }: Address,
  actor: ActorName | undefined,
  options: DeleteOptions,
): Promise<Erasure> {
  const { signal } = checkInput(deleteInput, options, "delete");
  return runErasure(session, { workflowId, actor: actor && nameOf(actor) }, signal);
}

export async function eraseActor(session: Session, options: EraseOptions): Promise<Erasure> {
  const { actor, signal } = checkInput(eraseInput, options, "erase");
  return runErasure(session, { actor: nameOf(actor) }, signal);
}

/** The erasure is a workflow, so it finishes even if this process dies. */
async function runErasure(session: Session, target: ErasureTarget, signal: AbortSignal | undefined): Promise<Erasure> {
  const { temporal, settings } = session;
  const workflowId = `outlast:erase/${randomUUID()}`;
  const args = [{ version: FORMAT_VERSION, ...target } satisfies ErasureStart];
  const options = {
    workflowId,
    taskQueue: settings.taskQueue,
    args,
    workflowIdReusePolicy: "REJECT_DUPLICATE",
  } as const;
  await request(session, () => temporal.workflow.start(ERASE_WORKFLOW_TYPE, options)).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
  const result = (): Promise<Erasure> => temporal.workflow.getHandle(workflowId).result();
  const done = new Deadline(session.closing, signal).run((lifetime) =>
    retryingRpc(session, lifetime, result, LONG_POLL_MS),
  );
  return withNoWorkerWarning(session, done).catch((error: unknown) => {
    throw error instanceof WorkflowFailedError ? failureOf(error, workflowId) : error;
  });
}

function failureOf({ cause }: WorkflowFailedError, workflowId: string): Error {
  const failure = cause instanceof ActivityFailure ? cause.cause : undefined;
  if (!(failure instanceof ApplicationFailure))
    return new OutlastError(`${workflowId} was stopped before it had deleted everything. Delete again.`, { cause });
  const { type, message } = failure;
  return type === "wrong_actor" || type === "invalid_input"
    ? new ConversationError(type, message)
    : new OutlastError(message);
}
