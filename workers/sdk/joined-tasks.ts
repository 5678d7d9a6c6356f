// Reaches into the SDK to part two workflow tasks that it has joined.
//
// When a history ends in two tasks without commands, a worker that loads the run for an update gets the second task's
// jobs together with the update, and handles the update first. The worker before it had them apart, and so has every
// later replay. Left joined, they would give a journal in another order, or a history that does not replay.
// Checked against the SDK by test/calls/uncommitted.test.ts.

import proto, { type coresdk } from "@temporalio/proto";
import type { Activation, Parting } from "./guarded-worker.ts";
import { type Event, newestFirst, type Server } from "./stored-events.ts";

const { WorkflowActivation } = proto.coresdk.workflow_activation;
/** Two whole tasks add at least this many events. */
const FEWEST_EVENTS = 6;
/** The events that give a job to the task after them, apart from signals and updates. */
const NEWS =
  /^(activityTask(Completed|Failed|TimedOut|Canceled)|timerFired|childWorkflow|externalWorkflow|workflowExecutionCancelRequested|\w+ExecutionFailed)/;

type Job = coresdk.workflow_activation.IWorkflowActivationJob;

export function partJoinedTasks(server: Server): Parting {
  /** The runs that have only been replayed so far, each with the last event that its code ran on. */
  const loading = new Map<string, { workflowId: string; ranOn: number }>();
  return async (activation) => {
    const { runId, jobs, historyLength, isReplaying } = activation;
    if (jobs.some(({ queryWorkflow }) => queryWorkflow)) return undefined;
    const { workflowId = jobs[0]?.initializeWorkflow?.workflowId, ranOn = 0 } = loading.get(runId) ?? {};
    loading.delete(runId);
    if (!workflowId || jobs.some(({ removeFromCache }) => removeFromCache)) return undefined;
    if (isReplaying) return void loading.set(runId, { workflowId, ranOn: historyLength });
    const isMixed = jobs.some(({ doUpdate }) => doUpdate) && jobs.some(({ doUpdate }) => !doUpdate);
    if (!isMixed || historyLength - ranOn < FEWEST_EVENTS) return undefined;

    const since: Event[] = [];
    let startedOn: number | undefined;
    for await (const event of newestFirst(server, { workflowId, runId })) {
      const id = Number(event.eventId);
      if (id <= ranOn) break;
      if (id === startedOn) return partAt(activation, event, since);
      if (id > historyLength || startedOn !== undefined) continue;
      const completed = event.workflowTaskCompletedEventAttributes;
      if (completed) startedOn = Number(completed.startedEventId);
      else since.push(event);
    }
    return undefined;
  };
}

/** `started` began the earlier task, and `since` are the events after its end, whose jobs are the last of their kinds. */
function partAt(activation: Activation, started: Event, since: Event[]): [Activation, Activation] | undefined {
  const allButLast = (count: number, jobs: Job[]): Job[] => jobs.slice(0, Math.max(0, jobs.length - count));
  const signals = since.filter((event) => event.workflowExecutionSignaledEventAttributes);
  const news = since.filter((event) => Object.keys(event).some((name) => NEWS.test(name)));
  const { jobs } = activation;
  const isOther = (job: Job): boolean =>
    !(job.initializeWorkflow ?? job.signalWorkflow ?? job.doUpdate ?? job.updateRandomSeed ?? job.notifyHasPatch);
  const earlier = [
    ...jobs.filter(({ initializeWorkflow }) => initializeWorkflow),
    ...allButLast(
      signals.length,
      jobs.filter(({ signalWorkflow }) => signalWorkflow),
    ),
    ...allButLast(news.length, jobs.filter(isOther)),
  ];
  if (earlier.length === 0) return undefined;
  const { historySizeBytes, suggestContinueAsNew } = started.workflowTaskStartedEventAttributes ?? {};
  const then = {
    timestamp: started.eventTime,
    historyLength: Number(started.eventId),
    historySizeBytes,
    continueAsNewSuggested: suggestContinueAsNew,
  };
  return [
    WorkflowActivation.create({ ...activation, ...then, isReplaying: true, jobs: earlier }),
    WorkflowActivation.create({ ...activation, jobs: jobs.filter((job) => !earlier.includes(job)) }),
  ];
}
