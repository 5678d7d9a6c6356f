import type { Client } from "@temporalio/client";
import type { temporal } from "@temporalio/proto";
import { type ActorName, actorIn, isActor } from "../core/base/actor.ts";
import type { CallStart } from "../core/wire/children.ts";
import type { Message, Start } from "../core/wire/conversation.ts";
import { valueIn } from "./grpc.ts";
import { type Execution, publishedBy } from "./visibility.ts";

type HistoryPage = temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryResponse;

/** Any input of a conversation or a background call that may name its actor. */
type Input = Partial<Start & Message & CallStart & { state: Pick<Message, "actor"> }>;

/** Reads a run's actor with no worker. Undefined if the run has had no message. */
export async function ownerOfRun(
  session: { temporal: Client },
  run: Execution,
  firstPage: () => Promise<HistoryPage | undefined>,
): Promise<ActorName | undefined> {
  const { actor, ...published } = await publishedBy(session, run);
  if (actor !== undefined) return actorIn({ actor, ...published });
  // A run names its actor in its memo from its first turn on. Until then, its first message does.
  for (const payload of (await firstPage())?.history?.events?.flatMap(inputsOf) ?? []) {
    const { message, schedule, task, state, ...sent } = (await valueIn<Input>(session, payload, run.execution)) ?? {};
    const owner = (message ?? schedule ?? task ?? state ?? sent).actor;
    if (isActor(owner)) return owner;
  }
  return undefined;
}

function inputsOf(event: temporal.api.history.v1.IHistoryEvent): temporal.api.common.v1.IPayload[] {
  const signal = event.workflowExecutionSignaledEventAttributes;
  const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input;
  const namesOwner = update?.name === "send" || update?.name === "import";
  const sent = signal?.signalName === "send" ? signal.input : namesOwner ? update.args : undefined;
  return (event.workflowExecutionStartedEventAttributes?.input ?? sent)?.payloads ?? [];
}
