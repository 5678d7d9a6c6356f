import type { Envelope } from "../../core/wire/activities.ts";
import type { ChildInfo } from "../../core/wire/children.ts";
import { valueIn } from "../../temporal/grpc.ts";
import type { Address } from "../connection/link.ts";
import { rpc } from "../connection/rpc.ts";

/** An activity that is scheduled or running, with its last heartbeat. */
export interface Activity extends Envelope {
  id: string;
  type: string;
  attempt: number;
}

export async function activitiesOf(address: Address, signal: AbortSignal): Promise<Activity[]> {
  return (await describe(address, signal)).activities;
}

/** A child's work, as if it were one activity of its parent's. A sub-agent's progress is what it is doing. */
export async function activityOfChild(
  { session }: Address,
  child: ChildInfo,
  signal: AbortSignal,
): Promise<Activity[]> {
  const address = { session, workflowId: child.workflowId };
  if (child.kind !== "agent") return activitiesOf(address, signal);
  const progress = (await progressLines(address, signal)).join("; ") || undefined;
  return [{ id: child.callId, type: child.tool, attempt: 1, progress }];
}

async function progressLines({ session, workflowId }: Address, signal: AbortSignal): Promise<string[]> {
  const { activities, children } = await describe({ session, workflowId }, signal);
  const own = activities.flatMap(({ type, progress }) => {
    if (type.startsWith("outlast.")) return type === "outlast.model" ? "Thinking" : [];
    return progress ? `${type}: ${progress}` : type;
  });
  const below = await Promise.all(children.map((child) => progressLines({ session, workflowId: child }, signal)));
  return [...own, ...below.flat()].sort();
}

async function describe(
  { session, workflowId }: Address,
  signal: AbortSignal,
): Promise<{ activities: Activity[]; children: string[] }> {
  const target = { namespace: session.settings.namespace, execution: { workflowId } };
  const described = await rpc(session, signal, () =>
    session.temporal.workflowService.describeWorkflowExecution(target),
  );
  const activities = described.pendingActivities.map(
    async ({ activityId, activityType, attempt, heartbeatDetails }) => {
      const envelope = await valueIn<Envelope>(session, heartbeatDetails?.payloads?.[0], { workflowId, activityId });
      return { ...envelope, id: activityId ?? "", type: activityType?.name ?? "", attempt: attempt ?? 1 };
    },
  );
  return {
    children: described.pendingChildren.flatMap(({ workflowId: child }) => child ?? []),
    activities: await Promise.all(activities),
  };
}
