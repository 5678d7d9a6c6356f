import { randomUUID } from "node:crypto";
import { type History, historiesOf } from "../support/history.ts";
import type { Arena } from "./arena.ts";
import { decode } from "./histories.ts";
import { askTemporal } from "./persist.ts";
import type { Random } from "./random.ts";

type Event = NonNullable<History["events"]>[number];

/** The end of a workflow task. */
interface ResetPoint {
  runId: string;
  eventId: Event["eventId"];
}

export interface Reset {
  workflowId: string;
  turn: string;
  /** `before` goes back to before one of the turn's `once` calls, and `into` to where its first is scheduled. */
  kind: "before" | "into";
  random: Random;
}

/** Does what `temporal workflow reset` does, across rollovers too. */
export async function resetTurn(arena: Arena, reset: Reset): Promise<void> {
  const { workflowId, kind, random } = reset;
  const points = await askTemporal(arena, () => pointsOf(arena, reset));
  const { runId, eventId } = kind === "into" ? points[0]! : random.pick(points);
  const requestId = randomUUID();
  arena.note(`reset of ${workflowId} to event ${eventId} of run ${runId}, ${kind} a call of ${reset.turn}`);
  const request = { workflowExecution: { workflowId, runId }, workflowTaskFinishEventId: eventId, requestId };
  const unlessRefused = async (error: Error): Promise<undefined> => {
    if (error.message.includes("is already present in mutable state")) return;
    // The server may hide that message.
    if (!error.message.includes("INTERNAL") || !holdUpdateTwice(await historiesOf(arena.temporal, workflowId)))
      throw error;
  };
  const result = await askTemporal(arena, () =>
    arena.temporal.workflowService.resetWorkflowExecution({ namespace: "default", ...request }).catch(unlessRefused),
  );
  arena.count(result ? `mishap: reset ${kind} a call` : "resets that Temporal refused");
}

/** Temporal cannot apply again an update that two runs hold, as they do if it was resent across a rollover. */
function holdUpdateTwice(histories: History[]): boolean {
  const ids = histories
    .flatMap(({ events }) => events ?? [])
    .flatMap((event) => event.workflowExecutionUpdateAcceptedEventAttributes?.protocolInstanceId ?? []);
  return new Set(ids).size < ids.length;
}

/** Oldest first. */
async function pointsOf(arena: Arena, { workflowId, turn, kind }: Reset): Promise<ResetPoint[]> {
  const { temporal } = arena;
  const points: ResetPoint[] = [];
  let { runId } = await temporal.workflow.getHandle(workflowId).describe();
  while (runId) {
    const events = (await temporal.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
    const turns = await Promise.all(events.map((event) => turnOfOnceCall(arena, event)));
    const calls = events.filter((_, index) => turns[index] === turn);
    if (calls.length === 0 && points.length > 0) break;
    const eventIds = calls.flatMap((call) => (kind === "into" ? taskDuring(call, events) : tasksBefore(call, events)));
    points.unshift(...eventIds.map((eventId) => ({ runId, eventId })));
    runId = events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? "";
  }
  return points;
}

async function turnOfOnceCall(arena: Arena, { activityTaskScheduledEventAttributes: scheduled }: Event) {
  if (!scheduled?.activityType?.name?.startsWith("pay")) return undefined;
  return JSON.parse(await decode(arena, scheduled.input)).turn;
}

/** The task that scheduled the call, and the one that asked the model for it. */
function tasksBefore(call: Event, events: Event[]): Event["eventId"][] {
  const isModelCall = (event: Event) =>
    event.activityTaskScheduledEventAttributes?.activityType?.name === "outlast.model";
  const model = events.slice(0, events.indexOf(call)).findLast(isModelCall);
  return [model, call].flatMap(
    (each) => each?.activityTaskScheduledEventAttributes?.workflowTaskCompletedEventId ?? [],
  );
}

/** A task that ran while the call was open, so that the new run inherits the activity. Else the one that scheduled it. */
function taskDuring(call: Event, events: Event[]): Event["eventId"] {
  const next = events.slice(events.indexOf(call)).find((event) => {
    const hasEnded = String(event.activityTaskStartedEventAttributes?.scheduledEventId) === String(call.eventId);
    return hasEnded || event.workflowTaskCompletedEventAttributes;
  });
  return next?.workflowTaskCompletedEventAttributes
    ? next.eventId
    : call.activityTaskScheduledEventAttributes!.workflowTaskCompletedEventId;
}
