import type { InjectedSinks } from "@temporalio/worker";
import type { Sinks, WorkflowInfo } from "@temporalio/workflow";
import type { WorkerActivities } from "../activities/index.ts";
import type { Position } from "../core/journal/entries.ts";
import type { ContextSink } from "../core/wire/activities.ts";
import type { FollowerSink } from "../core/wire/followers.ts";

interface WorkflowSinks extends Sinks {
  outlastContext: Pick<ContextSink, keyof ContextSink>;
  outlastFollowers: Pick<FollowerSink, keyof FollowerSink>;
}

/** Passes what a workflow knows to the activities on its worker, with nothing added to history. */
export function sinksFor({ contexts, followers }: WorkerActivities): InjectedSinks<WorkflowSinks> {
  const noteEntry = ({ runId, unsafe }: WorkflowInfo, entry: Position | undefined): void => {
    if (entry && !unsafe.isReplaying) followers.noteEntry(runId, entry.seq);
  };
  return {
    outlastContext: {
      seed: {
        fn(info, context) {
          contexts.seed(info.runId, context);
          noteEntry(info, context.at(-1));
        },
        callDuringReplay: true,
      },
      append: {
        fn(info, previous, entry) {
          contexts.append(info.runId, previous, entry);
          noteEntry(info, entry);
        },
        callDuringReplay: true,
      },
    },
    outlastFollowers: {
      followed: { fn: ({ runId }, turn) => followers.noteFollower(runId, turn), callDuringReplay: true },
    },
  };
}
